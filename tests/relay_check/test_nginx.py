from functools import partial

import pytest

from tests.relay_check.harness import DIALECTS, Checked, all_at_once, in_both, reserved_port
from tests.support.nginx import needs_nginx, nginx

pytestmark = needs_nginx

SETTINGS = {
    "good": "proxy_http_version 1.1; proxy_buffering off;",
    "old": "proxy_http_version 1.0;",
    "gzip": "proxy_http_version 1.1; gzip on; gzip_types text/event-stream;",
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    def check(folder, settings):
        with reserved_port() as port, nginx(folder, f"http://127.0.0.1:{port}", settings) as url:
            return Checked(url, "--origin-port", port)

    return all_at_once(
        {name: partial(check, tmp_path_factory.mktemp(name), settings) for name, settings in SETTINGS.items()}
    )


def test_a_good_configuration_passes(runs):
    assert (runs["good"].status, runs["good"].troubles) == (0, set())


@pytest.mark.parametrize("dialect", DIALECTS)
def test_http_1_0_hides_a_drop(runs, dialect):
    assert runs["old"].graded("fail") <= in_both("paced-text", "upstream-drop")
    runs["old"].assert_fails(("upstream-drop", dialect), "proxy_http_version 1.1")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_http_1_0_holds_text_in_lumps(runs, dialect):
    runs["old"].assert_fails(("paced-text", dialect), "batched", "proxy_buffering off")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_gzip_holds_the_whole_answer(runs, dialect):
    assert runs["gzip"].graded("fail") <= in_both("paced-text")
    runs["gzip"].assert_fails(("paced-text", dialect), "buffered (compression)", "gzip_types")

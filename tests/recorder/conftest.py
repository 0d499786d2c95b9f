import functools
import importlib

import pytest
import trustme

from tests.support.mitmdump import Mitmdump
from tests.support.origin import Http1Reply, Http2Reply, Server


@pytest.fixture(scope="session")
def addon():
    return importlib.import_module("ssescope.addons.record_sse")


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def origin_ca(authority, tmp_path_factory):
    path = tmp_path_factory.mktemp("origin") / "ca.pem"
    authority.cert_pem.write_to_path(path)
    return path


@pytest.fixture(scope="session")
def origin():
    with Server(Http1Reply) as server:
        yield server


@pytest.fixture(scope="session")
def tls_origin(authority):
    with Server(Http1Reply, authority) as server:
        yield server


@pytest.fixture(scope="session")
def h2_origin(authority):
    with Server(Http2Reply, authority, alpn="h2") as server:
        yield server


@pytest.fixture(scope="session")
def forward(tmp_path_factory, origin_ca):
    """One forward proxy with default options, shared by the tests that leave it running."""
    trust = f"--set=ssl_verify_upstream_trusted_ca={origin_ca}"
    with Mitmdump(tmp_path_factory.mktemp("forward"), trust) as proxy:
        yield proxy


@pytest.fixture
def mitmdump(tmp_path, forward):
    """Starts one of the test's own. Sharing a certificate authority saves making one each time."""
    return functools.partial(Mitmdump, tmp_path, confdir=forward.confdir)

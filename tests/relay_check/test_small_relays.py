import json
import stat
from functools import partial

import pytest

from tests.relay_check import relays
from tests.relay_check.harness import DIALECTS, Checked, all_at_once, in_both, reserved_port, server
from tests.support.commands import analyze_json, run

CHAT = "openai-chat"


def check(relay, path="", *arguments, env=None):
    with reserved_port() as port, server(relay(f"http://127.0.0.1:{port}").handle) as url:
        return Checked(url + path, "--origin-port", port, *arguments, env=env)


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    return tmp_path_factory.mktemp("kept") / "new"


@pytest.fixture(scope="module")
def runs(kept):
    key = {"SSESCOPE_RELAY_KEY": relays.RELAY_KEY}
    return all_at_once(
        {
            "stubborn": partial(check, relays.Stubborn),
            "fake": partial(check, relays.FakeStreaming),
            "recutting": partial(
                check, relays.Recutting, "/v1/", "--model", "routed", "--keep", kept, env=key
            ),
            "careless": partial(check, relays.Careless),
            "filtering": partial(check, relays.Filtering, "/v1"),
            "translating": partial(check, relays.Translating),
            "one block": partial(check, relays.OneCurrentBlock, "/chat/completions"),
            "responses": partial(check, relays.Faithful, "/v1/responses"),
        }
    )


def test_retries_and_new_cuts_are_harmless(runs):
    checked = runs["recutting"]
    assert (checked.status, checked.report["result"], checked.troubles) == (0, "pass", set())
    assert len(checked.report["checks"]) == 20
    assert "called the origin 2 times" in checked["tool-calls", CHAT]["detail"]


def test_kept_captures_are_private_and_readable(runs, kept):
    for side in ("origin", "client"):
        path = kept / f"{side}.jsonl"
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert "made-up" not in path.read_text(encoding="utf-8")
    streams = {
        stream["id"]: stream for stream in analyze_json("--messages", kept / "client.jsonl")["streams"]
    }
    for dialect in DIALECTS:
        calls = streams[runs["recutting"]["tool-calls", dialect]["stream"]]["tool_calls"]
        assert [call["input"] for call in calls] == [
            {"city": "Tokyo", "unit": "celsius"},
            {"zone": "Europe/Oslo", "format": '"24 h"'},
        ]


def test_kept_captures_can_be_compared(runs, kept):
    done = run("ssescope", "compare", "--json", kept / "origin.jsonl", kept / "client.jsonl")
    pairs = {pair["b"]: pair for pair in json.loads(done.stdout)["pairs"]}
    for dialect in DIALECTS:
        assert pairs[runs["recutting"]["paced-text", dialect]["stream"]]["content_equal"]


def test_mangled_content_and_a_hidden_drop_fail(runs):
    checked = runs["careless"]
    assert checked.troubles == in_both("tool-calls", "cut-character", "upstream-drop")
    checked.assert_fails(("tool-calls", CHAT), "index")
    for dialect in DIALECTS:
        checked.assert_fails(("cut-character", dialect), "incremental")
        checked.assert_fails(("upstream-drop", dialect), "clean end")


def test_lost_content_and_errors_fail_and_lost_pings_only_warn(runs):
    checked = runs["filtering"]
    assert checked.graded("fail") == in_both(
        "large-event", "line-separators", "mid-stream-error", "upstream-drop"
    )
    assert checked.graded("warn") == in_both("pings", "unknown-event")
    checked.assert_fails(("mid-stream-error", CHAT), "swallowed")
    checked.assert_fails(("upstream-drop", CHAT), "a form that clients miss")


def test_a_swallowed_hang_up_and_an_endless_wait_fail(runs):
    checked = runs["stubborn"]
    assert checked.troubles == in_both("client-hang-up", "upstream-drop")
    checked.assert_fails(("client-hang-up", CHAT), "read on")
    checked.assert_fails(("upstream-drop", CHAT), "still waiting")


def test_asking_the_origin_for_no_stream_fails_on_pace_alone(runs):
    checked = runs["fake"]
    assert checked.graded("fail") == {("paced-text", CHAT)}
    checked.assert_fails(("paced-text", CHAT), "fake-streaming")


def test_a_translation_is_judged_on_content(runs):
    checked = runs["translating"]
    assert (checked.status, checked.troubles) == (0, set())
    assert checked.routes[CHAT]["upstream_dialect"] == "anthropic"


def test_serving_one_dialect_is_no_failure(runs):
    checked = runs["translating"]
    assert "does not serve" in checked.routes["anthropic"]["problem"]
    assert {check["dialect"] for check in checked.report["checks"]} == {CHAT}


def test_mixing_up_blocks_that_anthropic_never_interleaves_only_warns(runs):
    checked = runs["one block"]
    assert list(checked.routes) == [CHAT]
    assert (checked.status, checked.troubles) == (0, {("tool-calls", CHAT)})


def test_the_responses_endpoint_is_checked_when_named(runs):
    checked = runs["responses"]
    assert (checked.status, checked.troubles, list(checked.routes)) == (0, set(), ["openai-responses"])

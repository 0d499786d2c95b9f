"""The samples hold what samples/README.md says that they hold, and no other fault."""

from collections import Counter

import pytest

from ssescope.capture.sources import read_streams
from ssescope.pipeline import Options
from ssescope.scan import Scan
from tests.support.commands import SAMPLES


def analyzed(name):
    return list(Scan([str(SAMPLES / name)], Options()).results())


def codes(result):
    return [finding.code for finding in result.findings]


def test_the_five_streams():
    results = analyzed("capture.jsonl")
    assert [(result.id[:4], result.stop_reason, codes(result)) for result in results] == [
        ("3f9a", "end_turn", []),
        ("5d21", "tool_use", []),
        ("77b0", "end_turn", []),
        ("a86f", None, ["error-event"]),
        ("c41d", "tool_use", ["tool-json-invalid"]),
    ]
    assert [result.buffering.verdict for result in results[:3]] == ["streamed", "streamed", "buffered"]
    assert results[0].cost_usd == pytest.approx((1204 * 3 + 101 * 15) / 1e6)


def test_the_working_day():
    results = analyzed("agent-day.jsonl.gz")
    assert Counter(result.dialect for result in results) == {
        "anthropic": 26,
        "openai-chat": 18,
        "openai-responses": 8,
        "gemini": 8,
    }
    assert sorted(code for result in results for code in codes(result)) == [
        "client-cancelled",
        "connection-dropped",
        "error-event",
        "http-error",
        "stall",
        "token-limit-reached",
    ]
    assert sum(not result.streaming for result in results) == 1
    assert len({result.request_sha256 for result in results}) == 58
    assert {result.model for result in results if result.usage and not result.cost_usd} == {"qwen3-coder-30b"}


@pytest.mark.parametrize(("name", "verdict"), [("direct", "streamed"), ("nginx", "buffered")])
def test_the_real_model(name, verdict):
    results = analyzed(f"model-{name}.jsonl")
    assert [result.dialect for result in results] == ["anthropic", "openai-chat", "openai-responses"] * 2
    assert {(result.outcome, result.buffering.verdict) for result in results} == {("complete", verdict)}


def test_both_sides_of_nginx_hold_the_same_calls():
    direct, relayed = (read_streams(str(SAMPLES / f"model-{side}.jsonl")) for side in ("direct", "nginx"))
    assert [each.request.body_sha256 for each in direct] == [each.request.body_sha256 for each in relayed]

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from ssescope.capture.chunks import Chunks
from ssescope.capture.records import End, Lag, Response
from ssescope.capture.streams import RecordedStream
from ssescope.errors import SsescopeError
from ssescope.live.relay_check import scenarios, wire
from ssescope.live.relay_check.endpoints import Endpoint, candidates
from ssescope.live.relay_check.grading import confirmed
from ssescope.live.relay_check.hosted_judging import judge_delivery
from ssescope.live.relay_check.judging import judge
from ssescope.live.relay_check.origin import Order
from ssescope.live.relay_check.privacy import Mask
from ssescope.live.relay_check.report import Judgement
from ssescope.pipeline import Options, analyze_stream

EVERY_SCENARIO = [scenario for together in scenarios.ROUNDS for scenario in together]
STREAMED = {"stream": True, "stream_options": {"include_usage": True}}


@pytest.mark.parametrize("asked", [STREAMED, {}], ids=["streamed", "whole"])
@pytest.mark.parametrize("dialect", wire.SPOKEN)
def test_the_origin_has_no_fault_but_the_one_it_means(dialect, asked):
    for scenario in EVERY_SCENARIO:
        analysis = analyze_stream(wire.answer(scenario, dialect, "tag", asked), Options())
        codes = [finding.code for finding in analysis.result.findings]
        if scenario.ending == "finish":
            assert (analysis.result.dialect, analysis.result.outcome, codes) == (dialect, "complete", [])
            assert analysis.message.text == scenario.signed("tag").text
            assert [call.name for call in analysis.message.tool_calls] == [name for name, _ in scenario.calls]
        elif asked:
            assert codes == ["error-event" if scenario.ending == "error" else "connection-dropped"]


@pytest.mark.parametrize("dialect", wire.SPOKEN)
def test_characters_are_really_cut(dialect):
    chunks = wire.answer(scenarios.CUT_CHARACTER, dialect, "tag", STREAMED).chunks
    assert sum("\ufffd" in chunk.data.decode(errors="replace") for chunk in chunks) == 6


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("", [["/v1/messages", "/messages"], ["/v1/chat/completions", "/chat/completions"]]),
        ("/api/v1/", [["/api/v1/messages"], ["/api/v1/chat/completions"]]),
        ("/v1/messages", [["/v1/messages"]]),
        ("/gpt/chat/completions?api-version=1", [["/gpt/chat/completions?api-version=1"]]),
    ],
)
def test_where_each_dialect_is_looked_for(path, expected):
    base = "http://127.0.0.1"
    found = [
        [endpoint.url.removeprefix(base) for endpoint in places] for places in candidates(base + path, None)
    ]
    assert found == expected


@pytest.mark.parametrize(
    ("held_until", "lags", "grade"),
    [
        pytest.param(1.5, [], "fail", id="most deltas are held"),
        pytest.param(0.5, [], "warn", id="the relay stalls once"),
        pytest.param(0.5, [Lag(1.9, 0.3)], "untested", id="the check stalls too"),
        pytest.param(2.1, [Lag(2.1, 0.05)], "untested", id="it stalls at the only arrival"),
    ],
)
def test_a_busy_machine_neither_blames_nor_clears_the_relay(held_until, lags, grade):
    sent = wire.answer(scenarios.PACED_TEXT, "anthropic", "tag", STREAMED)
    sent.request.params, sent.lags = STREAMED, lags
    late = Chunks((max(chunk.t, held_until), chunk.data) for chunk in sent.chunks)
    order = Order(scenarios.PACED_TEXT, "anthropic", structs.replace(sent, chunks=late), attempts=[sent])
    judgement = judge(order, Endpoint("anthropic", "", None), Options())
    assert (judgement.grade, judgement.needs_confirming) == (grade, True)


@pytest.mark.parametrize(
    ("tries", "expected"),
    [
        ("fail fail fail", "fail"),
        ("fail untested fail", "fail"),
        ("fail fail pass", "pass"),
        ("untested fail untested", "untested"),
        ("pass", "pass"),
    ],
)
def test_a_doubtful_failure_must_recur_and_never_pass(tries, expected):
    grades = tries.split()

    async def attempt():
        grade = grades.pop(0)
        return Judgement(grade, "", needs_confirming=grade != "pass"), "id"

    assert asyncio.run(confirmed("scenario", "anthropic", attempt, 3)).grade == expected
    assert not grades


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.text("abcXYZ019-_/+", min_size=1, max_size=60), st.integers(1, 40))
def test_an_echoed_key_is_masked_wherever_it_is_cut(key, size):
    body = f"<<{key}>> <<{key}>>".encode()
    chunks = Chunks((0, body[start : start + size]) for start in range(0, len(body), size))
    stream = RecordedStream("", "s", response=Response("s", 0, 401), chunks=chunks)
    Mask([key]).stream(stream)
    assert stream.raw_body() == body.replace(key.encode(), b"*" * len(key))
    assert len(stream.chunks) == len(chunks)


def test_a_placeholder_key_does_not_spoil_a_healthy_answer():
    stream = wire.answer(scenarios.GREETING, "anthropic", "tag", STREAMED)
    before = stream.raw_body()
    Mask(["text"]).stream(stream)
    assert stream.raw_body() == before


@pytest.mark.parametrize(
    "url", ["ftp://127.0.0.1", "http://", "http://a..b", "http://127.0.0.1:port", "http://["]
)
def test_a_malformed_url_is_refused_before_any_call(url):
    with pytest.raises(SsescopeError, match="must be an address"):
        candidates(url, None)


def test_a_whole_answer_on_a_broken_connection_warns():
    sent = wire.answer(scenarios.GREETING, "anthropic", "tag", STREAMED)
    sent.request.params = STREAMED
    received = structs.replace(sent, end=End("tag", 1, "upstream_closed"))
    order = Order(scenarios.GREETING, "anthropic", received, attempts=[sent])
    assert judge(order, Endpoint("anthropic", "", None), Options()).grade == "warn"


def test_a_very_slow_relay_fails_at_the_first_try():
    sent = wire.answer(scenarios.PACED_TEXT, "anthropic", "tag", STREAMED)
    sent.request.params = STREAMED
    slow = Chunks((chunk.t * 4, chunk.data) for chunk in sent.chunks)
    order = Order(scenarios.PACED_TEXT, "anthropic", structs.replace(sent, chunks=slow), attempts=[sent])
    judgement = judge(order, Endpoint("anthropic", "", None), Options())
    assert (judgement.grade, judgement.needs_confirming) == ("fail", False)


def test_a_base_url_serves_responses_when_a_recording_needs_it():
    places = candidates("http://127.0.0.1/v1", None, also={"openai-responses", "gemini"})
    assert [endpoint.dialect for (endpoint,) in places] == list(wire.SPOKEN)


def test_a_direct_call_decides_what_a_short_relayed_answer_cannot():
    def answer(time_of):
        stream = wire.answer(scenarios.GREETING, "anthropic", "tag", STREAMED)
        stream.chunks = Chunks((time_of(chunk.t), chunk.data) for chunk in stream.chunks)
        stream.end.t = stream.chunks[-1].t
        return analyze_stream(stream, Options())

    direct, held, quick = answer(lambda t: t * 30), answer(lambda _: 1.25), answer(lambda _: 0.3)
    assert judge_delivery(held, direct).grade == "fail"
    assert judge_delivery(held, None).grade == judge_delivery(quick, direct).grade == "untested"

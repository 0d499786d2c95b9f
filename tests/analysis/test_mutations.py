"""Healthy streams of every dialect, cut anywhere and then damaged in every way, from fixed seeds."""

import io
import itertools
import json
import random

import msgspec
import pytest

from scripts import simulated_wire
from ssescope.rules import RULES
from ssescope.views.screen import Screen
from ssescope.views.transcript import print_transcript
from tests.support import wire

ANSWER = simulated_wire.Answer(
    "claude-sonnet-4-5", "It rains in 東京 today.", "Let me look.", "weather", '{"city": "Tokyo"}', 10, 20, 30
)
PARTIAL_CALL = {"functionCall": {"name": "f", "partialArgs": [{"jsonPath": "$.a[0].b", "stringValue": "x"}]}}
ITERATIONS = [{"type": "message", "input_tokens": 1}, {"type": "fallback_message", "model": "m"}]


def simulated(dialect):
    return [text for text, _ in dialect(ANSWER, random.Random(0))]


STREAMS = [
    (wire.MESSAGES, simulated(simulated_wire.anthropic)),
    (wire.CHAT, simulated(simulated_wire.openai_chat)),
    (wire.RESPONSES, simulated(simulated_wire.openai_responses)),
    (wire.GEMINI, simulated(simulated_wire.gemini)),
    (
        wire.MESSAGES,
        wire.anthropic(
            wire.block_start(0, "fallback", to={"model": "m"}, trigger={"category": "bio"}),
            wire.block_stop(0),
            wire.block_start(1, citations=[]),
            wire.block_delta(1, "citations_delta", citation={}),
            wire.block_stop(1),
            iterations=ITERATIONS,
        ),
    ),
    (wire.CHAT, wire.chat(wire.chunk(content=[{"type": "thinking", "thinking": [{"text": "a"}]}]))),
    (wire.RESPONSES, wire.responses(*wire.call_item(0, '{"a"', ": 1}"), output=[{"type": "function_call"}])),
    (wire.GEMINI, [wire.candidate(PARTIAL_CALL, {"inlineData": {}}, reason="STOP")]),
]
ODD_VALUES = [None, True, 0, -1, 1.5, 10**30, "", "x", "\ud800", "error", [], [None], [{}], {}, {"type": []}]


def retyped(value, rng):
    """With one value somewhere inside it removed or replaced."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.15:
        return rng.choice(ODD_VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.15:
        del value[key]
    else:
        value[key] = retyped(value[key], rng)
    return value


def mutate(events, rng):
    index = rng.randrange(len(events))
    name, _, payload = events[index].rpartition("data: ")
    match rng.randrange(9):
        case 0 if len(events) > 1:
            del events[index]
        case 1:
            events.insert(rng.randrange(len(events)), events[index])
        case 2:
            events.insert(rng.randrange(len(events)), events.pop(index))
        case 3:
            events.insert(index, rng.choice(rng.choice(STREAMS)[1]))
        case 4:
            events[index] = events[index][: rng.randrange(len(events[index]) + 1)]
        case _ if payload.rstrip().endswith("}") and payload.count("{") == payload.count("}"):
            events[index] = f"{name}data: {json.dumps(retyped(json.loads(payload), rng))}\n\n"


def cut(body, rng):
    edges = sorted(rng.sample(range(len(body) + 1), min(rng.randrange(30), len(body))))
    return [body[start:stop] for start, stop in itertools.pairwise([0, *edges, len(body)])]


def essence(analysis):
    result = analysis.result
    return analysis.message, result.findings, result.outcome, result.events, result.cost_usd


@pytest.mark.parametrize(("path", "events"), STREAMS)
def test_a_healthy_stream_reads_the_same_with_any_cuts_and_line_ends(path, events):
    whole = wire.analyzed(events, path)
    assert (whole.result.outcome, whole.result.findings) == ("complete", [])
    rng = random.Random(path)
    for line_end in ["\n", "\r", "\r\n"] * 10:
        body = "".join(events).replace("\r\n", "\n").replace("\n", line_end).encode()
        assert essence(wire.analyzed(cut(body, rng), path)) == essence(whole)


@pytest.mark.parametrize("seed", range(len(STREAMS)))
def test_no_damage_raises_an_exception(seed):
    rng, (path, healthy), codes = random.Random(seed), STREAMS[seed], set()
    for attempt in range(600):
        events = list(healthy)
        for _ in range(rng.randint(1, 5)):
            mutate(events, rng)
        end = rng.choice(["complete", "complete", "client_closed", None])
        analysis = wire.analyzed(cut("".join(events).encode(), rng), path, end=end)
        msgspec.json.encode([analysis.result, analysis.message.text, analysis.message.tool_calls])
        codes |= wire.found(analysis).keys()
        if attempt % 20 == 0:
            print_transcript(Screen(io.StringIO()), analysis, whole_events=False)
    assert len(codes) > 4
    assert codes <= RULES.keys()

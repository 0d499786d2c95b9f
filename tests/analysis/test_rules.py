"""Each rule fires on its fault, alone, and stays quiet on the healthy stream that looks most like it."""

import gzip
import json

import pytest

from ssescope.rules import RULE_GROUPS, RULES
from ssescope.views.reference import reference_page
from tests.support.commands import ROOT
from tests.support.wire import (
    CHAT,
    DONE,
    GEMINI,
    RESPONSES,
    analyzed,
    anthropic,
    block_delta,
    block_start,
    block_stop,
    call_chunk,
    call_item,
    candidate,
    chat,
    chunk,
    data,
    found,
    message_end,
    message_item,
    message_start,
    named,
    responses,
    text_block,
    tool_block,
    usage_chunk,
)

HEALTHY = anthropic()
OPENING, ENDING = HEALTHY[:3], HEALTHY[3:]
GZIPPED = gzip.compress("".join(HEALTHY).encode())
GZIP = [("Content-Encoding", "gzip")]
PING = named("ping")
OVERLOADED = {"type": "overloaded_error", "message": "Overloaded"}
WITH_USAGE = {"stream_options": {"include_usage": True}}
ITEM = message_item(0, "Hi")
LONG_PAUSE = [0.5, 0.6, 0.7, 41.0, 41.1, 41.2, 41.3]
PINGED_PAUSE = [0.5, 0.6, 0.7, 21.0, 41.0, 41.1, 41.2, 41.3]


def case(*arguments, **options):
    return arguments, options


def unnamed(event):
    return event.partition("\n")[2]


def deep(levels):
    return 'event: deep\ndata: {"a":' + "[" * levels + "]" * levels + "}\n\n"


# code, severity, outcome, stream
FAULTS = [
    ("no-response", "error", "failed", case([], status=None, end="upstream_closed")),
    ("http-error", "error", "failed", case([], "/events", status=503, content_type=None, stream=None)),
    ("http-error", "error", "failed", case(["{}"], CHAT, status=429, content_type=None, stream=False)),
    ("http-error", "error", "failed", case([json.dumps({"error": OVERLOADED})], status=529)),
    ("http-error", "error", "failed", case(["data: not checked\n\n"], status=302)),
    ("not-a-stream", "error", "failed", case(["<html><style>\n:root {}\n</style></html>"])),
    ("not-a-stream", "error", "failed", case(['{"a": 1}\n{"a": 2}\n'], "/other", content_type=None)),
    ("wrong-content-type", "warning", "complete", case(HEALTHY, content_type="text/plain")),
    ("undecodable-body", "error", "incomplete", case(HEALTHY, headers=GZIP)),
    ("undecodable-body", "error", "incomplete", case([GZIPPED])),
    ("undecodable-body", "error", "complete", case([GZIPPED[:-4]], headers=GZIP)),
    ("stall", "warning", "complete", case(HEALTHY, times=LONG_PAUSE)),
    ("stall", "warning", "complete", case(["data: 1\n\n"] * 2, "/events", times=[1, 31])),
    (
        "ping-only-wait",
        "warning",
        "complete",
        case([*OPENING, "event: ping\n\n", *ENDING], times=PINGED_PAUSE),
    ),
    ("ping-only-wait", "warning", "complete", case([*OPENING, PING, *ENDING], times=PINGED_PAUSE)),
    ("ping-only-wait", "warning", "complete", case([*OPENING, ": alive\n", *ENDING], times=PINGED_PAUSE)),
    ("invalid-utf8", "error", "complete", case([e.encode().replace(b"Hello", b"\xe9") for e in HEALTHY])),
    ("replacement-character", "warning", "complete", case(anthropic(*text_block(0, "a\ufffd")))),
    ("replacement-character", "warning", "complete", case([e.replace("Hello", r"\ud83d") for e in HEALTHY])),
    (
        "replacement-character",
        "warning",
        "complete",
        case(anthropic(*tool_block(0, r'{"a": "\uFF', 'FD"}'), reason="tool_use")),
    ),
    ("events-merged", "error", "complete", case([*chat()[:-1], DONE[:-1], DONE], CHAT)),
    ("events-merged", "error", "complete", case([*OPENING[:2], OPENING[2][:-1], *ENDING])),
    ("events-merged", "error", "complete", case([chunk(content="a"), chunk("stop")[:-1], DONE], CHAT)),
    ("invalid-json", "error", "complete", case([e.replace("Hello", "a\n<div>") for e in HEALTHY])),
    ("invalid-json", "error", "complete", case(chat("data: " + chunk(content="a")), CHAT)),
    ("invalid-json", "error", "complete", case(chat('data: {"choices": NaN}\n\n'), CHAT)),
    ("missing-event-name", "error", "complete", case(list(map(unnamed, HEALTHY)))),
    ("missing-event-name", "warning", "complete", case(list(map(unnamed, responses())), RESPONSES)),
    (
        "event-name-mismatch",
        "error",
        "complete",
        case([*OPENING, "event: ping\n" + unnamed(ENDING[0]), *ENDING[1:]]),
    ),
    ("unframed-error", "error", "failed", case(["error: boom\n\n"])),
    ("unframed-error", "error", "failed", case(["\n" * 500 + '{"error": "boom"}'])),
    ("unframed-error", "error", "failed", case([*OPENING, "<br />\n<b>Fatal error</b>"])),
    ("unframed-error", "error", "failed", case([candidate("Hi"), '{\n "error": {"code": 503}\n}\n'], GEMINI)),
    ("unframed-error", "error", "failed", case([json.dumps({"error": OVERLOADED})])),
    ("unframed-error", "error", "failed", case([*OPENING, "error: out of memory\n\n"])),
    ("unframed-error", "error", "failed", case(["data: 1\n\n", "<html>502</html>"], "/events")),
    ("foreign-event", "error", "complete", case([*OPENING, chunk(content="a"), *ENDING])),
    ("foreign-event", "error", "complete", case(chat(chunk(content="a"), HEALTHY[-2]), CHAT)),
    ("foreign-event", "error", "complete", case(HEALTHY, CHAT)),
    ("foreign-event", "error", "complete", case([candidate("Hi", reason="STOP"), DONE], GEMINI)),
    ("foreign-event", "error", "complete", case([*HEALTHY, "event: done\n" + DONE])),
    ("missing-start-event", "error", "complete", case(HEALTHY[1:])),
    ("missing-start-event", "error", "complete", case(responses()[1:], RESPONSES)),
    (
        "duplicate-start-event",
        "error",
        "complete",
        case([message_start(), *tool_block(0, '{"a')[:-1], *HEALTHY]),
    ),
    ("duplicate-start-event", "error", "complete", case([*OPENING, *HEALTHY])),
    ("duplicate-start-event", "error", "complete", case([*responses()[:4], *responses()], RESPONSES)),
    ("block-not-open", "error", "complete", case(anthropic(block_delta(7, text="a"), *text_block(0, "b")))),
    ("block-not-open", "error", "complete", case(anthropic(*text_block(0, "a")[1:], *text_block(1, "b")))),
    ("block-not-open", "error", "complete", case(anthropic(*text_block(0, "a"), block_stop(0)))),
    ("block-not-open", "error", "complete", case(responses(ITEM[0], *ITEM[2:]), RESPONSES)),
    ("block-not-open", "error", "complete", case(responses(*ITEM, ITEM[2]), RESPONSES)),
    ("block-not-open", "error", "complete", case(responses(*call_item(0, "{}")[1:]), RESPONSES)),
    ("block-index-wrong", "error", "complete", case(anthropic(*text_block(1, "a")))),
    ("block-index-wrong", "error", "complete", case(anthropic(*text_block(0, "a"), *text_block(0, "b")))),
    ("block-not-closed", "warning", "complete", case([*OPENING, *message_end()])),
    ("block-not-closed", "warning", "complete", case(responses(*ITEM[:-1]), RESPONSES)),
    (
        "delta-type-mismatch",
        "error",
        "complete",
        case([*OPENING, block_delta(0, "thinking_delta", thinking="a"), *ENDING]),
    ),
    (
        "restated-content-differs",
        "warning",
        "complete",
        case(responses(*message_item(0, "a", final="ab")), RESPONSES),
    ),
    (
        "event-after-terminal",
        "warning",
        "complete",
        case([*responses(), named("response.reasoning_summary_part.added")], RESPONSES),
    ),
    ("event-after-terminal", "error", "complete", case([*HEALTHY, *text_block(1, "late")])),
    ("event-after-terminal", "warning", "complete", case([*HEALTHY, *message_end()])),
    ("event-after-terminal", "error", "complete", case([*chat(), chunk(content="late")], CHAT)),
    ("event-after-terminal", "warning", "complete", case([*chat(), usage_chunk()], CHAT)),
    ("missing-stop-reason", "warning", "complete", case(anthropic(reason=None))),
    ("missing-stop-reason", "warning", "complete", case(chat(reason=""), CHAT)),
    ("missing-done-marker", "info", "complete", case(chat()[:-1], CHAT)),
    (
        "tool-json-invalid",
        "error",
        "complete",
        case([candidate({"functionCall": {"name": "f", "args": [1]}}, reason="STOP")], GEMINI),
    ),
    (
        "tool-json-invalid",
        "error",
        "complete",
        case(anthropic(*tool_block(0, input='{"a'), reason="tool_use")),
    ),
    ("tool-json-invalid", "error", "complete", case(anthropic(*tool_block(0, '{"a": '), reason="tool_use"))),
    (
        "tool-json-invalid",
        "error",
        "complete",
        case(chat(call_chunk(0, "c", name="f", arguments="{}{}")), CHAT),
    ),
    ("tool-json-invalid", "error", "complete", case(responses(*call_item(0, "[1]")), RESPONSES)),
    ("tool-field-missing", "error", "complete", case(anthropic(*tool_block(0, name=""), reason="tool_use"))),
    ("tool-field-missing", "error", "complete", case(chat(call_chunk(0, name="f")), CHAT)),
    ("tool-field-missing", "error", "complete", case(chat(call_chunk(None, "c", name="f")), CHAT)),
    ("tool-field-missing", "error", "complete", case(responses(*call_item(0, call_id=None)), RESPONSES)),
    (
        "tool-index-collision",
        "error",
        "complete",
        case(chat(*(call_chunk(0, each, name="f", arguments="{}") for each in "ab")), CHAT),
    ),
    ("tool-name-repeated", "warning", "complete", case(chat(*[call_chunk(0, "c", name="f")] * 2), CHAT)),
    ("stop-reason-mismatch", "error", "complete", case(anthropic(reason="tool_use"))),
    ("stop-reason-mismatch", "error", "complete", case(anthropic(*tool_block(0, "{}")))),
    ("stop-reason-mismatch", "error", "complete", case(chat(reason="tool_calls"), CHAT)),
    ("usage-missing", "error", "complete", case([named("message_start", message={}), *HEALTHY[1:]])),
    ("usage-missing", "warning", "complete", case(chat(), CHAT, **WITH_USAGE)),
    ("usage-missing", "warning", "complete", case(responses(usage=None), RESPONSES)),
    ("usage-implausible", "warning", "complete", case(anthropic(input_tokens=0))),
    (
        "usage-implausible",
        "warning",
        "complete",
        case(chat(chunk(content="a"), usage_chunk(), usage_chunk(completion_tokens=2)), CHAT),
    ),
    ("error-event", "error", "failed", case([*chat(), data({"error": OVERLOADED})], CHAT)),
    ("error-event", "error", "failed", case(anthropic(reason="error"))),
    (
        "error-event",
        "error",
        "failed",
        case([*OPENING, named("error", error=OVERLOADED)], end="client_closed"),
    ),
    ("error-event", "error", "failed", case([*OPENING, "event: error\ndata: it broke\n\n"])),
    ("error-event", "error", "failed", case([data({"error": OVERLOADED}), DONE], CHAT, **WITH_USAGE)),
    ("error-event", "error", "failed", case(chat(reason="error"), CHAT)),
    ("error-event", "error", "failed", case(responses(*ITEM[:3], status="failed"), RESPONSES)),
    ("error-event", "error", "failed", case([candidate(reason="MALFORMED_FUNCTION_CALL")], GEMINI)),
    ("token-limit-reached", "warning", "truncated", case(anthropic(reason="length"))),
    (
        "token-limit-reached",
        "warning",
        "truncated",
        case(anthropic(*tool_block(0, "{}{}"), *text_block(1, "a"), reason="max_tokens")),
    ),
    ("token-limit-reached", "warning", "truncated", case(anthropic(reason="max_tokens"))),
    (
        "token-limit-reached",
        "error",
        "truncated",
        case(anthropic(*tool_block(0, '{"a'), reason="max_tokens")),
    ),
    ("token-limit-reached", "warning", "truncated", case([candidate("Hi", reason="MAX_TOKENS")], GEMINI)),
    (
        "token-limit-reached",
        "warning",
        "truncated",
        case(responses(status="incomplete", incomplete_details={"reason": "max_output_tokens"}), RESPONSES),
    ),
    ("empty-answer", "warning", "complete", case(anthropic(*text_block(0, "")))),
    ("empty-answer", "warning", "complete", case(chat(chunk(role="assistant")), CHAT)),
    ("recording-stopped", "info", "incomplete", case(OPENING, end=None)),
    ("recording-stopped", "info", "incomplete", case([], status=None, end="shutdown")),
    ("client-cancelled", "warning", "cancelled", case(OPENING, end="client_closed")),
    ("client-cancelled", "warning", "cancelled", case([], status=None, end="client_closed")),
    ("connection-dropped", "error", "incomplete", case([GZIPPED[:99]], headers=GZIP, end="upstream_closed")),
    ("connection-dropped", "error", "incomplete", case(["eve"], end="error")),
    ("cut-mid-event", "error", "incomplete", case([*OPENING, ENDING[0][:50]])),
    ("cut-mid-event", "error", "incomplete", case([chunk(content="a"), 'data: {"é'.encode()[:-1]], CHAT)),
    ("cut-mid-event", "error", "incomplete", case(["data: 1\n\ndata: tw"], "/events")),
    ("missing-terminal-event", "error", "incomplete", case([chunk(content="a"), ": keep"], CHAT)),
    ("missing-terminal-event", "error", "incomplete", case(HEALTHY[:-1])),
    ("missing-terminal-event", "error", "incomplete", case([], CHAT)),
    (
        "missing-terminal-event",
        "error",
        "incomplete",
        case([chunk(index=1, content="a"), chunk("stop")], CHAT),
    ),
    ("limit-exceeded", "error", "complete", case([*OPENING, deep(300), *ENDING])),
    ("limit-exceeded", "error", "complete", case([deep(100_000), *HEALTHY])),
    (
        "limit-exceeded",
        "error",
        "complete",
        case(anthropic(*tool_block(0, '{"a":' * 999, "1" + "}" * 999), reason="tool_use")),
    ),
]

# the rule that might be tempted, and a stream with no finding at all
LOOKALIKES = [
    ("no-response", case(HEALTHY, status=None)),
    ("http-error", case(HEALTHY, status=201)),
    ("not-a-stream", case([": only a comment\n\n"], "/events")),
    (
        "not-a-stream",
        case(['{"type": "message", "content": []}'], content_type="application/json", stream=False),
    ),
    ("not-a-stream", case(['{"type": "message", "content": []}'], stream=False)),
    ("wrong-content-type", case(HEALTHY, content_type="Text/Event-Stream; charset=utf-8")),
    ("wrong-content-type", case(HEALTHY, content_type=None)),
    ("undecodable-body", case([GZIPPED], status=None)),
    ("undecodable-body", case([GZIPPED[:-4]], headers=GZIP, end="client_closed")),
    ("undecodable-body", case(HEALTHY, headers=[("Content-Encoding", "identity")])),
    ("stall", case(HEALTHY, end_at=100)),
    ("ping-only-wait", case([*HEALTHY, PING, PING], times=[1, 2, 3, 4, 5, 6, 7, 27, 47])),
    (
        "ping-only-wait",
        case(
            [*OPENING[:2], PING + OPENING[2], ENDING[0][:9], ENDING[0][9:], *ENDING[1:]], times=PINGED_PAUSE
        ),
    ),
    ("invalid-utf8", case([bytes([byte]) for byte in "".join(anthropic(*text_block(0, "東🙂"))).encode()])),
    ("replacement-character", case(anthropic(*text_block(0, r"write \ufffd")))),
    ("replacement-character", case(anthropic(*tool_block(0, r'{"a": "\\ufffd"}'), reason="tool_use"))),
    ("events-merged", case([event.replace(", ", ",\ndata: ") for event in HEALTHY])),
    ("invalid-json", case([*OPENING, PING.replace("}", ', "x": ' + "9" * 5000 + "}"), *ENDING])),
    ("invalid-json", case([*OPENING, "event: ping\ndata: alive\n\n", "data:\n\n", *ENDING])),
    ("invalid-json", case(["data: plain text\n\n"], "/events")),
    ("missing-event-name", case([*responses(), DONE], RESPONSES)),
    ("event-name-mismatch", case(["event: chunk\n" + event for event in chat()], CHAT)),
    ("unframed-error", case(anthropic(*text_block(0, '<html>{"error": 1}'), "unknown: field\n\n"))),
    ("foreign-event", case([*OPENING, named("new_event"), *ENDING, DONE])),
    ("foreign-event", case(chat(chunk(content="a"), PING), CHAT)),
    ("missing-start-event", case([named("response.queued", response={}), *responses()], RESPONSES)),
    ("missing-start-event", case([PING, named("new_event"), *HEALTHY])),
    ("missing-start-event", case(responses()[4:], RESPONSES + "/resp_1?stream=true&starting_after=3")),
    ("duplicate-start-event", case(responses(named("response.in_progress", response={}), *ITEM), RESPONSES)),
    (
        "block-not-open",
        case(
            responses(*sum(zip(*(call_item(n, "{", "}", id="x") for n in (0, 1)), strict=True), ())),
            RESPONSES,
        ),
    ),
    ("block-not-open", case(anthropic(block_start(0), *text_block(1, "b"), *text_block(0, "a")[1:]))),
    (
        "block-index-wrong",
        case(
            anthropic(
                *tool_block(0, '{"cut')[:-1],
                block_stop(0, incomplete=True),
                *text_block(0),
                *text_block(1, "a"),
            )
        ),
    ),
    ("block-not-closed", case(responses(*ITEM[:3], *message_item(1, "b"), *ITEM[3:]), RESPONSES)),
    ("delta-type-mismatch", case(anthropic(*tool_block(0, "{}", kind="mcp_tool_use")))),
    ("delta-type-mismatch", case(anthropic(*tool_block(0, "{}", kind="new_block")))),
    ("delta-type-mismatch", case([*OPENING, block_delta(0, "new_delta", text="?"), *ENDING])),
    ("restated-content-differs", case(responses(*ITEM[:2], *ITEM[3:]), RESPONSES)),
    ("event-after-terminal", case([*HEALTHY, PING, named("new_event")])),
    ("event-after-terminal", case([candidate("a", reason="STOP"), candidate("b", reason="STOP")], GEMINI)),
    ("missing-stop-reason", case([*chat()[:-1], chunk(), DONE], CHAT)),
    ("missing-done-marker", case(chat()[:-1], CHAT, end="client_closed")),
    ("tool-json-invalid", case(anthropic(*tool_block(0, ""), *tool_block(1, "null"), reason="tool_use"))),
    ("tool-json-invalid", case(responses(*call_item(0, type="custom_tool_call", input="ls -l")), RESPONSES)),
    ("tool-field-missing", case([candidate({"functionCall": {"name": "f"}}, reason="STOP")], GEMINI)),
    ("tool-field-missing", case(chat(chunk(function_call={"name": "f"}), reason="function_call"), CHAT)),
    (
        "tool-index-collision",
        case(chat(call_chunk(0, "c", name="f"), call_chunk(0, "c"), call_chunk(0, "")), CHAT),
    ),
    ("tool-name-repeated", case(chat(call_chunk(0, "c", name="f"), call_chunk(0, name="")), CHAT)),
    ("stop-reason-mismatch", case(anthropic(*tool_block(0, "{}", kind="server_tool_use")))),
    ("usage-missing", case(chat(), CHAT)),
    (
        "usage-implausible",
        case([message_start(input_tokens=0, output_tokens=0), *anthropic(input_tokens=9)[1:]]),
    ),
    ("usage-implausible", case(anthropic(input_tokens=0, cache_read_input_tokens=9))),
    (
        "usage-implausible",
        case([candidate("a"), candidate("b", reason="STOP", candidatesTokenCount=2)], GEMINI),
    ),
    ("error-event", case(chat(chunk(content="a").replace('{"id"', '{"error": null, "id"')), CHAT)),
    ("error-event", case([data({"jsonrpc": "2.0", "error": {"code": -1}})], "/mcp")),
    ("token-limit-reached", case(anthropic(reason="pause_turn"))),
    ("empty-answer", case(chat(chunk(role="assistant"), reason="SAFETY"), CHAT)),
    ("empty-answer", case(responses(named("response.audio.delta", delta="AAAA")), RESPONSES)),
    ("empty-answer", case([message_start(), *message_end("refusal")])),
    ("empty-answer", case([data({"promptFeedback": {"blockReason": "OTHER"}})], GEMINI)),
    ("recording-stopped", case(HEALTHY, end=None)),
    ("client-cancelled", case(chat(), CHAT, end="client_closed")),
    ("connection-dropped", case(HEALTHY, end="upstream_closed")),
    ("cut-mid-event", case(["data: {name} joined\n"], "/events")),
    ("cut-mid-event", case([*HEALTHY[:-1], HEALTHY[-1].rstrip()])),
    ("missing-terminal-event", case([candidate("Hi", reason="STOP")], GEMINI)),
    ("limit-exceeded", case([*OPENING, deep(150), block_delta(0, text='\\"' + "[" * 999), *ENDING])),
]


@pytest.mark.parametrize(("code", "severity", "outcome", "stream"), FAULTS, ids=[row[0] for row in FAULTS])
def test_a_fault_gets_its_root_cause_and_nothing_else(code, severity, outcome, stream):
    analysis = analyzed(*stream[0], **stream[1])
    assert found(analysis) == {code: severity}
    assert analysis.result.outcome == outcome
    assert analysis.result.findings[0].message.endswith(RULES[code].effect)


@pytest.mark.parametrize(("code", "stream"), LOOKALIKES, ids=[row[0] for row in LOOKALIKES])
def test_a_healthy_lookalike_gets_no_finding(code, stream):
    analysis = analyzed(*stream[0], **stream[1])
    assert found(analysis) == {}
    assert analysis.result.outcome == "complete"


def test_every_rule_of_a_stream_has_both_kinds_of_case():
    of_files = {rule.code for rule in RULE_GROUPS["The input itself"]} - {"limit-exceeded"}
    assert {row[0] for row in FAULTS} == {row[0] for row in LOOKALIKES} == RULES.keys() - of_files


def test_a_finding_has_its_place_and_counts_its_repeats():
    events = [*OPENING, block_delta(7, text="x" * 500), block_delta(7, text="y"), *ENDING]
    [finding] = analyzed(events).result.findings
    assert (finding.event, finding.offset, finding.count) == (4, len("".join(OPENING)), 2)
    assert finding.excerpt.startswith("event: content_block_delta\ndata: ")
    assert len(finding.excerpt) == 160


def test_a_stall_hides_the_wait_that_holds_it():
    times = [0.5, 0.6, 0.7, 5, 41.0, 41.1, 41.2, 41.3]
    assert found(analyzed([*OPENING, PING, *ENDING], times=times)) == {"stall": "warning"}


def test_the_reference_page_is_current():
    assert (ROOT / "docs" / "rules.md").read_text(encoding="utf-8") == reference_page()

"""Every finding's code, severity and explanation. `ssescope explain` and `docs/rules.md` come from here."""

import difflib
from collections.abc import Iterable

from msgspec import Struct

from ssescope.errors import SsescopeError
from ssescope.results import Severity


class Rule(Struct, frozen=True):
    code: str
    severity: Severity
    meaning: str
    effect: str  # what a client does with it; ends the message of each finding
    cause: str
    fix: str
    severity_note: str | None = None


_TRANSPORT = [
    Rule(
        "no-response",
        "error",
        meaning="The call ended with no response headers.",
        effect="The client gets a connection error or a proxy's error page.",
        cause="A reset, a refused connection or a timeout at a proxy.",
        fix="Check the address and each proxy's connect and read timeouts. Retry with back-off.",
    ),
    Rule(
        "http-error",
        "error",
        meaning="The status is not 2xx. The body is not checked further.",
        effect="The client gets no answer.",
        cause="A rate limit, an overloaded or dead origin, or a bad request.",
        fix="Read the excerpt. Retry 429 and 5xx with back-off, honouring `retry-after`.",
    ),
    Rule(
        "not-a-stream",
        "error",
        meaning="A stream was asked for, and the 2xx body has no SSE field or comment: it is HTML, "
        "a whole JSON answer or JSON lines.",
        effect="A streaming client finds no events, and most return an empty answer.",
        cause="A firewall or login page, or a server that ignores the stream flag.",
        fix="Check the base URL and any firewall in front. Make the gateway pass `stream` on.",
    ),
    Rule(
        "wrong-content-type",
        "warning",
        meaning="The body is an event stream, and its media type is not `text/event-stream`.",
        effect="Browsers refuse it, and relays may buffer or compress it.",
        cause="A web framework's default header.",
        fix="Send `Content-Type: text/event-stream`.",
    ),
    Rule(
        "undecodable-body",
        "error",
        meaning="The body does not decode as its `Content-Encoding` says, lacks its compressed ending, "
        "or is gzip with no such header.",
        effect="The client raises or loses the rest of the answer.",
        cause="A relay changes the body and not the header, or the reverse.",
        fix="Forward the raw bytes with their header, or decode them and drop the header.",
    ),
    Rule(
        "stall",
        "warning",
        meaning="No bytes at all arrive for the stall tolerance (30 s, or `--stall-after`). "
        "The recorder's own pauses are not counted.",
        effect="Idle timeouts may end such a call.",
        cause="A stuck origin, long silent reasoning, or a relay that buffers.",
        fix="Have the origin send pings, and read the buffering verdict. Set an idle timeout in the client.",
    ),
    Rule(
        "ping-only-wait",
        "warning",
        meaning="Only pings and comments arrive for the stall tolerance: the stream is alive but slow.",
        effect="The user waits, and no idle timeout fires.",
        cause="Queueing, hidden reasoning, or a large tool argument that the server holds until whole.",
        fix="Time out on content, not on bytes. For Anthropic's tools, try `eager_input_streaming`.",
    ),
]

_FRAMING = [
    Rule(
        "invalid-utf8",
        "error",
        meaning="The decoded body is not UTF-8. A character cut between chunks is not a fault.",
        effect="The official Python SDKs raise; browsers show U+FFFD.",
        cause="A token's bytes are sent before its character is whole, or the charset is wrong.",
        fix="Hold back an unfinished character until the next token completes it.",
    ),
    Rule(
        "replacement-character",
        "warning",
        meaning="Generated text or tool arguments hold U+FFFD, or half of a surrogate pair.",
        effect="Unless the model is quoting it, the user sees a damaged character.",
        cause="Each read or token is decoded by itself, so a character on a boundary is lost.",
        fix="Use an incremental decoder in the relay, or forward bytes undecoded.",
    ),
    Rule(
        "events-merged",
        "error",
        meaning="One event's data is two or more whole payloads.",
        effect="The client fails to parse it.",
        cause="A relay loses the blank line between events.",
        fix="End every event with a blank line. Line iterators drop it, so write it again.",
    ),
    Rule(
        "invalid-json",
        "error",
        meaning="An event's data is not JSON.",
        effect="The client raises or drops the event.",
        cause="The event was framed twice, or built by pasting strings.",
        fix="Add `data: ` once, and build payloads with a JSON encoder.",
    ),
    Rule(
        "missing-event-name",
        "error",
        severity_note="a warning in Responses",
        meaning="An Anthropic or Responses payload has no `event:` line.",
        effect="Clients that dispatch on the name, as Anthropic's SDKs do, drop it.",
        cause="A relay forwards only the data lines.",
        fix="Send `event:` with the payload's `type` before each `data:` line.",
    ),
    Rule(
        "event-name-mismatch",
        "error",
        severity_note="a warning in Responses",
        meaning="The `event:` name differs from the payload's `type`.",
        effect="Clients that dispatch on the name, as Anthropic's SDKs do, drop or misread it.",
        cause="A relay reuses the name of the event before.",
        fix="Take each name from its own payload's `type`.",
    ),
    Rule(
        "unframed-error",
        "error",
        meaning="A 2xx body holds a failure outside any event: bare JSON with an `error` key, "
        "a field named `error`, or HTML.",
        effect="SSE clients skip it, so the answer just stops.",
        cause="An error handler that does not know a stream has begun.",
        fix="Send the failure as the dialect's error event.",
    ),
    Rule(
        "foreign-event",
        "error",
        meaning="A payload belongs to another dialect, or the whole stream is not what its URL asks for.",
        effect="The client raises on it or drops it.",
        cause="A gateway skips its translation, or adds OpenAI's `[DONE]` to everything.",
        fix="Translate every event to the dialect of the route.",
    ),
]

_GRAMMAR = [
    Rule(
        "missing-start-event",
        "error",
        meaning="Content or an ending comes before `message_start` or `response.created`.",
        effect="The SDKs' accumulators raise.",
        cause="A translator waits for a role that never comes.",
        fix="Send the start event first, whatever upstream's first chunk holds.",
    ),
    Rule(
        "duplicate-start-event",
        "error",
        meaning="A second start event comes before the stream has ended.",
        effect="Anthropic's TypeScript SDK raises; other clients mix two answers.",
        cause="Two code paths send it, or a relay retries inside one response.",
        fix="Send it once. After content has gone out, send an error event and let the client retry.",
    ),
    Rule(
        "block-not-open",
        "error",
        meaning="A delta or stop names a block, item or content part that was never started "
        "or has already stopped.",
        effect="The client raises or loses that content.",
        cause='A translator keeps one "current block" while upstream interleaves several.',
        fix="Track blocks by index. Start each before its first delta, and stop it once, after its last.",
    ),
    Rule(
        "block-index-wrong",
        "error",
        meaning="A block's index is not the number of blocks started before it.",
        effect="The client puts its deltas in the wrong block, or raises.",
        cause="A counter is not advanced, or is copied from upstream's tool index.",
        fix="Number blocks from 0, in the order that they start.",
    ),
    Rule(
        "block-not-closed",
        "warning",
        meaning="A block or output item is still open when the answer ends.",
        effect="Clients that act on the stop event never act on it.",
        cause="A translator does not flush at the end.",
        fix="Stop every open block before the final events.",
    ),
    Rule(
        "delta-type-mismatch",
        "error",
        meaning="An Anthropic delta goes to a block whose type cannot take it.",
        effect="The client raises or drops the delta.",
        cause="A translator does not switch blocks when the kind of content changes.",
        fix="Stop the block and start one of the right type.",
    ),
    Rule(
        "restated-content-differs",
        "warning",
        meaning="A Responses item's final text is not what its deltas add up to.",
        effect="Clients that show deltas get another answer than those that read the final item.",
        cause="A relay drops, repeats or rewrites deltas.",
        fix="Forward every delta once. `ssescope compare` shows which were changed.",
    ),
    Rule(
        "event-after-terminal",
        "error",
        severity_note="a warning if the late events carry no content",
        meaning="An event follows `message_stop`, chat's `[DONE]` or a Responses terminal event.",
        effect="Clients that stop at the ending never see it.",
        cause="A relay adds an ending or a notice of its own.",
        fix="Hold back the ending until everything else has been sent.",
    ),
    Rule(
        "missing-stop-reason",
        "warning",
        meaning="`message_stop` or chat's `[DONE]` comes with no stop reason before it.",
        effect="The client cannot tell a finished answer from a cut one.",
        cause="A relay drops the last chunk because it has no text.",
        fix="Forward chunks whose delta is empty.",
    ),
    Rule(
        "missing-done-marker",
        "info",
        meaning="A chat stream ends normally after its `finish_reason`, with no `[DONE]`.",
        effect="The official SDKs do not mind; a few other clients do.",
        cause="The server never implemented it.",
        fix="Send `data: [DONE]` last.",
    ),
]

_TOOLS = [
    Rule(
        "tool-json-invalid",
        "error",
        meaning="A finished call's joined arguments are not one JSON object.",
        effect="The client cannot run the call, or runs it with part of its input.",
        cause="A server's argument parser drops, doubles or accumulates fragments, "
        "or the model wrote bad JSON.",
        fix="Send each fragment once. Record both sides of a relay and run `ssescope compare`.",
    ),
    Rule(
        "tool-field-missing",
        "error",
        meaning="A finished call has no id or no name, or a chat tool delta has no `index`.",
        effect="The client raises, or cannot run the call and return its result.",
        cause="A lossy translation between dialects.",
        fix="Give each call an id and a name, and each chat fragment an `index`.",
    ),
    Rule(
        "tool-index-collision",
        "error",
        meaning="A chat tool delta brings a new id to an index that is in use.",
        effect="The client joins two calls into one.",
        cause="The index is fixed at 0.",
        fix="Give each call its own index.",
    ),
    Rule(
        "tool-name-repeated",
        "warning",
        meaning="A later fragment of a chat tool call carries its name again.",
        effect="OpenAI's accumulator doubles the name.",
        cause="Each fragment is built from the whole call.",
        fix="Send the name in the first fragment only.",
    ),
    Rule(
        "stop-reason-mismatch",
        "error",
        meaning="The stop reason says that tools were called and none was, "
        "or Anthropic's `end_turn` follows a `tool_use` block.",
        effect="An agent loop waits for a call that is not there, or ends without running one.",
        cause="A translator maps upstream's reason blindly.",
        fix="Derive the reason from whether a call was sent.",
    ),
]

_ANSWER = [
    Rule(
        "usage-missing",
        "warning",
        severity_note="an error in Anthropic, whose SDKs raise",
        meaning="Usage is absent where the dialect promises it. Chat promises it only to a request "
        "with `stream_options.include_usage`.",
        effect="The client cannot count the call's tokens.",
        cause="A relay drops the usage chunk or field.",
        fix="Forward chunks with empty `choices`, and keep `usage` when translating.",
    ),
    Rule(
        "usage-implausible",
        "warning",
        meaning="An answer with content is reported as 0 input or 0 output tokens, "
        "or the output count falls.",
        effect="Cost and context tracking go wrong.",
        cause="A relay fills in placeholders, or sends increments as totals.",
        fix="Pass upstream's counts on, as running totals.",
    ),
    Rule(
        "error-event",
        "error",
        meaning="The server reports a failure inside the stream, after its 200.",
        effect="The client raises or is left with a partial answer, which may be billed.",
        cause="Overload, a timeout, or a failure upstream of a gateway.",
        fix="Treat the answer as failed, and retry with back-off.",
    ),
    Rule(
        "token-limit-reached",
        "warning",
        severity_note="an error if it cuts a tool call's arguments",
        meaning="The stop reason is a token limit.",
        effect="The client gets an unfinished answer.",
        cause="The limit is set low, or reasoning used it up.",
        fix="Raise the limit, and check the stop reason before running a tool.",
    ),
    Rule(
        "empty-answer",
        "warning",
        meaning="The stream completes with no text, reasoning, refusal, tool call or other content.",
        effect="The client gets an empty answer and no error.",
        cause="A relay swallowed a failure, or the model said nothing.",
        fix="Look in the relay's log for the upstream error. Retry empty answers.",
    ),
]

_ENDINGS = [
    Rule(
        "recording-stopped",
        "info",
        meaning="The capture ends before the stream does.",
        effect="That is no evidence against the provider.",
        cause="The recorder was stopped, or is still running.",
        fix="Let calls finish before stopping the recorder.",
    ),
    Rule(
        "client-cancelled",
        "warning",
        meaning="The client hangs up before the answer has ended.",
        effect="Tokens already generated may be billed.",
        cause="The user aborted, or the client's timeout fired.",
        fix="If nobody aborted, raise the client's timeout.",
    ),
    Rule(
        "connection-dropped",
        "error",
        meaning="The connection breaks before the answer has ended.",
        effect="The client raises, holding a partial answer.",
        cause="A proxy's idle or total timeout, or a crash.",
        fix="Drops at a round duration or silence point to a timeout: raise it, or send pings.",
    ),
    Rule(
        "cut-mid-event",
        "error",
        meaning="The response ends normally, in the middle of an event.",
        effect="Most clients return the partial answer as if it were whole.",
        cause="A relay passes an upstream drop off as a clean end.",
        fix="Make the relay abort the response or send an error event. Require the ending in the client.",
    ),
    Rule(
        "missing-terminal-event",
        "error",
        meaning="The response ends normally, between events, before the dialect's ending.",
        effect="The SDKs return the partial answer as if it were whole.",
        cause="A relay hides a drop, or never sends the ending.",
        fix="Make the relay abort the response or send an error event. Require the ending in the client.",
    ),
]

_INPUT = [
    Rule(
        "limit-exceeded",
        "error",
        meaning="A line, an event, its JSON nesting or the decoded body is past the analyzer's limits.",
        effect="What is past the limit was not read.",
        cause="A runaway or hostile body.",
        fix="Look at the bytes with `ssescope show --raw`.",
    ),
    Rule(
        "damaged-line",
        "warning",
        meaning="A line of the capture cannot be read. Its stream is not blamed for anything "
        "that the lost bytes could explain.",
        effect="Whatever it held is left out.",
        cause="The recorder was killed in mid-write, the disk filled up, or the file was edited.",
        fix="Record again if that stream matters.",
    ),
    Rule(
        "damaged-gzip",
        "warning",
        meaning="A gzipped capture is cut short or corrupt.",
        effect="Everything before that point was read.",
        cause="An interrupted copy, or a file compressed while it was growing.",
        fix="Copy or compress the original again.",
    ),
    Rule(
        "body-not-saved",
        "info",
        meaning="An entry of a HAR file has a 2xx response and no body.",
        effect="Nothing can be said about that stream.",
        cause="Browsers often leave out a body that they streamed, as mitmproxy does with this addon loaded.",
        fix="Export the HAR with content, or record the call with `ssescope record`.",
    ),
]

RULE_GROUPS = {
    "Transport": _TRANSPORT,
    "Framing": _FRAMING,
    "Order of events": _GRAMMAR,
    "Tool calls": _TOOLS,
    "Answer and usage": _ANSWER,
    "Early endings": _ENDINGS,
    "The input itself": _INPUT,
}
RULES = {rule.code: rule for group in RULE_GROUPS.values() for rule in group}


def rule_named(code: str) -> Rule:
    if code not in RULES:
        guesses = difflib.get_close_matches(code, RULES)
        hint = f"did you mean {' or '.join(guesses)}?" if guesses else "`ssescope explain` lists them"
        raise SsescopeError(f"no rule is named {code!r}; {hint}")
    return RULES[code]


def rule_codes(names: str | Iterable[str]) -> frozenset[str]:
    """The codes in one or several comma-separated lists, each of which must name a rule."""
    lists = [names] if isinstance(names, str) else names
    return frozenset(rule_named(code.strip()).code for codes in lists for code in codes.split(","))

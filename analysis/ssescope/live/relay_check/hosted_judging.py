"""Grades real calls through a relay, where only the client's side is known.

The provider or the model may be at fault as well, so every failure needs confirming by a second call, and
what the direct call shows too is not held against the relay.
"""

from ssescope.analyzed import Analysis
from ssescope.checks.framing import error_in
from ssescope.live.relay_check.report import Judgement
from ssescope.measure.buffering import named_verdict
from ssescope.measure.fixes import fix_for
from ssescope.results import Finding
from ssescope.rules import RULES

# These say how the model or the check behaved, not the relay.
_NOT_THE_RELAYS = ("token-limit-reached", "empty-answer", "stall", "ping-only-wait")
_HELD = ("batched", "buffered")
_LONG_ENOUGH_S = 0.5  # for a direct answer, to tell whether the relayed one was held
_SQUEEZED = 0.2  # the share of the direct answer's span within which a held one arrives
_LATE = 0.8  # the share of the direct answer's time that passes before a held one begins


def judge_text(relayed: Analysis, direct: Analysis | None) -> Judgement:
    if fault := _fault(relayed, direct):
        return fault
    if not (relayed.message.text or relayed.message.reasoning):
        return Judgement("untested", "The model wrote nothing within the token limit.")
    return Judgement("pass", f"{relayed.result.events:,} well-formed events.")


def judge_tool_call(relayed: Analysis, direct: Analysis | None) -> Judgement:
    if relayed.result.outcome == "truncated":
        return Judgement("untested", "The model did not finish a tool call within the token limit.")
    if fault := _fault(relayed, direct):
        return fault
    if relayed.message.tool_calls:
        return Judgement("pass", "The tool call has its id, its name and valid arguments.")
    if direct and direct.message.tool_calls:
        return Judgement("warn", "The model called the tool when asked directly, but not through the relay.")
    return Judgement("untested", "The model called no tool.")


def judge_delivery(relayed: Analysis, direct: Analysis | None) -> Judgement:
    buffering = relayed.result.buffering
    if buffering is None or not relayed.result.events:
        return Judgement("untested", "No event came to be timed.")
    own, baseline = _content_span(relayed), _content_span(direct) if direct else None
    spans = ""
    if own and baseline:
        spans = " Content came from {:.2f} to {:.2f} s, and directly from {:.2f} to {:.2f} s.".format(
            *own, *baseline
        )
    seen = f"{named_verdict(buffering.verdict, buffering.cause)}: {buffering.evidence}{spans}"
    if buffering.verdict == "streamed":
        return Judgement("pass", seen)
    if direct and direct.result.buffering and direct.result.buffering.verdict in _HELD:
        return Judgement("untested", f"The provider's own answer does not stream either. {seen}")
    if buffering.verdict in _HELD:
        return Judgement("fail", seen, buffering.fix, needs_confirming=True)
    if own and baseline and _comes_when_the_other_ends(own, baseline):
        detail = f"buffered: the answer came at once, about when the direct one ended.{spans}"
        return Judgement(
            "fail", detail, fix_for("whole-response", relayed.reading.headers), needs_confirming=True
        )
    return Judgement("untested", seen)


def _fault(relayed: Analysis, direct: Analysis | None) -> Judgement | None:
    result = relayed.result
    if reported := next((finding for finding in result.findings if finding.code == "error-event"), None):
        return Judgement("untested", _said(reported))
    if not result.events and (error := error_in(relayed.reading.body.data)):
        return Judgement("untested", f"It answered with an error ({error}).")
    if result.outcome == "incomplete" and result.end_reason == "shutdown":
        return Judgement("untested", "The answer had not ended in the time allowed.")
    findings = [f for f in result.findings if f.severity != "info" and f.code not in _NOT_THE_RELAYS]
    shared = {finding.code for finding in direct.result.findings} if direct else set()
    for finding in findings:
        if finding.severity == "error" and finding.code not in shared:
            return Judgement("fail", _said(finding), RULES[finding.code].fix, needs_confirming=True)
    if result.dialect == "sse":
        return Judgement("untested", "The answer is an event stream in no known dialect.")
    if findings:
        also = " The provider's own answer has this too." * (findings[0].code in shared)
        return Judgement("warn", _said(findings[0]) + also, None if also else RULES[findings[0].code].fix)
    return None


def _said(finding: Finding) -> str:
    return f"{finding.code}: {finding.message}"


def _content_span(call: Analysis) -> tuple[float, float] | None:
    timing = call.result.timing
    if timing is None or timing.ttft_s is None or timing.last_token_s is None:
        return None
    return timing.ttft_s, timing.last_token_s


def _comes_when_the_other_ends(relayed: tuple[float, float], direct: tuple[float, float]) -> bool:
    span = direct[1] - direct[0]
    is_squeezed = relayed[1] - relayed[0] < _SQUEEZED * span
    return span >= _LONG_ENOUGH_S and is_squeezed and relayed[0] >= _LATE * direct[1]

"""Grades one scenario from what the origin sent and what the client got."""

from msgspec import structs

from ssescope.analyzed import Analysis
from ssescope.live.relay_check import scenarios
from ssescope.live.relay_check.endpoints import Endpoint
from ssescope.live.relay_check.grading import obstacle
from ssescope.live.relay_check.origin import Order
from ssescope.live.relay_check.report import Judgement
from ssescope.live.relay_check.scenarios import Scenario
from ssescope.measure.buffering import named_verdict
from ssescope.measure.lumps import HELD_S
from ssescope.measure.pair import compare_pair
from ssescope.pipeline import Options, analyze_stream
from ssescope.results import Finding
from ssescope.rules import RULES

PATIENCE_S = 5.0  # how long a relay may sit idle once the origin has finished
_NOTICE_S = 2.0  # the least time that a relay gets to pass a hang-up on
_ON_TIME_S = HELD_S / 4  # a buffer or a timer holds the median delta longer; a stalled process does not
_BEYOND_DOUBT_S = 1.5  # so slow a relay leaves no time for more tries, and needs none
_LISTED_CHANGES = 2
# Where losing or moving an event does harm, another change says so.
_HARMLESS = ("events-dropped", "events-reordered")
_SKIPPED_BY_CLIENTS = ("unframed-error", "missing-event-name")
_END_WITH_AN_ERROR = "Send an error event, or abort the client's connection without ending the body."


def judge(order: Order, endpoint: Endpoint, options: Options) -> Judgement:
    client = analyze_stream(order.received, options)
    if not order.attempts:
        return Judgement("untested", why_not_called(order, client, endpoint))
    judgement = _Passage(order, analyze_stream(order.attempts[-1], options), client).judge()
    if len(order.attempts) == 1:
        return judgement
    detail = f"{judgement.detail} The relay called the origin {len(order.attempts)} times."
    return structs.replace(judgement, detail=detail)


def why_not_called(order: Order, client: Analysis, endpoint: Endpoint) -> str:
    if order.refusal:
        return f"The relay called the origin, but {order.refusal}."
    answer = obstacle(client, endpoint) or "It answered by itself, or from another upstream."
    return f"The relay never called the origin. {answer}" if client.result.end_reason != "error" else answer


class _Passage:
    """One stream on both sides of the relay. Of several calls to the origin, the last one counts."""

    def __init__(self, order: Order, origin: Analysis, client: Analysis) -> None:
        self.order, self.origin, self.client = order, origin, client
        self.pair = compare_pair(origin, client)
        self.translated = origin.result.dialect != order.dialect
        self.lag_s = max((lag.seconds for lag in origin.stream.lags), default=0)  # the check's longest stall

    def judge(self) -> Judgement:
        sent, got, scenario = self.origin.result, self.client.result, self.order.scenario
        if self.order.hung_up_at is not None:
            return self._hang_up(self.order.hung_up_at)
        if (got.outcome == "incomplete" and got.end_reason == "shutdown") or sent.end_reason is None:
            return self._unended()
        if sent.end_reason == "upstream_closed" or sent.outcome == "failed":
            return self._fault()
        content = self._content()
        if content.grade == "fail":
            return content
        match scenario.question if isinstance(scenario, Scenario) else "pace":
            case "pace":
                delivery = self._pace()
            case "pings":
                delivery = self._pings()
            case "unknown":
                delivery = self._unknown()
            case "hang-up":
                delivery = Judgement("untested", "The stream was over before the client could hang up.")
            case "content":
                delivery = content
        return content if delivery.grade == "pass" and content.grade == "warn" else delivery

    def _content(self) -> Judgement:
        changes = [change for change in self.pair.changes if change.kind not in _HARMLESS]
        findings = self._new_errors()
        if self.client.result.outcome == "failed":
            errors = [finding.message for finding in findings]
        else:
            errors = [change.message for change in changes if change.severity == "error"]
        if errors:
            detail = " ".join(errors[:_LISTED_CHANGES])
            if any(finding.severity == "error" for finding in self.origin.result.findings):
                return Judgement("warn", f"The stream was faulty already, and came out changed. {detail}")
            return Judgement("fail", detail, RULES[findings[0].code].fix if findings else None)
        warnings = [change.message for change in changes if change.severity == "warning"]
        if self.client.result.end_reason != "complete":
            warnings.append(
                "The answer is whole, but its response never ended properly: some SDKs raise or wait."
            )
        if warnings:
            return Judgement("warn", " ".join(warnings[:_LISTED_CHANGES]))
        return Judgement("pass", "The content arrived unchanged.")

    def _new_errors(self) -> list[Finding]:
        known = {finding.code for finding in self.origin.result.findings}
        return [f for f in self.client.result.findings if f.code not in known and f.severity == "error"]

    def _pace(self) -> Judgement:
        pair = self.pair
        if not self.origin.result.streaming:
            return Judgement(
                "fail",
                "buffered (fake-streaming): the relay asked the origin for a whole answer, not for a stream.",
                'Pass "stream": true on, and forward each event as it comes.',
            )
        if pair.held_p95_s is None and not (self.lag_s and any(p.pieces for p in self.origin.message.parts)):
            return Judgement("pass", "The stream arrived unchanged. It has no content to time.")
        if pair.held_p95_s is not None and pair.verdict == "streamed":
            return Judgement(
                "pass", f"streamed: deltas were held for {pair.held_p95_s * 1000:.0f} ms at p95."
            )
        # What holds this process up is likely to hold the relay up too, before or after it.
        if pair.held_p95_s is None or pair.held_p95_s - 2 * self.lag_s <= HELD_S:
            detail = f"This machine is too busy to time the relay: the check stalled for {self.lag_s:.2f} s."
            return Judgement("untested", detail, needs_confirming=True)
        median_s = pair.held_p50_s or 0
        if median_s <= _ON_TIME_S:
            detail = f"Most deltas came on time and some late, as on a busy machine. {pair.evidence}"
            return Judgement("warn", detail, needs_confirming=True)
        detail = f"{named_verdict(pair.verdict, pair.cause)}: {pair.evidence}"
        return Judgement(
            "fail", detail, pair.fix, needs_confirming=median_s - 2 * self.lag_s < _BEYOND_DOUBT_S
        )

    def _pings(self) -> Judgement:
        sent, got = self.origin.timeline, self.client.timeline
        if sent and got and self.origin.result.streaming:
            pings = [*got.comment_times, *(got.event_times[n - 1] for n in self.client.reading.reader.pings)]
            if any(sent.content_times[0] < time < sent.content_times[-1] - 0.1 for time in pings):
                return Judgement("pass", f"Pings came through {scenarios.SILENCE_S:.0f} s of silence.")
        if self.translated:
            return Judgement("pass", "The content arrived unchanged. The pings were lost in translation.")
        return Judgement(
            "warn",
            "No ping reached the client during the silence, so an idle timeout can cut off a thinking model.",
            "Forward pings and comments as they come, or send your own.",
        )

    def _unknown(self) -> Judgement:
        if scenarios.UNKNOWN_NAME.encode() in self.client.reading.body.data:
            return Judgement("pass", "The unknown event was passed on.")
        if self.translated or not self.origin.result.streaming:
            return Judgement("pass", "The content arrived unchanged, without the unknown event.")
        return Judgement(
            "warn",
            "The unknown event was dropped, so clients will miss what the provider adds later.",
            "Forward events and fields that the relay does not know.",
        )

    def _fault(self) -> Judgement:
        skipped = [finding for finding in self._new_errors() if finding.code in _SKIPPED_BY_CLIENTS]
        if skipped and self.client.result.outcome == "failed" and self.client.result.end_reason == "complete":
            detail = f"The error came in a form that clients miss. {skipped[0].message}"
            return Judgement("fail", detail, RULES[skipped[0].code].fix)
        return self._drop() if self.origin.result.end_reason == "upstream_closed" else self._error()

    def _error(self) -> Judgement:
        got = self.client.result
        if got.outcome == "failed":
            return Judgement("pass", "The error reached the client.")
        if got.outcome == "incomplete" and got.end_reason != "complete":
            return Judgement("warn", "The client saw the connection break, but not the origin's error.")
        return Judgement("fail", f"The origin's error was swallowed: {self._clean_end()}", _END_WITH_AN_ERROR)

    def _drop(self) -> Judgement:
        got, request = self.client.result, self.origin.stream.request
        if got.outcome == "failed":
            return Judgement("pass", "The drop reached the client as an error.")
        if got.outcome == "incomplete" and got.end_reason != "complete":
            return Judgement("pass", "The drop reached the client as a broken connection.")
        fix = _END_WITH_AN_ERROR
        if request and request.http == "HTTP/1.0":
            fix = (
                "The relay calls its upstream with HTTP/1.0, where a drop looks like the end. Use HTTP/1.1 "
                "(in nginx: proxy_http_version 1.1)."
            )
        return Judgement("fail", f"The origin's connection dropped, and {self._clean_end()}", fix)

    def _clean_end(self) -> str:
        if self.client.result.outcome == "incomplete":
            return "the client saw a clean end, which the SDKs take for a whole answer."
        return f"the client saw a finished answer (stop reason: {self.client.result.stop_reason or 'none'})."

    def _hang_up(self, at: float) -> Judgement:
        end = self.origin.stream.end
        ran_on_s = end.t - at if end and end.t else 0
        if end and end.reason == "client_closed":
            return Judgement("pass", f"The hang-up reached the origin in {max(ran_on_s, 0):.2f} s.")
        if ran_on_s - self.lag_s < _NOTICE_S:
            return Judgement("untested", "There was too little time to see whether the hang-up got through.")
        return Judgement(
            "fail",
            f"The relay read on for {ran_on_s:.1f} s after the client hung up, to the end of the answer. "
            "A provider bills those tokens.",
            "Close the upstream connection when the client's closes.",
        )

    def _unended(self) -> Judgement:
        """The check stopped waiting. A relay that has sent nothing yet may be about to retry."""
        got, sent = self.client.stream, self.origin.stream
        if got.chunks and got.end and sent.end:
            idle_s = (got.end.t or 0) - max(got.chunks[-1].t or 0, sent.end.t or 0)
            if idle_s >= PATIENCE_S and self.lag_s < PATIENCE_S / 2:
                return Judgement(
                    "fail",
                    f"The client was still waiting {idle_s:.0f} s after the origin's stream had ended.",
                    "End the client's response when the upstream's ends, with an error if that one broke.",
                )
        return Judgement("untested", "The relay had not finished its answer in the time allowed.")

"""Checks on how a call was answered and how it ended."""

from typing import Any

from ssescope.capture.streams import RecordedStream
from ssescope.checks.framing import error_in
from ssescope.dialects import Dialect
from ssescope.findings import Findings, clip
from ssescope.results import Outcome

FAILURES = frozenset({"error-event", "unframed-error", "not-a-stream", "http-error", "no-response"})
NOT_CHECKED_FURTHER = frozenset({"not-a-stream", "http-error"})
_NOT_THE_SERVERS_DOING = (None, "shutdown", "client_closed")
# All that can be said of a call that was not streamed.
OF_ANY_CALL = frozenset(
    {"http-error", "no-response", "unframed-error", "undecodable-body", "limit-exceeded"}
    | {"recording-stopped", "client-cancelled", "connection-dropped"}
)


def check_response(stream: RecordedStream, body: bytes | bytearray, findings: Findings) -> None:
    """Reports a call that got no answer, or a status that is not 2xx."""
    if stream.status is not None and not 200 <= stream.status < 300:
        error = error_in(body)
        seen = f"The status is {stream.status}" + (f" ({error})." if error else ".")
        findings.add("http-error", seen, offset=0 if body else None)
    elif not stream.response and not stream.chunks and stream.end_reason not in _NOT_THE_SERVERS_DOING:
        findings.add("no-response", f"The call ended with no response{_transport_error(stream)}.")


def outcome_of(failed: bool, truncated: bool, finished: bool, end_reason: str | None) -> Outcome:
    """Content outranks the transport: SDKs hang up on an error event, and on `[DONE]`."""
    if failed:
        return "failed"
    if truncated:
        return "truncated"
    if finished:
        return "complete"
    return "cancelled" if end_reason == "client_closed" else "incomplete"


def report_early_end(stream: RecordedStream, reader: Dialect[Any], size: int, cut_at: int | None) -> None:
    """For a stream that neither failed nor finished. `cut_at` is where its unfinished event starts."""
    events, findings = reader.events, reader.findings
    after = f"after {events:,} event{'s' * (events != 1)}"
    if stream.end is None or stream.end.reason in (None, "shutdown"):
        code, seen = "recording-stopped", f"The recording stops {after}."
    elif stream.end_reason == "client_closed":
        code, seen = "client-cancelled", f"The client hung up {after}."
    elif stream.end_reason != "complete":
        code, seen = "connection-dropped", f"The connection broke {after}{_transport_error(stream)}."
    elif "undecodable-body" in findings:
        return
    elif cut_at is not None:
        findings.add(
            "cut-mid-event", f"The response ends normally inside event {events + 1:,}.", offset=cut_at
        )
        return
    else:
        code, seen = "missing-terminal-event", f"The response ends normally {after}, without {reader.ending}."
    findings.add(code, seen, events or None, offset=None if events else size)


def _transport_error(stream: RecordedStream) -> str:
    return f" ({clip(stream.end.error, 120).rstrip('.')})" if stream.end and stream.end.error else ""

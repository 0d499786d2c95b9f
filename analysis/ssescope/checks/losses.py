"""Nobody is blamed for what bytes missing from the capture could explain."""

from ssescope.arrays import Ints
from ssescope.capture.streams import RecordedStream
from ssescope.findings import Findings

_CERTAIN_DESPITE_HOLES = frozenset(
    {"http-error", "error-event", "wrong-content-type", "token-limit-reached", "limit-exceeded"}
    | {"recording-stopped", "client-cancelled"}
)
_SIGNS_OF_A_LOST_START = ("missing-start-event", "tool-field-missing")


def excuse_losses(stream: RecordedStream, chunk_ends: Ints, event_ends: Ints, findings: Findings) -> None:
    if any(hole.oversized for hole in stream.holes):
        findings.add("limit-exceeded", "A line of this stream in the capture is too long.")
    # A recorder that is killed tears its last line, and nothing is missing between the others.
    holes = [
        hole.chunks_before for hole in stream.holes if stream.end or hole.chunks_before < len(chunk_ends)
    ]
    is_bare = not (stream.run or stream.request or stream.response)
    if is_bare and not findings.keys().isdisjoint(_SIGNS_OF_A_LOST_START):
        what, intact_events = "The capture begins after this stream did", 0
    elif holes:
        what = "A line of this stream in the capture is damaged"
        intact_events = int(event_ends.searchsorted(chunk_ends[holes[0] - 1], "right")) if holes[0] else 0
    else:
        return
    doubtful = [
        code
        for code, finding in sorted(findings.items())
        if code not in _CERTAIN_DESPITE_HOLES and not (finding.event and finding.event < intact_events)
    ]
    for code in doubtful:
        del findings[code]
    if doubtful and "limit-exceeded" not in findings:
        findings.add("damaged-line", f"{what}, which may explain {', '.join(doubtful)}.")

"""Whether a stream was delivered as it was generated."""

from ssescope.measure.timeline import Timeline
from ssescope.reading import Reading
from ssescope.results import Buffering, Cause

_AT_ONCE_S = 0.05
_FEW_DELTAS = 5


def judge(reading: Reading, timeline: Timeline | None) -> Buffering:
    if timeline is None:
        return Buffering("inconclusive", None, "The input has no arrival times.")
    times = timeline.content_times
    if len(times) <= _FEW_DELTAS:
        return Buffering("inconclusive", None, f"Only {len(times)} deltas came.")
    span = times[-1] - times[0]
    if span > _AT_ONCE_S:
        return Buffering("streamed", None, f"{len(times)} deltas arrived over {span:.1f} s.")
    cause: Cause = "compression" if reading.body.encoding else "whole-response"
    return Buffering("buffered", cause, f"{len(times)} deltas arrived within {span * 1000:.0f} ms.")

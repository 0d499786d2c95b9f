"""Checks on how long a stream kept its client waiting."""

from typing import Literal

import numpy as np

from ssescope.arrays import Floats
from ssescope.findings import Findings
from ssescope.timeline import Timeline


def check_waits(timeline: Timeline, pings: list[int], tolerance: float, findings: Findings) -> None:
    """Tells a stalled stream, where no bytes come, from a slow one, where only pings do."""
    if timeline.settled - timeline.origin < tolerance:
        return
    silences = timeline.long_gaps(timeline.signs_of_life, tolerance)
    for start, end in silences:
        seen = f"No bytes came {_interval(timeline, start, end)}."
        findings.add("stall", seen, timeline.first_event_after(start))
    if timeline.parts is None:  # a stream of notifications may idle on pings for as long as it likes
        return
    is_ping = np.zeros(len(timeline.event_times), bool)
    is_ping[np.array(pings, np.int64) - 1] = True
    ping_times, comment_times = timeline.event_times[is_ping], timeline.comment_times
    stall_starts = np.array([start for start, _ in silences])
    for start, end in timeline.long_gaps(timeline.until_settled(timeline.event_times[~is_ping]), tolerance):
        # Comments with no blank line between them all have the first one's time, which may be `start`.
        is_kept_alive = _any_within(ping_times, start, end, "right") or _any_within(comment_times, start, end)
        if is_kept_alive and not _any_within(stall_starts, start, end):
            seen = f"Only pings came {_interval(timeline, start, end)}."
            findings.add("ping-only-wait", seen, timeline.first_event_after(start))


def _any_within(times: Floats, start: float, end: float, side: Literal["left", "right"] = "left") -> bool:
    """Whether any of some rising times is before `end`, and from `start` on or to its right."""
    return bool(times.searchsorted(start, side) < times.searchsorted(end))


def _interval(timeline: Timeline, start: float, end: float) -> str:
    return f"for {end - start:.1f} s, from {start - timeline.origin:.1f} s into the call"

"""Checks on how long a stream kept its client waiting."""

import numpy as np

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
    keep_alives = np.sort(np.concatenate([timeline.event_times[is_ping], timeline.comment_times]))
    stall_starts = np.array([start for start, _ in silences])
    for start, end in timeline.long_gaps(timeline.until_settled(timeline.event_times[~is_ping]), tolerance):
        count = keep_alives.searchsorted(end) - keep_alives.searchsorted(start)
        if count and stall_starts.searchsorted(start) == stall_starts.searchsorted(end):
            seen = f"Only pings came {_interval(timeline, start, end)}."
            findings.add("ping-only-wait", seen, timeline.first_event_after(start))


def _interval(timeline: Timeline, start: float, end: float) -> str:
    return f"for {end - start:.1f} s, from {start - timeline.origin:.1f} s into the call"

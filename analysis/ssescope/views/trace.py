"""What a plot needs of one stream, small enough to send between processes and to keep for thousands."""

from typing import get_args

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ssescope.analyzed import Analysis
from ssescope.arrays import Floats
from ssescope.message import PartKind
from ssescope.pipeline import Options
from ssescope.results import Severity

CONTENT_KINDS = tuple(kind for kind in get_args(PartKind) if kind != "other")
NO_KIND = -1


class Trace(Struct):
    """Times are seconds from the request. The arrays have an item for each event that carries content."""

    times: Floats
    kinds: NDArray[np.int8]
    characters: NDArray[np.int32]
    end: float
    stalls: list[tuple[float, float]]
    findings: list[tuple[float, Severity]]


def content_by_event(analysis: Analysis) -> tuple[NDArray[np.int8], NDArray[np.int32]]:
    """For each event, its index in `CONTENT_KINDS` or `NO_KIND`, and how many characters it adds."""
    kinds = np.full(analysis.result.events, NO_KIND, np.int8)
    characters = np.zeros(analysis.result.events, np.int32)
    for part in analysis.message.parts if analysis.result.events else ():
        if part.events and part.kind != "other":
            indexes = np.array(part.events) - 1
            kinds[indexes] = CONTENT_KINDS.index(part.kind)
            np.add.at(characters, indexes, np.fromiter(map(len, part.pieces), np.int32, len(indexes)))
    return kinds, characters


def trace_of(analysis: Analysis, options: Options) -> Trace | None:
    """None if the input has no times."""
    timeline, findings = analysis.timeline, analysis.result.findings
    if timeline is None:
        return None
    kinds, characters = content_by_event(analysis)
    if timeline.parts is None:  # in no dialect, the events are all the content there is
        characters = (timeline.event_ends - analysis.reading.event_offsets).astype(np.int32)
    origin, life, event_times = timeline.origin, timeline.signs_of_life, timeline.event_times
    end = float(max(life[-1], event_times.max(initial=origin))) - origin
    has_stall = any(finding.code == "stall" for finding in findings)
    stalls = timeline.long_gaps(life, options.stall_after_s) if has_stall else []

    def time_of(event: int | None) -> float:
        return float(event_times[event - 1]) - origin if event and event <= len(event_times) else end

    return Trace(
        timeline.content_times - origin,
        kinds[timeline.content],
        characters[timeline.content],
        end,
        [(start - origin, stop - origin) for start, stop in stalls],
        [(time_of(finding.event), finding.severity) for finding in findings],
    )

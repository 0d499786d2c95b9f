"""One stream's events and chunks by column. This runs in workers, so it needs numpy alone."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ssescope.analyzed import Analysis
from ssescope.arrays import Floats
from ssescope.views.trace import content_by_event


class Coded(NamedTuple):
    """A column of few distinct values, as an index into them for each row."""

    codes: NDArray[np.int32]
    values: list[str | None]


# NaN is an unknown number. A column with fixed categories holds their indexes, and -1 for none.
Arrays = dict[str, Any]


def event_arrays(analysis: Analysis) -> Arrays:
    reading, timeline = analysis.reading, analysis.timeline
    kinds, characters = content_by_event(analysis)
    names = [name for events in reading.events() for name in events.names]
    codes = {name: code for code, name in enumerate(dict.fromkeys(names))}
    times = _times(analysis, timeline.event_times if timeline else None, len(names))
    content_gaps = np.full(len(names), np.nan)
    if timeline:
        content_gaps[timeline.content[1:]] = np.diff(timeline.content_times).round(6)
    return times | {
        "event": np.arange(1, len(names) + 1, dtype=np.int32),
        "name": Coded(
            np.fromiter(map(codes.__getitem__, names), np.int32, len(names)),
            [name.decode(errors="replace") if name else None for name in codes],
        ),
        "kind": kinds,
        "characters": characters,
        "gap_s": content_gaps,
        "offset": reading.event_offsets.astype(np.int32),
        "size_bytes": (reading.event_ends - reading.event_offsets).astype(np.int32),
        "chunk": reading.body.chunk_ends.searchsorted(reading.event_ends).astype(np.int32) + 1,
    }


def event_arrays_with_content(analysis: Analysis) -> Arrays:
    data = [event.data for events in analysis.reading.events() for event in events]
    texts = np.full(len(data), None, object)
    for part in analysis.message.parts if data else ():
        for event, piece in zip(part.events, part.pieces, strict=True) if part.kind != "other" else ():
            texts[event - 1] = (texts[event - 1] or "") + piece
    return event_arrays(analysis) | {"text": texts, "data": np.array(data, object)}


def chunk_arrays(analysis: Analysis) -> Arrays:
    chunks, reading, timeline = analysis.stream.chunks, analysis.reading, analysis.timeline
    ends = reading.body.chunk_ends
    times = _times(analysis, timeline.chunk_times if timeline else None, len(chunks))
    decoded_sizes = np.diff(ends, prepend=0)
    return times | {
        "chunk": np.arange(1, len(chunks) + 1, dtype=np.int32),
        "gap_s": np.diff(times["time_s"], prepend=np.nan).round(6),
        "size_bytes": np.diff(np.array(chunks.ends, np.int32), prepend=np.int32(0)),
        "offset": (ends - decoded_sizes).astype(np.int32),
        "decoded_bytes": decoded_sizes.astype(np.int32),
        "events": np.diff(reading.event_ends.searchsorted(ends, "right"), prepend=0).astype(np.int32),
    }


def _times(analysis: Analysis, unix_times: Floats | None, count: int) -> Arrays:
    times = np.full(count, np.nan) if unix_times is None else unix_times
    requested = analysis.timeline.requested if analysis.timeline else None
    return {"arrived_at": times, "time_s": (times - (np.nan if requested is None else requested)).round(6)}

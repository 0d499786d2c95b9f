"""A stream's reads, grouped into what the last hop let go at one moment."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ssescope.arrays import Floats, Ints
from ssescope.reading import Reading
from ssescope.timeline import Timeline

Flags = NDArray[np.bool_]

HELD_S = 0.1  # a reader notices text that comes later than this
TOGETHER_S = 0.005  # a recorder may split one write into reads this far apart
JITTER_S = 0.015  # how far a network moves one packet against the next
CHARACTERS_A_TOKEN = 5  # on the high side, so that an answer's length is never overstated
_SEGMENT_BYTES = 1200  # a full TCP segment is no smaller
_FIRST_WINDOW_BYTES = range(12_000, 15_500)  # ten segments: all that TCP sends before it hears back
_ROUND_TRIP_S = 0.35  # to the other side of the world


class Lumps:
    """From the lump that brings the first content to the one after the last. Arrays have a row a lump."""

    def __init__(self, reading: Reading, timeline: Timeline) -> None:
        self._timeline = timeline
        times = timeline.chunk_times
        lasts = np.append((times[1:] - times[:-1] > TOGETHER_S).nonzero()[0], len(times) - 1)
        ends = timeline.chunk_ends[lasts]
        # A model's server writes whole events, so a lump that ends inside one was cut on the way.
        torn = reading.event_offsets.searchsorted(ends) > timeline.event_ends.searchsorted(ends, "right")
        self.waited_for_tcp = False
        if torn.any() and not reading.body.encoding:
            own = self._not_cut_by_tcp(ends, torn, times[lasts[:-1] + 1] - times[lasts[:-1]])
            lasts, ends, torn = lasts[own], ends[own], torn[own]
        finished = times[lasts]
        first, last = finished.searchsorted(timeline.content_times[[0, -1]])
        kept = slice(first, last + 2)
        self.ends: Ints = ends[kept]  # in the decoded body
        self.sizes: Ints = _steps(ends)[kept]
        self.torn: Flags = torn[kept]
        self.deltas: Ints = _steps(timeline.event_ends[timeline.content].searchsorted(self.ends, "right"))
        self.times: Floats = times[np.append(0, lasts[:-1] + 1)[kept]]
        self.durations: Floats = finished[kept] - self.times
        silent_since = np.append(timeline.origin, finished[:-1])[kept]
        self.waits: Floats = self.times - silent_since  # before each; none where the recorder made the lump
        if timeline.lags:
            lags = timeline.lag_before(self.times) - timeline.lag_before(silent_since)
            self.waits = np.where(lags > HELD_S, 0, self.waits - lags)

    def __len__(self) -> int:
        return len(self.ends)

    def _not_cut_by_tcp(self, ends: Ints, torn: Flags, gaps: Floats) -> Flags:
        """A large write crosses a network in segments, and in windows that are a round trip apart."""
        own, sizes = np.ones(len(ends), bool), _steps(ends)
        may_be_cut = torn[:-1] & (gaps < _ROUND_TRIP_S) & (sizes[:-1] >= _SEGMENT_BYTES)
        start, in_slow_start = 0, False
        for index in may_be_cut.nonzero()[0].tolist():
            if not index or own[index - 1]:
                start, in_slow_start = int(ends[index] - sizes[index]), False
            is_jitter = gaps[index] < JITTER_S
            in_slow_start |= not is_jitter and int(ends[index]) - start in _FIRST_WINDOW_BYTES
            own[index] = not (is_jitter or in_slow_start)
            self.waited_for_tcp |= in_slow_start
        return own

    @cached_property
    def prose(self) -> tuple[Floats, Floats]:
        """The deltas and the tokens of text and reasoning in each."""
        parts = self._timeline.prose
        events = np.array([event - 1 for part in parts for event in part.events], np.int64)
        lumps = self.ends.searchsorted(self._timeline.event_ends[events])
        characters = np.bincount(lumps, [len(piece) for part in parts for piece in part.pieces], len(self))
        deltas = np.bincount(lumps, minlength=len(self)).astype(np.float64)
        return deltas, np.maximum(deltas, characters / CHARACTERS_A_TOKEN)


def _steps(totals: Ints) -> Ints:
    """`np.diff(totals, prepend=0)`, without its overhead on short arrays."""
    steps = totals.copy()
    steps[1:] -= totals[:-1]
    return steps

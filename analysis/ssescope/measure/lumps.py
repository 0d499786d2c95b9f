"""A stream's reads, grouped into what was let go at one moment."""

from functools import cached_property

import numpy as np

from ssescope.arrays import Floats, Ints
from ssescope.measure.timeline import Timeline
from ssescope.reading import Reading

TOGETHER_S = 0.005  # a network or a recorder may split one write into reads this far apart
CHARACTERS_A_TOKEN = 5  # on the high side, so that an answer's length is never overstated


class Lumps:
    """From the lump that brings the first content to the one after the last. Each array has one row a lump."""

    def __init__(self, reading: Reading, timeline: Timeline) -> None:
        self._timeline = timeline
        times = timeline.chunk_times
        lasts = np.append((times[1:] - times[:-1] > TOGETHER_S).nonzero()[0], len(times) - 1)
        firsts = np.append(0, lasts[:-1] + 1)
        first, last = times[lasts].searchsorted(timeline.content_times[[0, -1]])
        kept = slice(first, last + 2)
        ends = timeline.chunk_ends[lasts]
        self.ends: Ints = ends[kept]  # in the decoded body
        self.sizes: Ints = _steps(ends)[kept]
        self.times: Floats = times[firsts][kept]
        self.durations: Floats = times[lasts][kept] - self.times
        # The silence before each, less the time that the recorder itself was blocked.
        silent_since = np.append(timeline.origin, times[lasts[:-1]])[kept]
        self.waits: Floats = self.times - silent_since
        if timeline.lags:
            self.waits -= timeline.lag_before(self.times) - timeline.lag_before(silent_since)
        self.deltas: Ints = _steps(timeline.event_ends[timeline.content].searchsorted(self.ends, "right"))
        # Whether each ends inside an event. A model's server writes whole events.
        begun = reading.event_offsets.searchsorted(self.ends)
        self.torn = begun > timeline.event_ends.searchsorted(self.ends, "right")

    def __len__(self) -> int:
        return len(self.ends)

    @cached_property
    def prose(self) -> tuple[Floats, Floats]:
        """The deltas and the tokens of text and reasoning in each. Servers hold tool input by design."""
        timeline = self._timeline
        events = np.array([event - 1 for part in timeline.prose for event in part.events], np.int64)
        lumps = self.ends.searchsorted(timeline.event_ends[events])
        characters = np.bincount(lumps, [len(p) for part in timeline.prose for p in part.pieces], len(self))
        deltas = np.bincount(lumps, minlength=len(self)).astype(np.float64)
        return deltas, np.maximum(deltas, characters / CHARACTERS_A_TOKEN)


def _steps(totals: Ints) -> Ints:
    steps = totals.copy()
    steps[1:] -= totals[:-1]
    return steps

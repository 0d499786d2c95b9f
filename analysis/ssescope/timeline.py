"""When each chunk, event and piece of content of one stream arrived, in Unix seconds."""

import numpy as np
from numpy.typing import NDArray

from ssescope.arrays import Floats, Ints
from ssescope.dialects import PlainSse
from ssescope.message import Part
from ssescope.reading import Reading

_PROSE = ("text", "reasoning", "refusal")
_CATCH_UP_S = 0.025  # after a lag, the recorder reads what has piled up on every connection


class Timeline:
    """For a stream whose chunks have times. An event's time is that of the chunk that completed it."""

    def __init__(self, reading: Reading, chunk_times: Floats) -> None:
        stream, reader = reading.stream, reading.reader
        self.requested = stream.request.t if stream.request else None
        self.answered = stream.response.t if stream.response else None
        self.origin = stream.started or 0.0
        self.lags = stream.lags
        self.chunk_times = chunk_times
        self.chunk_ends = reading.body.chunk_ends  # in the decoded body, as `event_ends` are
        self.event_ends = reading.event_ends
        self.event_times = self.times_at(self.event_ends)
        self._comment_offsets = reading.comment_offsets
        # None for a stream in no dialect, where every event counts as content.
        self.parts = None if isinstance(reader, PlainSse) else reader.message.parts
        self.content = _content_events(self.parts, reader.events)
        self.content_times: Floats = self.event_times[self.content]
        # Waiting after the terminal state, or for a recording that has stopped, is nobody's fault.
        if reader.terminal and reader.events:
            self.settled = self.event_times.item(reader.terminal - 1)
        elif stream.end and stream.end.t is not None:
            self.settled = stream.end.t
        else:
            self.settled = chunk_times.item(-1) if len(chunk_times) else self.answered or self.origin
        self.signs_of_life = self.until_settled(chunk_times, self.answered)

    def times_at(self, ends: Ints) -> Floats:
        """The time of the chunk that completed the decoded bytes before each offset."""
        return self.chunk_times[self.chunk_ends.searchsorted(ends)]

    @property
    def prose(self) -> list[Part]:
        """The parts that a server sends as it generates them: not tool input, which it may hold back."""
        return [part for part in self.parts or () if part.kind in _PROSE and part.pieces]

    @property
    def comment_times(self) -> Floats:
        return self.times_at(np.array(self._comment_offsets, np.int64) + 1)

    def until_settled(self, times: Floats, first: float | None = None) -> Floats:
        """The stream's start, `first` and `times`, up to its terminal state or its end."""
        all_times = np.empty(len(times) + 3)
        all_times[0], all_times[1], all_times[2:-1] = self.origin, first or self.origin, times
        all_times[-1] = self.settled
        return np.minimum(all_times, self.settled, out=all_times)

    def lag_within(self, start: float, end: float) -> float:
        """For how much of an interval the recorder itself was blocked."""
        return sum(max(min(lag.t, end) - max(lag.t - lag.seconds, start), 0) for lag in self.lags)

    def lag_before(self, times: Floats) -> Floats:
        """For how long in all the recorder had been blocked by each time."""
        ends, seconds = np.array(sorted((lag.t, lag.seconds) for lag in self.lags)).T
        edges = np.maximum.accumulate(np.column_stack([ends - seconds, ends]).ravel())
        blocked = np.diff(edges, prepend=edges[0]) * (np.arange(len(edges)) % 2)
        return np.asarray(np.interp(times, edges, blocked.cumsum()))

    def in_lag(self, times: Floats) -> NDArray[np.bool_]:
        """Which of some rising times were stamped late, because the recorder was catching up."""
        late = np.zeros(len(times), bool)
        for lag in self.lags:
            start, stop = times.searchsorted([lag.t - lag.seconds, lag.t + _CATCH_UP_S])
            late[start:stop] = True
        return late

    def long_gaps(self, times: Floats, seconds: float) -> list[tuple[float, float]]:
        """The intervals between neighbours that last `seconds` or more, the recorder's own lags aside."""
        gaps = [
            (float(times[i]), float(times[i + 1])) for i in (np.diff(times) >= seconds - 1e-6).nonzero()[0]
        ]
        return [
            (start, end) for start, end in gaps if end - start - self.lag_within(start, end) >= seconds - 1e-6
        ]

    def first_event_after(self, time: float) -> int | None:
        index = int(self.event_times.searchsorted(time, "right"))
        return index + 1 if index < len(self.event_times) else None


def _content_events(parts: list[Part] | None, events: int) -> Ints:
    """The indexes, from 0, of the events that carry text, reasoning or tool input."""
    if parts is None or not events:
        return np.arange(events)
    carries_content = bytearray(events + 1)
    for part in parts:
        if part.kind != "other":
            for number in part.events:
                carries_content[number] = True
    return np.frombuffer(carries_content, bool, offset=1).nonzero()[0]

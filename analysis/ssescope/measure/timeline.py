"""When each chunk, event and piece of content of one stream arrived, in Unix seconds."""

import itertools
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ssescope.arrays import NO_FLOATS, Floats, Ints
from ssescope.body import Body
from ssescope.capture.streams import RecordedStream
from ssescope.message import Part

_PROSE = ("text", "reasoning", "refusal")
_CATCH_UP_S = 0.025  # after a lag, the recorder reads what has piled up on every connection


class Timeline:
    """For a stream whose chunks have times. An event's time is that of the chunk that completed it."""

    def __init__(
        self,
        stream: RecordedStream,
        body: Body,
        chunk_times: Floats,
        event_ends: Ints,
        comment_ends: list[int],
        parts: list[Part] | None,
        terminal: int | None,
    ) -> None:
        """`parts` is None for a stream in no dialect, where every event counts as content."""
        self.requested = stream.request.t if stream.request else None
        self.answered = stream.response.t if stream.response else None
        self.ended = stream.end.t if stream.end else None
        self.origin = stream.started or 0.0
        self.lags = stream.lags
        self.chunk_times = chunk_times
        self.chunk_ends = body.chunk_ends  # in the decoded body, as `event_ends` are
        self.event_ends = event_ends
        self.event_times = self.times_at(event_ends)
        self.parts = parts
        self._comment_ends = comment_ends
        # Waiting after the terminal state, or for a recording that has stopped, is nobody's fault.
        has_terminal = terminal is not None and 0 < terminal <= len(event_ends)
        self.settled = float(self.event_times[(terminal or 0) - 1]) if has_terminal else self.ended
        self.content = (
            np.arange(len(event_ends)) if parts is None else _content_events(parts, len(event_ends))
        )
        self.content_times: Floats = self.event_times[self.content]

    def times_at(self, ends: Ints) -> Floats:
        """The time of the chunk that completed the decoded bytes before each offset."""
        return self.chunk_times[self.chunk_ends.searchsorted(ends)]

    @cached_property
    def prose(self) -> list[Part]:
        """The parts that a server sends as it generates them: not tool input, which it may hold back."""
        return [part for part in self.parts or () if part.kind in _PROSE and part.pieces]

    @cached_property
    def comment_times(self) -> Floats:
        return self.times_at(np.array(self._comment_ends, np.int64))

    @cached_property
    def signs_of_life(self) -> Floats:
        """The request, the headers and each chunk, up to the terminal state or the end."""
        headers = NO_FLOATS if self.answered is None else [self.answered]
        return self.until_settled(np.concatenate([headers, self.chunk_times]))

    @property
    def span(self) -> float:
        return float(self.signs_of_life[-1] - self.signs_of_life[0])

    def until_settled(self, times: Floats) -> Floats:
        """`times`, opened by the stream's start and closed by its terminal state or its end."""
        if self.settled is None:
            return np.concatenate([[self.origin], times, self.chunk_times[-1:]])
        return np.concatenate([[self.origin], times[: times.searchsorted(self.settled)], [self.settled]])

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


def _content_events(parts: list[Part], events: int) -> Ints:
    """The indexes, from 0, of the events that carry text, reasoning or tool input."""
    carries_content = np.zeros(events + 1, bool)
    if events:
        numbers = itertools.chain.from_iterable([part.events for part in parts if part.kind != "other"])
        carries_content[np.fromiter(numbers, np.int64)] = True
    return carries_content[1:].nonzero()[0]

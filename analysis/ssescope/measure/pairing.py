"""Finds the streams that two captures both hold. Stream ids are no help: each recorder makes its own.

The id of a message or a tool call proves that two streams are one. A request hash or equal content does
not, because a prompt can be sent twice and a model can repeat itself, so there the timing has to agree too.
"""

import statistics
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

from ssescope.measure.digest import shared_ends
from ssescope.measure.holds import SLACK_S, measure_holds
from ssescope.measure.pair import Side

_DISTINCTIVE_ID = 16  # characters; some servers number their messages, or draw three digits
_DISTINCTIVE_CONTENT = 40  # characters
_OPENING = 12  # characters
_TRANSIT_S = 0.5  # the most that a network and a relay add to a call, and that two set clocks differ by
_NEIGHBOURS = 3  # on each side of the likeliest candidate

Key = Callable[[Side], Hashable]
Match = tuple[int, int]


def find_pairs(first: Sequence[Side], second: Sequence[Side]) -> list[Match]:
    """Indexes into the two, in the second's order. Either may be the side nearer the model."""
    pairing = _Pairing(first, second)
    for read_id in (_message_id, _call_id):
        pairing.by_id(read_id)
    for key in (_content, _request, _opening):
        pairing.by_timing(key)
    for key in (_id_and_content, _request, _content, _opening):
        pairing.by_clock(key)
    return sorted(pairing.matches, key=lambda match: match[1])


def is_reversed(pairs: Sequence[tuple[Side, Side]]) -> bool:
    """Whether the second of each pair is the one nearer the model: its calls take less time."""
    votes = 0
    for a, b in pairs:
        holds = measure_holds(a.digest, b.digest)
        if holds and all(side.result.timing and side.result.timing.duration_s for side in (a, b)):
            delay = float(holds.delays.mean())
            votes += (delay < -SLACK_S) - (delay > SLACK_S)
    return votes > 0


class _Pairing:
    def __init__(self, first: Sequence[Side], second: Sequence[Side]) -> None:
        self.matches: list[Match] = []
        self._first = dict(sorted(enumerate(first), key=lambda entry: _start(entry[1])))  # still unpaired
        self._second = dict(sorted(enumerate(second), key=lambda entry: _start(entry[1])))
        self._clock_offsets: list[float] = []

    def by_id(self, read_id: Callable[[Side], str | None]) -> None:
        for firsts, seconds in self._groups(read_id):
            a, b = self._first[firsts[0]], self._second[seconds[0]]
            is_distinctive = len(read_id(a) or "") >= _DISTINCTIVE_ID
            if len(firsts) == len(seconds) == 1 and (is_distinctive or _are_alike(a, b)):
                self._take(firsts[0], seconds[0])

    def by_timing(self, key: Key) -> None:
        """Among streams that share a key, the nth with the nth, if their timing says that they are one."""
        offset = self._clock_offset()
        candidates = [
            (i, j)
            for firsts, seconds in self._groups(key)
            if len(firsts) == len(seconds)
            for i, j in zip(firsts, seconds, strict=True)
            if _are_alike(self._first[i], self._second[j])
        ]
        agreeing = [(i, j) for i, j in candidates if _look_like_one(self._first[i], self._second[j], offset)]
        if 2 * len(agreeing) > len(candidates):  # some separate calls agree by chance, but not most
            for match in agreeing:
                self._take(*match)

    def by_clock(self, key: Key) -> None:
        """Retries, repeats and short answers: the one that was under way at the same moment."""
        offset = self._clock_offset()
        for firsts, seconds in self._groups(key):
            starts = [_start(self._first[i]) + (offset or 0) for i in firsts]
            near = []
            for j in seconds:
                start = _start(self._second[j])
                at = bisect(starts, start)
                for k in range(max(at - _NEIGHBOURS, 0), min(at + _NEIGHBOURS, len(firsts))):
                    a, b = self._first[firsts[k]], self._second[j]
                    if _coincide(a, b, offset):
                        near.append(
                            (a.result.outcome != b.result.outcome, abs(starts[k] - start), firsts[k], j)
                        )
            for _, _, i, j in sorted(near):
                if i in self._first and j in self._second:
                    self._take(i, j)

    def _groups(self, key: Key) -> Iterator[tuple[list[int], list[int]]]:
        groups: defaultdict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for place, unpaired in enumerate((self._first, self._second)):
            for index, side in unpaired.items():
                if value := key(side):
                    groups[value][place].append(index)
        return (group for group in groups.values() if all(group))

    def _take(self, i: int, j: int) -> None:
        a, b = self._first.pop(i), self._second.pop(j)
        self.matches.append((i, j))
        if _are_timed(a, b):
            self._clock_offsets.append(_start(b) - _start(a))

    def _clock_offset(self) -> float | None:
        return statistics.median(self._clock_offsets) if self._clock_offsets else None


def _start(side: Side) -> float:
    return side.digest.started or 0.0


def _are_timed(a: Side, b: Side) -> bool:
    return a.digest.started is not None and b.digest.started is not None


def _text(side: Side) -> str:
    return "".join(channel.text for _, channel in sorted(side.digest.channels.items()))


def _message_id(side: Side) -> str | None:
    return side.result.message_id


def _call_id(side: Side) -> str | None:
    """A relay that translates gives the message a new id, but must keep those of the tool calls."""
    return next((channel.call.id for channel in side.digest.channels.values() if channel.call), None)


def _content(side: Side) -> Hashable:
    return hash(repr(sorted(side.digest.content.items()))) if side.digest.channels else None


def _request(side: Side) -> Hashable:
    return side.result.request_sha256


def _opening(side: Side) -> Hashable:
    return _text(side)[:_OPENING]


def _id_and_content(side: Side) -> Hashable:
    return side.result.message_id and (side.result.message_id, _content(side))


def _are_alike(a: Side, b: Side, least: int = _DISTINCTIVE_CONTENT) -> bool:
    """Equal content, or so nearly equal that a relay's damage explains the rest."""
    if a.digest.content == b.digest.content:
        return bool(a.digest.channels)
    first, second = _text(a), _text(b)
    shorter = min(len(first), len(second))
    return shorter > 0 and sum(shared_ends(first, second)) >= min(shorter, max(shorter / 2, least))


def _look_like_one(a: Side, b: Side, clock_offset: float | None) -> bool:
    """For streams with alike content, on clocks that may differ."""
    ids = a.result.message_id, b.result.message_id
    if not _are_timed(a, b):
        from_one_generator = ids[0] and ids[1] and len(ids[0]) == len(ids[1]) and ids[0][:4] == ids[1][:4]
        return ids[0] == ids[1] or not from_one_generator
    if clock_offset is not None or _overlap(a, b, 0):
        return _coincide(a, b, clock_offset)
    if min(len(_text(a)), len(_text(b))) < _DISTINCTIVE_CONTENT and not (ids[0] and ids[0] == ids[1]):
        return False
    return _follows(a, b) or _follows(b, a)


def _coincide(a: Side, b: Side, clock_offset: float | None) -> bool:
    if not _are_timed(a, b) or not _overlap(a, b, clock_offset or 0):
        return False
    if not (a.digest.channels and b.digest.channels):  # a failure or an empty answer
        return clock_offset is not None or (a.result.status, _text(a)) == (b.result.status, _text(b))
    if clock_offset is None:
        return _are_alike(a, b) and (_follows(a, b) or _follows(b, a))
    # Other pairs have shown that these are two sides of one relay.
    return bool(_request(a) and _request(a) == _request(b)) or _are_alike(a, b, least=_OPENING)


def _overlap(a: Side, b: Side, clock_offset: float) -> bool:
    """Whether each began before the other had ended, with room for a short call's transit."""
    apart = _start(b) - _start(a) - clock_offset
    earlier = a if apart > 0 else b
    return abs(apart) < max((earlier.digest.last_chunk_s or 0) - SLACK_S, _TRANSIT_S / 2)


def _follows(origin: Side, client: Side) -> bool:
    """Whether `client` could be `origin` after a relay: never ahead, and in step or let go as it ended."""
    holds = measure_holds(origin.digest, client.digest)
    if holds is None or holds.delays.min() < -SLACK_S:
        return False
    if holds.mirrored(SLACK_S, share=75):
        return True
    alone = client.result.buffering
    if not origin.result.streaming or (alone and alone.cause == "fake-streaming"):
        return holds.replayed and holds.transit < _TRANSIT_S
    has_own_pace = alone is not None and alone.verdict == "streamed"
    return not has_own_pace and -SLACK_S < (holds.end_delay or 0) < _TRANSIT_S / 2

"""A stream's chunks, by column."""

import math
from array import array
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ssescope import limits

MOST_BYTES = limits.BODY_BYTES + 1  # from here on chunks are counted and not kept


class TimedBytes(NamedTuple):
    t: float | None
    data: bytes


class Chunks:
    """An object for each would take three times the memory, and a tenth more time in cache misses."""

    __slots__ = ("body", "ends", "is_text", "times")

    def __init__(self, chunks: Iterable[tuple[float | None, bytes]] = ()) -> None:
        self.body = bytearray()  # as it arrived, `Content-Encoding` still applied
        self.ends = array("Q")
        self.times = array("d")  # NaN where unknown
        self.is_text = True  # every chunk was stored as text, so the body is known to be UTF-8
        for t, data in chunks:
            self.add(t, data)

    def add(self, t: float | None, data: bytes) -> None:
        if len(self.body) < MOST_BYTES:
            self.body += data
        self.ends.append(len(self.body))
        self.times.append(math.nan if t is None else t)
        self.is_text = False

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, index: int) -> TimedBytes:
        index = range(len(self))[index]
        t, start = self.times[index], self.ends[index - 1] if index else 0
        return TimedBytes(None if math.isnan(t) else t, bytes(self.body[start : self.ends[index]]))

    def __iter__(self) -> Iterator[TimedBytes]:
        return map(self.__getitem__, range(len(self)))

    def extend(self, later: "Chunks") -> None:
        size = len(self.body)
        if size < MOST_BYTES:
            self.body += later.body
        self.ends.extend([size + end for end in later.ends] if size < len(self.body) else [size] * len(later))
        self.times += later.times
        self.is_text &= later.is_text

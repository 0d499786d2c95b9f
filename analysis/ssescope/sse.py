"""The reference parser for event streams (WHATWG HTML, section 9.2). Bytes in, events out, no I/O.

The events never depend on where the input was cut. What the standard says to ignore is reported
too, because that is where bare errors and a proxy's damage show.
"""

import codecs
import re
from collections.abc import Iterator

import numpy as np
from msgspec import Struct, field

from ssescope import limits
from ssescope.arrays import NO_INTS, Ints

_LF, _CR = b"\n\r"
# Nearly every block is one data line, named or not. The last group takes any other, for `_read_lines`.
_BLOCK = re.compile(rb"\n*+(?:(?:event: ?+(.*+)\n|)data: ?+(.*+)\n\n|((?s:.+?))\n\n)")
# A line end and the first byte of another. Any LF after the second is a blank line that does nothing.
_BLANK_LINES = (b"\n\n", b"\n\r", b"\r\r")
_BLANK_LINE = re.compile(b"|".join(_BLANK_LINES))


class Event(Struct, frozen=True):
    """A dispatched event. `offset` is its first byte, and `end` is past the byte that completed it."""

    name: str | None  # None where a browser would say "message"
    data: str
    id: str
    offset: int
    end: int


class Stray(Struct, frozen=True):
    """The lines of one block that are neither a known field nor a comment."""

    offset: int
    text: bytes


class Events(Struct):
    """A run of events by column, which is how the analyzer reads them. Iterate it for `Event`s."""

    names: list[bytes | None] = []
    data: list[bytes] = []
    ids: list[bytes] = []
    offsets: Ints = field(default_factory=lambda: NO_INTS)
    ends: Ints = field(default_factory=lambda: NO_INTS)
    comment_offsets: list[int] = []  # of each block that holds a comment, or a name and no data
    strays: list[Stray] = []
    oversized: list[int] = []  # offsets of the blocks skipped for their size
    framed: bool = False  # any field or comment at all
    last_id: bytes = b""
    retry_ms: int | None = None

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self) -> Iterator[Event]:
        columns = self.names, self.data, self.ids, self.offsets.tolist(), self.ends.tolist()
        for name, data, last_id, offset, end in zip(*columns, strict=True):
            yield Event(_text(name) if name else None, _text(data), _text(last_id), offset, end)


class Parser:
    """Takes a body in pieces of any size, holding back only the unfinished last event."""

    def __init__(self, max_event_bytes: int = limits.EVENT_BYTES) -> None:
        self._max_event_bytes = max_event_bytes
        self._tail = bytearray()
        self._offset = 0  # of the tail's first byte
        self._last_id = b""
        self.skipping = False  # inside an event that is past the size limit

    def feed(self, data: bytes | bytearray | memoryview) -> Events:
        """The events that `data` completes."""
        tail = self._tail
        unsearched = max(len(tail) - 1, 0)
        tail += data
        if self.skipping:
            blank_line = _BLANK_LINE.search(tail)
            self.skipping = blank_line is None
            self._discard(blank_line.end() if blank_line else len(tail) - 1)
            unsearched = 0
        patterns = _BLANK_LINES if tail.find(_CR, unsearched) >= 0 else _BLANK_LINES[:1]
        last_blank_line = max([tail.rfind(pattern, unsearched) for pattern in patterns])
        events = self._take(last_blank_line + 2) if last_blank_line >= 0 else Events()
        if len(tail) > self._max_event_bytes:
            events.oversized.append(self._offset + (tail[0] in (_LF, _CR)))
            self.skipping = True
            self._discard(len(tail) - 1)
        return events

    @property
    def pending(self) -> int:
        """How many bytes are held back."""
        return len(self._tail)

    def unfinished(self) -> Events:
        """What a blank line would dispatch now. At the body's end, the standard discards this."""
        if self.skipping or not self._tail:
            return Events()
        events = _parse(bytes(self._tail) + b"\r\r", self._offset, self._last_id, self._max_event_bytes)
        events.ends = np.minimum(events.ends, self._offset + len(self._tail))
        return events

    def _take(self, size: int) -> Events:
        run = bytes(memoryview(self._tail)[:size])
        events = _parse(run, self._offset, self._last_id, self._max_event_bytes)
        self._last_id = events.last_id
        self._discard(size)
        return events

    def _discard(self, size: int) -> None:
        del self._tail[:size]
        self._offset += size


def parse(body: bytes) -> list[Event]:
    """The events that a conforming client dispatches for a whole body."""
    return list(Parser().feed(body))


def _parse(run: bytes, offset: int, last_id: bytes, max_event_bytes: int) -> Events:
    """Parse, in bulk, a run of whole blocks that starts at `offset` of the body."""
    if offset == 0 and run.startswith(codecs.BOM_UTF8):
        run, offset = run.removeprefix(codecs.BOM_UTF8), len(codecs.BOM_UTF8)
    lines = run.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if _CR in run else run
    starts, ends = _block_bounds(lines)
    if not len(starts):
        return Events(last_id=last_id)
    groups = _BLOCK.split(lines[: ends[-1]])
    if len(lines) < len(run):
        starts, ends = _before_crlf_was_shortened(run, starts, ends)
    if offset:
        starts, ends = starts + offset, ends + offset
    events = Events(groups[1::4], groups[2::4], [], starts, ends, last_id=last_id)
    other_blocks = groups[3::4]
    if any(other_blocks) or len(run) > max_event_bytes:
        return _complete(events, other_blocks, max_event_bytes)
    events.ids, events.framed = [last_id] * len(starts), True
    return events


def _block_bounds(lines: bytes) -> tuple[Ints, Ints]:
    """Where each block's first line starts, and where the blank line that closes it ends."""
    is_line_end = np.frombuffer(b"\n\n" + lines, np.uint8) == _LF
    past_blanks = (is_line_end[1:] & is_line_end[:-1]).nonzero()[0]
    starts, ends = past_blanks[:-1], past_blanks[1:]
    is_block = ends - starts > 1
    return starts[is_block], ends[is_block]


def _before_crlf_was_shortened(run: bytes, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    raw = np.frombuffer(run, np.uint8)
    pairs = ((raw[:-1] == _CR) & (raw[1:] == _LF)).nonzero()[0]
    shortened = pairs - np.arange(len(pairs))
    return starts + shortened.searchsorted(starts), ends + shortened.searchsorted(ends - 1)


def _complete(blocks: Events, other_blocks: list[bytes | None], max_event_bytes: int) -> Events:
    """Read the blocks that the pattern left whole, and keep those that dispatch an event."""
    events = Events(last_id=blocks.last_id)
    dispatched = []
    columns = blocks.names, blocks.data, other_blocks, blocks.offsets.tolist(), blocks.ends.tolist()
    data: bytes | None
    for index, (name, data, block, offset, end) in enumerate(zip(*columns, strict=True)):
        if end - offset > max_event_bytes:
            events.oversized.append(offset)
            continue
        if block:
            name, data = _read_lines(block, offset, events)
        if data is not None:
            dispatched.append(index)
            events.names.append(name)
            events.data.append(data)
            events.ids.append(events.last_id)
            events.framed = True
    events.offsets, events.ends = blocks.offsets[dispatched], blocks.ends[dispatched]
    return events


def _read_lines(block: bytes, offset: int, events: Events) -> tuple[bytes | None, bytes | None]:
    """A block's name and data. Its other lines are noted in `events`."""
    name, data, strays, commented = None, [], [], False
    lines = block.split(b"\n")
    for line in lines:
        key, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if key == b"data":
            data.append(value)
        elif key == b"event":
            name = value
        elif key == b"":
            commented = True
        elif key == b"id":
            events.last_id = events.last_id if 0 in value else value
        elif key == b"retry":
            events.retry_ms = int(value) if value.isdigit() and len(value) < 20 else events.retry_ms
        else:
            strays.append(line)
    events.framed |= len(strays) < len(lines)
    if commented or (name and not data):
        events.comment_offsets.append(offset)
    if strays:
        events.strays.append(Stray(offset, b"\n".join(strays)))
    return name, b"\n".join(data) if data else None


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")

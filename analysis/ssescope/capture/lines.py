"""A capture's lines, decoded in bulk. A line that cannot be read costs only itself."""

import codecs
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from gzip import BadGzipFile
from io import BufferedIOBase
from typing import get_args

import msgspec
import numpy as np

from ssescope import limits
from ssescope.capture.records import Chunk, Hole, Record
from ssescope.findings import FileFindings
from ssescope.lenient import DECODE_ERRORS, json_values, salvage

BROKEN_GZIP = (EOFError, BadGzipFile, zlib.error)
BLOCK_BYTES = 1 << 17
_decoder = msgspec.json.Decoder(Record)
_RECORD_TYPES = {record_type.__name__.lower(): record_type for record_type in get_args(Record)}
_STREAM_ID = re.compile(rb'"stream":\s*"([^"\\]{1,200})"')
_HOLDS_NO_BODY = re.compile(rb'"type":\s*"(request|response|end)"')
_HEADER_START = re.compile(rb'\{"type":\s*"header"')
_PADDING = b" \t\r\0" + codecs.BOM_UTF8


class LineReader:
    """Takes a capture in pieces of any size, holding back only the unfinished last line."""

    def __init__(self, findings: FileFindings) -> None:
        self.findings = findings
        self.lines = 0  # read so far
        self._tail = bytearray()

    def read(self, file: BufferedIOBase, size: int = sys.maxsize) -> Iterator[Sequence[Record | Hole]]:
        """The rest of a file, or its next `size` bytes."""
        try:
            while size > 0 and (block := file.read1(min(size, BLOCK_BYTES))):
                size -= len(block)
                yield self.feed(block)
        except BROKEN_GZIP as error:
            self.findings.add_broken_gzip(error, self.lines + 1)
        else:
            if self._tail:
                yield self.feed(b"\n")

    def feed(self, block: bytes) -> Sequence[Record | Hole]:
        """The records of the lines that `block` completes."""
        first_end, last_end = block.find(b"\n") + 1, block.rfind(b"\n") + 1
        if not last_end:
            self._tail += block[: limits.LINE_BYTES + 1 - len(self._tail)]
            return []
        tail, self._tail = self._tail, bytearray(block[last_end:])
        if len(tail) + first_end - 1 > limits.LINE_BYTES:
            return [*self._oversized(bytes(tail[:BLOCK_BYTES])), *self._decode(block[first_end:last_end])]
        return self._decode(b"".join([tail, memoryview(block)[:last_end]]))

    def _decode(self, block: bytes) -> Sequence[Record | Hole]:
        records: Sequence[Record | Hole]
        try:
            records = _decoder.decode_lines(block)
        except DECODE_ERRORS:
            lines = enumerate(block.split(b"\n"), self.lines + 1)
            records = [record for number, line in lines for record in self._decode_line(line, number)]
        self.lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        return records

    def _decode_line(self, line: bytes, number: int) -> Sequence[Record | Hole]:
        try:
            return _decoder.decode_lines(line)
        except DECODE_ERRORS:
            line = line.strip(_PADDING)
        # `cat` joins a file's first line to the torn or unterminated last line of the one before.
        if joined := _HEADER_START.search(line, 1):
            return self._salvage(line[: joined.start()], number) + self._salvage(
                line[joined.start() :], number
            )
        return self._salvage(line, number)

    def _salvage(self, line: bytes, number: int) -> list[Record | Hole]:
        line = line.strip(_PADDING)
        match json_values(line):
            case [] if not line:
                return []
            case [{"type": str(kind)}] if kind not in _RECORD_TYPES:
                return []
            case [{"type": "chunk"}]:  # part of a chunk would pass for the server's own bytes
                try:
                    return [msgspec.json.decode(line, type=Chunk)]
                except DECODE_ERRORS as error:
                    seen = f"The chunk is not valid ({error})."
            case [{"type": str(kind)} as fields]:
                if record := salvage(fields, _RECORD_TYPES[kind]):
                    return [record]
                seen = f"The {kind} record lacks a field that it needs."
            case []:
                seen = "The line is torn or is not JSON."
            case _:
                seen = "The line is not a capture record."
        self.findings.add("damaged-line", seen, number)
        return _holes(line, oversized=False)

    def _oversized(self, line: bytes) -> list[Record | Hole]:
        self.lines += 1
        seen = f"The line is longer than {limits.LINE_BYTES // limits.MIB} MiB."
        self.findings.add("limit-exceeded", seen, self.lines)
        return _holes(line, oversized=True)


def _holes(line: bytes, oversized: bool) -> list[Record | Hole]:
    named = _STREAM_ID.search(line) if oversized or not _HOLDS_NO_BODY.search(line) else None
    return [Hole(named[1].decode(errors="replace"), oversized)] if named else []

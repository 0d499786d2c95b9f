"""A stream's chunks joined and decompressed, remembering when each byte became readable."""

import math
import zlib
from collections.abc import Callable
from typing import Protocol

import brotli
import numpy as np
import zstandard
from msgspec import Struct

from ssescope import limits
from ssescope.arrays import Floats, Ints
from ssescope.capture.chunks import Chunks

GZIP_MAGIC = b"\x1f\x8b"
_CORRUPT = (zlib.error, brotli.error, zstandard.ZstdError)
_MOST_CODINGS = 5  # as in curl


class Body(Struct):
    data: bytearray
    chunk_ends: Ints  # for each chunk, how much of `data` could be read once it had arrived
    chunk_times: Floats | None
    encoding: str | None = None
    corrupt: str | None = None  # why decoding stopped
    unfinished: bool = False  # the compressed data lacks its end
    oversized: str | None = None  # which limit ended the reading


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, /) -> bytes: ...


class _Brotli:
    unused_data = b""

    def __init__(self) -> None:
        self._decompressor = brotli.Decompressor()
        self.decompress: Callable[[bytes], bytes] = self._decompressor.process

    @property
    def eof(self) -> bool:
        return bool(self._decompressor.is_finished())


def _gzip(_head: bytes) -> _Decompressor:
    return zlib.decompressobj(16 + zlib.MAX_WBITS)


def _deflate(head: bytes) -> _Decompressor:
    """Clients take it with or without the zlib wrapper."""
    return zlib.decompressobj(zlib.MAX_WBITS if head[0] & 0x0F == zlib.DEFLATED else -zlib.MAX_WBITS)


# Not every library can limit its output, so each is fed slices that cannot swell past about 100 MB.
_CODINGS: dict[str, tuple[Callable[[bytes], _Decompressor], int]] = {
    "gzip": (_gzip, 1 << 16),
    "x-gzip": (_gzip, 1 << 16),
    "deflate": (_deflate, 1 << 16),
    "br": (lambda _head: _Brotli(), 64),
    "zstd": (lambda _head: zstandard.ZstdDecompressor().decompressobj(), 1 << 11),
}


def read_body(chunks: Chunks, content_encoding: str | None) -> Body:
    body = Body(chunks.body, np.array(chunks.ends, np.int64), _times(chunks))
    if content_encoding:
        declared = [coding.strip() for coding in content_encoding.lower().split(",")]
        for body.encoding in [coding for coding in reversed(declared) if coding in _CODINGS][:_MOST_CODINGS]:
            _decompress(body, body.encoding)
    if body.data.startswith(GZIP_MAGIC):
        body.corrupt = "The body is gzip data, and Content-Encoding does not say so."
        _truncate(body, 0)
    if len(body.data) > limits.BODY_LINES:
        _enforce_limits(body)
    return body


def _times(chunks: Chunks) -> Floats | None:
    # A clock never runs backwards, and one unknown time spreads to the last.
    times = np.maximum.accumulate(np.frombuffer(chunks.times))
    return None if len(times) and math.isnan(times.item(-1)) else times


def _decompress(body: Body, coding: str) -> None:
    start_member, slice_bytes = _CODINGS[coding]
    source, output, ends = bytes(body.data), bytearray(), []
    decompressor: _Decompressor | None = None
    position, most = 0, limits.BODY_BYTES
    try:
        for chunk_end in body.chunk_ends.tolist():
            while position < chunk_end and len(output) <= most:
                stop = chunk_end if chunk_end - position < slice_bytes else position + slice_bytes
                piece, position = source[position:stop], stop
                if decompressor is None:
                    decompressor = start_member(piece)
                output += decompressor.decompress(piece)
                if decompressor.eof:
                    position -= len(decompressor.unused_data)
                    decompressor = None
            ends.append(len(output))
        body.unfinished |= decompressor is not None and position == len(source)
    except _CORRUPT as error:
        body.corrupt = f"The body is declared as {coding} and does not decode: {error}."
        ends += [len(output)] * (len(body.chunk_ends) - len(ends))
    body.data, body.chunk_ends = output, np.array(ends, np.int64)
    _enforce_size(body)


def _enforce_size(body: Body) -> None:
    if len(body.data) > limits.BODY_BYTES:
        body.oversized = f"The decoded body is larger than {limits.BODY_BYTES // limits.MIB} MiB."
        _truncate(body, limits.BODY_BYTES)


def _enforce_limits(body: Body) -> None:
    _enforce_size(body)
    lines = 0
    for start in range(0, len(body.data), limits.MIB):
        lines += max(body.data.count(line_end, start, start + limits.MIB) for line_end in b"\n\r")
        if lines > limits.BODY_LINES:
            body.oversized = f"The decoded body has more than {limits.BODY_LINES:,} lines."
            _truncate(body, start)
            return


def _truncate(body: Body, size: int) -> None:
    if body.encoding:
        del body.data[size:]  # in place: a copy could be half a gigabyte
    else:
        body.data = body.data[:size]  # it is the recording's own
    body.chunk_ends = np.minimum(body.chunk_ends, size)

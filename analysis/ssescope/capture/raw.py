"""A bare event stream, as `curl -N` or `curl -i` prints it."""

import codecs
import re
import time
from collections.abc import Iterable
from typing import NamedTuple

from ssescope import limits
from ssescope.capture.imported import kept_headers
from ssescope.capture.lines import BROKEN_GZIP
from ssescope.capture.records import End, Header, Lag, Response
from ssescope.capture.streams import RecordedStream
from ssescope.findings import FileFindings

STREAM_ID = "raw"
STATUS_LINE = re.compile(rb"HTTP/[\d.]+ (\d{3})")

_HEAD = re.compile(STATUS_LINE.pattern + rb".*?(?:\r?\n\r?\n|\Z)", re.DOTALL)
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_HEAD_BYTES = limits.MIB
# `cat saved.sse |` is a pipe too, and its times would be invented. No model is this brief or this fast.
_SHORTEST_LIVE_S = 0.1
_FASTEST_LIVE_BYTES_PER_S = 2e6
_NO_WAIT_S = 0.002


class Read(NamedTuple):
    data: bytes
    t: float
    waited_s: float


def read_raw(reads: Iterable[Read], from_pipe: bool, findings: FileFindings) -> RecordedStream:
    """The one stream that the input is. It has times only if it arrived live."""
    stream = RecordedStream(findings.file, STREAM_ID, Header())
    kept: list[Read] = []
    size = 0
    try:
        for read in reads:
            kept.append(read)
            size += len(read.data)
            if size > limits.BODY_BYTES + _HEAD_BYTES:
                break
        stream.end = End(STREAM_ID, None, "complete")
    except BROKEN_GZIP as error:
        findings.add_broken_gzip(error)
    except KeyboardInterrupt:  # a stream that hangs is the very one to report on
        if not from_pipe:
            raise
        kept.append(Read(b"", time.time(), 0))
        stream.end = End(STREAM_ID, kept[-1].t, "shutdown")
    span = kept[-1].t - kept[0].t
    is_live = from_pipe and span >= _SHORTEST_LIVE_S and size < span * _FASTEST_LIVE_BYTES_PER_S
    if is_live and kept[0].waited_s < _NO_WAIT_S:  # it piled up while this program was starting
        stream.lags.append(Lag(kept[0].t, time.process_time()))

    stream.response, skip = _response(b"".join(_first_bytes(kept)))
    for read in kept:
        t = read.t if is_live else None
        if skip and stream.response:
            stream.response.t = t
        if skip < len(read.data):
            stream.chunks.add(t, read.data[skip:])
        skip = max(skip - len(read.data), 0)
    return stream


def _first_bytes(reads: list[Read]) -> Iterable[bytes]:
    size = 0
    for read in reads:
        if size < _HEAD_BYTES:
            yield read.data
            size += len(read.data)


def _response(start: bytes) -> tuple[Response | None, int]:
    """The last of the HTTP heads before the body (a proxy's and a redirect's come first), and their size."""
    position, last = len(start) - len(start.removeprefix(codecs.BOM_UTF8).lstrip()), None
    while head := _HEAD.match(start, position):
        position, last = head.end(), head
    if last is None:
        return None, 0
    fields = [line.partition(":") for line in last[0].decode("latin-1").splitlines()[1:]]
    is_text = not _BINARY.search(start, position, position + 256)  # `--compressed` has undone the encoding
    headers = kept_headers([(name, value.strip()) for name, _, value in fields], body_is_decoded=is_text)
    return Response(STREAM_ID, None, int(last[1]), headers), position

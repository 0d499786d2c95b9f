"""Interleaved records, sorted into streams."""

import itertools
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import SplitResult, urlsplit

from msgspec import Struct, field

from ssescope.capture.chunks import MOST_BYTES, Chunks
from ssescope.capture.records import FORMAT_VERSION, Chunk, End, Header, Hole, Lag, Record, Request, Response
from ssescope.errors import SsescopeError


class RecordedStream(Struct):
    """Everything that a capture holds about one call. Any of its records may be missing."""

    file: str
    id: str
    run: Header | None = None
    request: Request | None = None
    response: Response | None = None
    chunks: Chunks = field(default_factory=Chunks)
    end: End | None = None
    lags: list[Lag] = []  # the recorder's own stalls while the stream was open
    holes: list[Hole] = []
    first_lag: int = 0  # where `lags` begins among all those read with it

    @property
    def url(self) -> SplitResult:
        return _split_url(self.request.url or "" if self.request else "")

    @property
    def params(self) -> dict[str, object]:
        return (self.request and self.request.params) or {}

    @property
    def status(self) -> int | None:
        return self.response.status if self.response else None

    @property
    def end_reason(self) -> str | None:
        return self.end.reason or "complete" if self.end else None

    @property
    def started(self) -> float | None:
        """The time of the request or, without one, of the first record that has a time."""
        if self.request and self.request.t is not None:
            return self.request.t
        for record in (self.response, self.chunks[0] if self.chunks else None, self.end):
            if record and record.t is not None:
                return record.t
        return None

    def response_headers(self) -> dict[str, str]:
        """By lower-case name, with the values of a repeated header joined by commas."""
        headers: dict[str, str] = {}
        for name, value in self.response.headers if self.response else ():
            key = name.lower()
            headers[key] = f"{headers[key]}, {value}" if key in headers else value
        return headers

    def raw_body(self) -> bytes:
        """The body as it arrived, `Content-Encoding` still applied."""
        return bytes(self.chunks.body)


@lru_cache(maxsize=256)
def _split_url(url: str) -> SplitResult:
    try:
        return urlsplit(url)
    except ValueError:
        return urlsplit("")


class Gatherer:
    """Sorts a stretch of a capture by stream. A stream that crosses its edge comes out as a piece."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.run: Header | None = None
        self.lags: list[Lag] = []
        self.open: dict[str, RecordedStream] = {}
        self._chunks: dict[str, Chunks] = {}

    def feed(self, records: Iterable[Record | Hole]) -> Iterator[RecordedStream]:
        """Yields each stream at its end, or when a new request takes its id."""
        chunks = self._chunks
        for record in records:
            if type(record) is Chunk:
                try:
                    own = chunks[record.stream]
                except KeyError:
                    own = self._stream(record.stream).chunks
                body, t = own.body, record.t
                if record.text and t is not None and len(body) < MOST_BYTES:
                    body += record.text.encode()  # `Chunks.add` for the usual chunk, less the call
                    own.ends.append(len(body))
                    own.times.append(t)
                elif record.text is None and record.base64 is None:
                    self.open[record.stream].holes.append(Hole(record.stream, False, len(own)))
                else:
                    own.add(t, record.data)
            elif type(record) is Request:
                if record.stream in chunks:
                    yield self._release(record.stream)
                stream = self._stream(record.stream)
                stream.request, stream.first_lag = record, len(self.lags)
            elif type(record) is Response:
                self._stream(record.stream).response = record
            elif type(record) is End:
                self._stream(record.stream).end = record
                yield self._release(record.stream)
            elif type(record) is Lag:
                self.lags.append(record)
            elif type(record) is Header:
                self._begin_run(record)
            elif type(record) is Hole:
                stream = self._stream(record.stream)
                stream.holes.append(Hole(record.stream, record.oversized, len(stream.chunks)))

    def release_all(self) -> list[RecordedStream]:
        """What is still open where the stretch ends."""
        return list(map(self._release, list(self.open)))

    def _begin_run(self, header: Header) -> None:
        if (header.version or FORMAT_VERSION) > FORMAT_VERSION:
            raise SsescopeError(
                f"{self.file}: capture format version {header.version} is newer than this ssescope reads "
                f"({FORMAT_VERSION}); upgrade ssescope"
            )
        self.run = header

    def _stream(self, stream_id: str) -> RecordedStream:
        if stream_id not in self.open:
            stream = self.open[stream_id] = RecordedStream(self.file, stream_id, self.run)
            self._chunks[stream_id] = stream.chunks
        return self.open[stream_id]

    def _release(self, stream_id: str) -> RecordedStream:
        del self._chunks[stream_id]
        stream = self.open.pop(stream_id)
        stream.lags = self.lags[stream.first_lag :]
        return stream


class Stitcher:
    """Joins the pieces of consecutive stretches, so that streams do not depend on where a file was split."""

    def __init__(self) -> None:
        self.run: Header | None = None  # in force where the current stretch begins
        self._lags: list[Lag] = []  # of the stretches before it
        self._open: dict[str, RecordedStream] = {}
        self._abandoned: list[RecordedStream] = []

    def add(self, piece: RecordedStream) -> RecordedStream | None:
        """The whole stream, if this piece ends one."""
        if piece.request:
            self.abandon(piece.id)
        if stream := self._open.pop(piece.id, None):
            stream.response, stream.end = piece.response or stream.response, piece.end
            for hole in piece.holes:
                stream.holes.append(
                    Hole(hole.stream, hole.oversized, hole.chunks_before + len(stream.chunks))
                )
            stream.chunks.extend(piece.chunks)
        elif piece.request or piece.response or piece.chunks:
            stream, piece.run = piece, piece.run or self.run
            stream.first_lag += len(self._lags) if piece.request else 0
        else:
            return None
        if stream.end is None:
            self._open[stream.id] = stream
            return None
        stream.lags = self._lags[stream.first_lag :] + piece.lags
        return stream

    def abandon(self, stream_id: str) -> None:
        """A new request has taken this id, so a stream still open under it will never end."""
        if stream_id in self._open:
            self._abandoned.append(self._open.pop(stream_id))

    def close_stretch(self, run: Header | None, lags: list[Lag]) -> None:
        """Takes the last header and the lags of the stretch whose pieces have all been added."""
        self.run = run or self.run
        self._lags += lags

    def unended(self) -> list[RecordedStream]:
        """After the last stretch, the streams that have no end record, oldest first."""
        streams = [*self._abandoned, *self._open.values()]
        for stream in streams:
            stream.lags = _until_last_chunk(stream, self._lags[stream.first_lag :])
        return sorted(streams, key=lambda stream: (stream.started or 0, stream.id))


def _until_last_chunk(stream: RecordedStream, lags: list[Lag]) -> list[Lag]:
    last_chunk = (stream.chunks[-1].t or 0) if stream.chunks else 0
    return list(itertools.takewhile(lambda lag: lag.t - lag.seconds < last_chunk, lags))


class Assembler:
    """The streams of a whole file, read from its start."""

    def __init__(self, file: str) -> None:
        self.gatherer = Gatherer(file)
        self._stitcher = Stitcher()

    def ended(self, blocks: Iterable[Iterable[Record | Hole]]) -> Iterator[RecordedStream]:
        for records in blocks:
            yield from filter(None, map(self._stitcher.add, self.gatherer.feed(records)))

    def unended(self) -> list[RecordedStream]:
        for piece in self.gatherer.release_all():
            self._stitcher.add(piece)
        self._stitcher.close_stretch(self.gatherer.run, self.gatherer.lags)
        return self._stitcher.unended()

"""Interleaved records, sorted into streams."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import SplitResult, urlsplit

from msgspec import Struct

from ssescope.capture.records import FORMAT_VERSION, Chunk, End, Header, Hole, Lag, Record, Request, Response
from ssescope.errors import SsescopeError


class RecordedStream(Struct):
    """Everything that a capture holds about one call. Any of its records may be missing."""

    file: str
    id: str
    run: Header | None = None
    request: Request | None = None
    response: Response | None = None
    chunks: list[Chunk] = []
    end: End | None = None
    lags: list[Lag] = []  # the recorder's own stalls while the stream was open
    holes: list[Hole] = []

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
        for record in (self.request, self.response, *self.chunks[:1], self.end):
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
        return b"".join(chunk.data for chunk in self.chunks)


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
        self._chunks: dict[str, list[Chunk]] = {}
        self._first_lag: dict[str, int] = {}

    def feed(self, records: Iterable[Record | Hole]) -> Iterator[RecordedStream]:
        """Yields each stream at its end, or when a new request takes its id."""
        chunks = self._chunks
        for record in records:
            if type(record) is Chunk:
                try:
                    chunks[record.stream].append(record)
                except KeyError:
                    self._stream(record.stream).chunks.append(record)
            elif type(record) is Request:
                if record.stream in chunks:
                    yield self._release(record.stream)
                self._stream(record.stream).request = record
                self._first_lag[record.stream] = len(self.lags)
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
                self._stream(record.stream).holes.append(record)

    def gather(self, blocks: Iterable[Iterable[Record | Hole]]) -> Iterator[RecordedStream]:
        """Feeds every block, then yields what is still open."""
        for records in blocks:
            yield from self.feed(records)
        yield from map(self._release, list(self.open))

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
        stream.lags = self.lags[self._first_lag.pop(stream_id, 0) :]
        return stream


class Stitcher:
    """Joins the pieces of consecutive stretches, so that streams do not depend on where a file was split."""

    def __init__(self) -> None:
        self.run: Header | None = None  # in force where the current stretch begins
        self._lags: list[Lag] = []  # of the stretches before it
        self._open: dict[str, tuple[RecordedStream, int]] = {}
        self._opened_here: list[str] = []
        self._abandoned: list[RecordedStream] = []

    def add(self, piece: RecordedStream) -> RecordedStream | None:
        """The whole stream, if this piece ends one."""
        if piece.request:
            self.abandon(piece.id)
        if piece.id in self._open:
            stream = self._open[piece.id][0]
            stream.response = piece.response or stream.response
            stream.chunks += piece.chunks
            stream.holes += piece.holes
            stream.end = piece.end
            if stream.end:
                stream.lags += self._lags[self._open.pop(piece.id)[1] :] + piece.lags
        elif piece.request or piece.response or piece.chunks:
            stream = piece
            stream.run = piece.run or self.run
            if not piece.request:
                stream.lags[:0] = self._lags
            if not stream.end:
                self._open[piece.id] = stream, len(self._lags)
                self._opened_here.append(piece.id)
        else:
            return None
        return stream if stream.end else None

    def abandon(self, stream_id: str) -> None:
        """A new request has taken this id, so a stream still open under it will never end."""
        if stream_id in self._open:
            stream, first_lag = self._open.pop(stream_id)
            stream.lags += self._lags[first_lag:]
            self._abandoned.append(stream)

    def next_stretch(self, run: Header | None, lags: list[Lag]) -> None:
        """Close the current stretch, given its last header and its lags."""
        self.run = run or self.run
        self._lags += lags
        for stream_id in self._open.keys() & self._opened_here:
            self._open[stream_id] = self._open[stream_id][0], len(self._lags)
        self._opened_here.clear()

    def unended(self) -> list[RecordedStream]:
        """At the end of the file, the streams that have no end record, oldest first."""
        for stream_id in list(self._open):
            self.abandon(stream_id)
        return sorted(self._abandoned, key=lambda stream: (stream.started or 0, stream.id))


def assemble(file: str, blocks: Iterable[Iterable[Record | Hole]]) -> Iterator[RecordedStream]:
    """A whole file's streams in the order of their ends, then those that have none."""
    stitcher = Stitcher()
    yield from filter(None, map(stitcher.add, Gatherer(file).gather(blocks)))
    yield from stitcher.unended()

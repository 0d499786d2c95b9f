"""Writes streams as a capture of their own."""

import gzip
import heapq
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from ssescope.capture.records import FORMAT_VERSION, Chunk, Header, Lag, Record
from ssescope.capture.streams import RecordedStream

_OWNER_ONLY = 0o600


def write_capture(path: Path, streams: Iterable[RecordedStream]) -> None:
    """Replaces the file. Only its owner may read it, because responses can echo a prompt."""
    with (
        open(path, "wb", opener=lambda name, flags: os.open(name, flags, _OWNER_ONLY)) as stored,
        gzip.GzipFile(fileobj=stored) if path.suffix == ".gz" else stored as file,
    ):
        if path.is_file():
            path.chmod(_OWNER_ONLY)
        run: Header | None = None
        for stream in streams:
            header = msgspec.structs.replace(stream.run or Header(), version=FORMAT_VERSION)
            records = [*([header] if header != run else []), *_records(stream)]
            file.write(msgspec.json.Encoder().encode_lines(records))
            run = header


def _records(stream: RecordedStream) -> Iterator[Record]:
    yield from filter(None, (stream.request, stream.response))
    chunks = (Chunk.of(stream.id, t, data) for t, data in stream.chunks)
    timed: Iterable[Lag | Chunk] = heapq.merge(stream.lags, chunks, key=lambda record: record.t or 0)
    yield from timed
    if stream.end:
        yield stream.end

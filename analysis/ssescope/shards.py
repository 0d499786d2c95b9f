"""The work that one worker does: a byte range of a plain capture, or a whole file of any other kind."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from msgspec import Struct

from ssescope import limits
from ssescope.analyzed import Analysis
from ssescope.capture.lines import BLOCK_BYTES, LineReader
from ssescope.capture.records import Header, Lag
from ssescope.capture.sources import is_plain_capture, read_streams
from ssescope.capture.streams import Gatherer, RecordedStream
from ssescope.findings import FileFindings
from ssescope.pipeline import Options, analyze_streams
from ssescope.results import FileFinding, StreamResult

Extract = Callable[[Analysis], Any]

# Streams that cross an edge are analyzed by the parent, so shards are as large as flat memory allows.
SHARD_BYTES = 24 * limits.MIB


class Shard(Struct, frozen=True):
    path: str  # as the user gave it
    location: str  # absolute, for a worker in another folder
    start: int
    stop: int
    is_whole_file: bool


class Analyzed(Struct):
    """A stream that the shard saw from its request to its end."""

    id: str
    knows_run: bool
    result: bytes | None = None  # as JSON, a third of the objects' size; None if the options leave it out
    extracted: Any = None


class Harvest(Struct):
    entries: list[Analyzed | RecordedStream]  # a piece of a stream is handed back
    findings: list[FileFinding]  # their lines counted from the shard's start
    lines: int = 0
    run: Header | None = None
    lags: list[Lag] = []


def split(path: str, size: int, workers: int) -> list[Shard]:
    """Equal shards, in a number that keeps all the workers busy to the end."""
    location = str(Path(path).absolute())
    if size < SHARD_BYTES // 8 or not is_plain_capture(path):
        return [Shard(path, location, 0, size, is_whole_file=True)]
    count = min(math.ceil(size / SHARD_BYTES / workers) * workers, 16 * size // SHARD_BYTES)
    edges = [size * index // count for index in range(count + 1)]
    return [Shard(path, location, start, stop, False) for start, stop in itertools.pairwise(edges)]


def results(
    streams: Iterable[RecordedStream], options: Options, extract: Extract | None
) -> Iterator[tuple[StreamResult, Any]]:
    def essence(analysis: Analysis) -> tuple[StreamResult, Any]:
        return analysis.result, extract(analysis) if extract else None

    # Unlike a loop, `map` lets go of each analysis at once: two bodies at the size limit would not fit.
    return map(essence, analyze_streams(streams, options))


def harvest(shard: Shard, options: Options, extract: Extract | None) -> Harvest:
    findings = FileFindings(shard.path)
    reader, gatherer = LineReader(findings), Gatherer(findings.file)
    entries: list[Analyzed | RecordedStream] = []
    waiting: deque[Analyzed] = deque()

    def own_streams() -> Iterator[RecordedStream]:
        for stream in (
            read_streams(shard.location, findings)
            if shard.is_whole_file
            else _pieces(shard, reader, gatherer)
        ):
            if not (shard.is_whole_file or (stream.request and stream.end)):
                entries.append(stream)
                continue
            entries.append(entry := Analyzed(stream.id, knows_run=stream.run is not None))
            if options.selects(stream):
                waiting.append(entry)
                yield stream

    for result, extracted in results(own_streams(), options, extract):
        entry = waiting.popleft()
        entry.result, entry.extracted = msgspec.json.encode(result), extracted
    return Harvest(entries, findings.found, reader.lines, gatherer.run, gatherer.lags)


def _pieces(shard: Shard, reader: LineReader, gatherer: Gatherer) -> Iterator[RecordedStream]:
    """A line belongs to the shard that holds its first byte."""
    with Path(shard.location).open("rb") as file:
        stop, start = _next_line(file, shard.stop), _next_line(file, shard.start)
        for records in reader.read(file, stop - start):
            yield from gatherer.feed(records)
    yield from gatherer.release_all()


def _next_line(file: BinaryIO, position: int) -> int:
    """Move to the first line that starts at or after `position`."""
    file.seek(max(position - 1, 0))
    while position and (piece := file.readline(BLOCK_BYTES)) and not piece.endswith(b"\n"):
        pass
    return file.tell()

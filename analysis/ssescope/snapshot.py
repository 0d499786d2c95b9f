"""Files as they were at one moment, which can be read again although a recorder goes on appending."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

import zstandard

from ssescope.analyzed import Analysis
from ssescope.capture.sources import read_streams
from ssescope.capture.streams import RecordedStream
from ssescope.errors import SsescopeError
from ssescope.findings import file_name
from ssescope.pipeline import Options, analyze_stream
from ssescope.results import StreamResult
from ssescope.scan import Extracted, Scan

Value = TypeVar("Value")
_Mark = tuple[str, float | None, int]  # tells a stream that has ended from any other in its file


class Snapshot:
    """Holds each stream's result, as a numbered row. Bodies are read again when they are needed.

    A stream that had ended is the same at any later time. One that had not is kept whole.
    """

    def __init__(
        self, paths: Sequence[str], options: Options, jobs: int | None, executor: Executor | None
    ) -> None:
        self.options = options
        self.results: list[StreamResult] = []
        self._scan = partial(Scan, options=options, jobs=jobs, executor=executor)
        self._locations = {file_name(path): str(Path(path).absolute()) for path in paths}
        self._ended: defaultdict[tuple[str, _Mark], list[int]] = defaultdict(list)
        self._unended: dict[int, bytes] = {}
        scan = self._scan(paths)
        for row, (result, kept) in enumerate(scan.extract(_mark_or_pack)):
            self.results.append(result)
            if isinstance(kept, bytes):
                self._unended[row] = kept
            else:
                self._ended[file_name(self._locations[result.file]), kept].append(row)
        self.file_findings = scan.findings

    def extract(self, function: Callable[[Analysis], Extracted]) -> list[Extracted]:
        """What `function` takes from each row's analysis, in one more pass over the files."""
        found = self._scan(list(self._locations.values())).extract(partial(_mark_and, function))
        values = self._by_row((result.file, mark, value) for result, (mark, value) in found)
        return [values[row] if row in values else function(self.analysis(row)) for row in self.rows]

    @property
    def rows(self) -> range:
        return range(len(self.results))

    def analysis(self, row: int) -> Analysis:
        packed = self._unended.get(row) or self._packed[row]
        analysis = analyze_stream(_unpack(packed), self.options)
        analysis.result = self.results[row]  # only a whole scan knows about retries
        return analysis

    @cached_property
    def _packed(self) -> dict[int, bytes]:
        """Streams interleave and gzip cannot seek, so one pass packs them all for every look-up to come."""
        streams = (stream for location in self._locations.values() for stream in read_streams(location))
        selected = filter(self.options.selects, streams)
        return self._by_row((stream.file, _mark(stream), _pack(stream)) for stream in selected)

    def _by_row(self, found: Iterable[tuple[str, _Mark, Value]]) -> dict[int, Value]:
        values = {row: value for file, mark, value in found for row in self._ended.get((file, mark), ())}
        for row, result in enumerate(self.results):
            if row not in values and row not in self._unended:
                raise SsescopeError(f"{result.file} has been rewritten since it was loaded; load it again")
        return values


def _mark(stream: RecordedStream) -> _Mark:
    return stream.id, stream.end.t if stream.end else None, len(stream.chunks)


def _mark_or_pack(analysis: Analysis) -> _Mark | bytes:
    return _mark(analysis.stream) if analysis.stream.end else _pack(analysis.stream)


def _mark_and(function: Callable[[Analysis], Value], analysis: Analysis) -> tuple[_Mark, Value]:
    return _mark(analysis.stream), function(analysis)


def _pack(stream: RecordedStream) -> bytes:
    # The library's result keeps the whole allocation of its worst case, which a copy does not.
    return bytes(memoryview(zstandard.compress(pickle.dumps(stream), level=1)))


def _unpack(packed: bytes) -> RecordedStream:
    stream: RecordedStream = pickle.loads(zstandard.decompress(packed))
    return stream

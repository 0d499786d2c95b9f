"""The Python API: `load` for files, and `check` for bytes in hand."""

import bisect
import glob
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from ssescope.analyzed import Analysis
from ssescope.capture.chunks import Chunks
from ssescope.capture.records import End, Request, Response
from ssescope.capture.select import resolve_id
from ssescope.capture.streams import RecordedStream
from ssescope.clock import unix_time
from ssescope.errors import SsescopeError, StreamNotFoundError
from ssescope.measure.prices import PriceList
from ssescope.measure.summary import Summary
from ssescope.measure.totals import Totals
from ssescope.message import Message
from ssescope.pipeline import Options, analyze_stream
from ssescope.results import Buffering, Finding, Outcome, StreamResult, Timing, ToolCall, Usage
from ssescope.rules import rule_codes
from ssescope.snapshot import Snapshot
from ssescope.views import columns, words
from ssescope.views.trace import Trace, trace_of

if TYPE_CHECKING:
    from pandas import DataFrame

PathName = str | os.PathLike[str]
_DEFAULTS = Options()


class Stream:
    """One call. What needs its body, such as `text` or `events`, is worked out when first asked for."""

    def __init__(self, result: StreamResult, analyze: Callable[[], Analysis], options: Options) -> None:
        self.result = result
        self.file: str = result.file
        self.id: str = result.id
        self.outcome: Outcome = result.outcome
        self.findings: list[Finding] = result.findings
        self.usage: Usage | None = result.usage
        self.cost_usd: float | None = result.cost_usd
        self.timing: Timing | None = result.timing
        self.buffering: Buffering | None = result.buffering
        self._analyze = analyze
        self._options = options

    @cached_property
    def _analysis(self) -> Analysis:
        return self._analyze()

    @property
    def message(self) -> Message:
        """The rebuilt answer with all its parts and choices."""
        return self._analysis.message

    @property
    def text(self) -> str:
        return self.message.text

    @property
    def reasoning(self) -> str:
        return self.message.reasoning

    @property
    def tool_calls(self) -> list[ToolCall]:
        return self.message.tool_calls

    @property
    def body(self) -> bytes:
        """The decompressed bytes, which findings' offsets count."""
        return bytes(self._analysis.reading.body.data)

    @cached_property
    def events(self) -> "DataFrame":
        """This stream's rows of `Capture.events`, with each event's `text` and `data` too."""
        return _frame(columns.EVENTS_WITH_CONTENT, self)

    @cached_property
    def chunks(self) -> "DataFrame":
        return _frame(columns.CHUNKS, self)

    def _results(self) -> list[StreamResult]:
        return [self.result]

    def _traces(self) -> list[Trace | None]:
        return [trace_of(self._analysis, self._options)]

    def __repr__(self) -> str:
        facts = [words.model_name(self.result), self.outcome, *(finding.code for finding in self.findings)]
        return words.printable(f"<Stream {self.id}: {', '.join(facts)}>")

    def _repr_html_(self) -> str:
        from ssescope.views.notebook import stream_html

        return stream_html(self.result, self.message)


class Capture:
    """The streams of some files, as they were when `load` read them. Each table is built on first use."""

    def __init__(self, paths: list[str], snapshot: Snapshot) -> None:
        self.paths = paths
        self.options = snapshot.options
        self._snapshot = snapshot

    @cached_property
    def streams(self) -> "DataFrame":
        """A row a call. All the tables join on `file` and `id`."""
        return _frame(columns.STREAMS, self)

    @cached_property
    def events(self) -> "DataFrame":
        """A row an SSE event."""
        return _frame(columns.EVENTS, self)

    @cached_property
    def chunks(self) -> "DataFrame":
        """A row a read from the network."""
        return _frame(columns.CHUNKS, self)

    @cached_property
    def findings(self) -> "DataFrame":
        """A row a finding. Those about a file itself have a `line` and no `id`."""
        return _frame(columns.FINDINGS, self)

    @cached_property
    def totals(self) -> Totals:
        """The `totals` of `analyze --json`."""
        return self._summary.tally.totals()

    def __len__(self) -> int:
        return len(self._snapshot.results)

    def __iter__(self) -> Iterator[Stream]:
        return map(self._stream, self._snapshot.rows)

    def __getitem__(self, key: str | tuple[PathName, str]) -> Stream:
        """By a unique prefix of its id, or by `file, prefix` where several files share ids."""
        if not isinstance(key, str | tuple):
            raise TypeError(f"a stream is named by its id, not by {key!r}; for a position use list(capture)")
        file, prefix = (None, key) if isinstance(key, str) else (os.fspath(key[0]), key[1])
        matches = self._starting_with(prefix, file)
        stream_id = resolve_id(prefix, matches)
        if len(files := matches[stream_id]) > 1:
            raise StreamNotFoundError(
                f"{len(files)} files hold a stream {stream_id!r}; "
                f"name one, as in capture[{next(iter(files))!r}, {prefix!r}]"
            )
        return self._stream(*files.values())

    def __contains__(self, prefix: str) -> bool:
        return bool(self._starting_with(prefix, None))

    def _starting_with(self, prefix: str, file: str | None) -> dict[str, dict[str, int]]:
        """Rows by id and file. A whole id is not taken for a prefix."""
        index, matches = self._index, dict[str, dict[str, int]]()
        for position in range(bisect.bisect_left(index, (prefix,)), len(index)):
            stream_id, row = index[position]
            if not stream_id.startswith(prefix) or (stream_id != prefix and prefix in matches):
                break
            if file in (None, its_file := self._snapshot.results[row].file):
                matches.setdefault(stream_id, {}).setdefault(its_file, row)
        return matches

    @cached_property
    def _index(self) -> list[tuple[str, int]]:
        return sorted((result.id, row) for row, result in enumerate(self._snapshot.results))

    def _stream(self, row: int) -> Stream:
        snapshot = self._snapshot
        return Stream(snapshot.results[row], partial(snapshot.analysis, row), snapshot.options)

    @cached_property
    def _summary(self) -> Summary:
        summary = Summary(keep_worst=10)
        for result in self._snapshot.results:
            summary.add(result)
        return summary

    def _results(self) -> list[StreamResult]:
        return self._snapshot.results

    def _traces(self) -> list[Trace | None]:
        return self._all_traces

    @cached_property
    def _all_traces(self) -> list[Trace | None]:
        return self._snapshot.extract(partial(trace_of, options=self.options))

    def __repr__(self) -> str:
        return words.printable(f"<Capture {words.headline(self.paths, self._summary, self.totals)}>")

    def _repr_html_(self) -> str:
        from ssescope.views.notebook import capture_html

        return capture_html(self.paths, self._summary, self.totals, self._snapshot.file_findings)


def _frame(table: columns.Table, source: Capture | Stream) -> "DataFrame":
    from ssescope.views import tables

    if isinstance(source, Stream):
        assert table.extract
        return tables.frame(table, [(source.result, table.extract(source._analysis))])
    snapshot = source._snapshot
    arrays = snapshot.extract(table.extract) if table.extract else [None] * len(source)
    return tables.frame(table, zip(snapshot.results, arrays, strict=True), lambda: snapshot.file_findings)


def load(
    paths: PathName | Iterable[PathName],
    *more_paths: PathName,
    jobs: int | None = None,
    executor: Executor | None = None,
    stall_after: float = _DEFAULTS.stall_after_s,
    ignore: str | Iterable[str] = (),
    prices: PathName | None = None,
    since: str | datetime | None = None,
    until: str | datetime | None = None,
) -> Capture:
    """Analyze captures, raw SSE or HAR files, each named by a path or a glob.

    The options are those of `analyze`. `executor` runs the work in place of local worker processes,
    and must stay open until the tables and plots that read the files again have been made.
    """
    if not stall_after > 0:
        raise SsescopeError(f"stall_after must be more than 0 seconds, not {stall_after}")
    named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    files = _files([*named, *more_paths])
    options = Options(
        stall_after_s=stall_after,
        ignore=rule_codes(ignore),
        prices=PriceList.load(None if prices is None else Path(prices).expanduser()),
        since=None if since is None else unix_time(since),
        until=None if until is None else unix_time(until),
    )
    return Capture(files, Snapshot(files, options, jobs, executor))


def check(
    body: bytes | str | Iterable[bytes | str], *, path: str | None = None, ignore: str | Iterable[str] = ()
) -> Stream:
    """Analyze the decompressed body of a streamed answer, given whole or in chunks. It has no times.

    With the `path` that was called, such as /v1/messages, the body must be in that API's dialect too.
    """
    pieces = [body] if isinstance(body, bytes | bytearray | memoryview | str) else body
    name, options = "body", Options(ignore=rule_codes(ignore))
    recorded = RecordedStream(
        file="<bytes>",
        id=name,
        request=Request(name, url=path, params={"stream": True}),
        response=Response(name, status=200, headers=[("content-type", "text/event-stream")]),
        chunks=Chunks((None, _as_bytes(piece)) for piece in pieces),
        end=End(name, reason="complete"),
    )
    analysis = analyze_stream(recorded, options)
    if (
        analysis.result.outcome == "complete" and not analysis.result.events
    ):  # or a test would pass on nothing
        raise SsescopeError("the body holds no events")
    return Stream(analysis.result, lambda: analysis, options)


def _as_bytes(piece: bytes | bytearray | memoryview | str) -> bytes:
    return piece.encode() if isinstance(piece, str) else bytes(memoryview(piece))


def _files(named: list[PathName]) -> list[str]:
    """Each file once, however many of the names match it."""
    files: dict[Path, str] = {}
    for name in map(os.path.expanduser, named):
        matches = [name] if Path(name).exists() else sorted(glob.glob(name, recursive=True))  # noqa: PTH207
        if not matches:
            raise SsescopeError(f"{name}: no such file")
        for match in matches:
            if Path(match).is_file():
                files.setdefault(Path(match).resolve(), match)
            elif match == name:
                raise SsescopeError(f"{name}: not a regular file; name the files in a folder with a glob")
    if not files:
        raise SsescopeError("no file was named")
    return list(files.values())

"""Analyzes whole files, on as many cores as pay. The results never depend on how many."""

import itertools
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ssescope import limits, shards
from ssescope.analyzed import Analysis
from ssescope.capture.sources import check_readable, read_streams
from ssescope.capture.streams import RecordedStream, Stitcher
from ssescope.findings import FileFindings
from ssescope.measure.retries import RetryTracker
from ssescope.pipeline import Options
from ssescope.results import FileFinding, StreamResult
from ssescope.shards import Extract, Harvest, Shard

Extracted = TypeVar("Extracted")
_Results = Iterator[tuple[StreamResult, Any]]

_WORTH_WORKERS_BYTES = 32 * limits.MIB  # less is done before workers have earned back their start
_GZIP_RATIO = 8
_JOBS_OF_AN_UNKNOWN_EXECUTOR = 32
_result_decoder = msgspec.json.Decoder(StreamResult)


class Scan:
    """One pass over some files. Results come in the files' order, each stream at its end."""

    def __init__(
        self,
        paths: Sequence[str],
        options: Options | None = None,
        *,
        jobs: int | None = None,
        executor: Executor | None = None,
    ) -> None:
        for path in paths:
            check_readable(path)
        self.paths = paths
        self.options = options or Options()
        self.findings: list[FileFinding] = []  # of the files themselves, whole once the results are
        self._sizes = {path: Path(path).stat().st_size for path in paths if Path(path).is_file()}
        self.total_bytes = sum(self._sizes.get(path, 0) for path in paths)
        self.on_progress: Callable[[int], None] | None = None  # told how many bytes are done
        self._jobs = jobs
        self._executor = executor
        self._done_bytes = 0

    def results(self) -> Iterator[StreamResult]:
        return (result for result, _ in self._run(None))

    def extract(self, function: Callable[[Analysis], Extracted]) -> Iterator[tuple[StreamResult, Extracted]]:
        """Each result with what `function` takes from its analysis. It may run in another process."""
        return self._run(function)

    def _run(self, extract: Extract | None) -> _Results:
        self.findings, self._done_bytes = [], 0
        retries = RetryTracker()
        for result, extracted in self._all_files(extract):
            retries.mark(result)
            yield result, extracted

    def _all_files(self, extract: Extract | None) -> _Results:
        jobs = self._choose_jobs()
        plans = [shards.split(path, self._sizes[path], jobs) for path in self.paths] if jobs else []
        work = list(itertools.chain.from_iterable(plans))
        if len(work) <= 1 and self._executor is None:
            for path in self.paths:
                yield from self._read_here(path, extract)
            return
        with self._workers(min(jobs, len(work))) as executor:
            harvests = _in_order(executor, work, jobs, self.options, extract)
            for path, plan in zip(self.paths, plans, strict=True):
                yield from self._stitch(path, zip(plan, harvests, strict=False), extract)

    def _choose_jobs(self) -> int:
        """How many workers to keep busy; 0 for none. A pipe can only be read by this process."""
        if not self._sizes.keys() >= set(self.paths):
            return 0
        if self._executor:
            return self._jobs or _JOBS_OF_AN_UNKNOWN_EXECUTOR
        jobs = self._jobs
        work = sum(self._sizes[path] * (_GZIP_RATIO if path.endswith(".gz") else 1) for path in self.paths)
        if jobs is None and work >= _WORTH_WORKERS_BYTES:
            import loky

            jobs = loky.cpu_count()  # knows about affinity and a container's quota
        return jobs if jobs and jobs > 1 else 0

    @contextmanager
    def _workers(self, count: int) -> Iterator[Executor]:
        if self._executor:
            yield self._executor
            return
        import loky  # starts its workers without running `__main__` again, so a script needs no guard

        executor = loky.ProcessPoolExecutor(
            count,
            initializer=signal.signal,
            initargs=(signal.SIGINT, signal.SIG_IGN),
            env={"OPENBLAS_NUM_THREADS": "1"},
        )
        try:
            yield executor
        finally:
            executor.shutdown(kill_workers=True)

    def _read_here(self, path: str, extract: Extract | None) -> _Results:
        findings = FileFindings(path)
        streams = read_streams(path, findings, self._report_progress if self.on_progress else None)
        yield from self._analyze(streams, extract)
        self._done_bytes += self._sizes.get(path, 0)
        self._keep(findings)

    def _stitch(
        self, path: str, harvests: Iterable[tuple[Shard, Harvest]], extract: Extract | None
    ) -> _Results:
        findings, stitcher, lines = FileFindings(path), Stitcher(), 0
        for shard, harvest in harvests:
            for entry in harvest.entries:
                if isinstance(entry, RecordedStream):
                    stream = stitcher.add(entry)
                    yield from self._analyze([stream] if stream else [], extract)
                    continue
                stitcher.abandon(entry.id)
                if entry.result:
                    result = _result_decoder.decode(entry.result)
                    if stitcher.run and not entry.knows_run:
                        result.label = stitcher.run.label
                    yield result, entry.extracted
            harvest.entries.clear()
            stitcher.close_stretch(harvest.run, harvest.lags)
            for finding in harvest.findings:
                finding.line = finding.line and finding.line + lines
                findings.keep(finding)
            lines += harvest.lines
            self._done_bytes += shard.stop - shard.start
            self._report_progress(0)
        yield from self._analyze(stitcher.unended(), extract)
        self._keep(findings)

    def _analyze(self, streams: Iterable[RecordedStream], extract: Extract | None) -> _Results:
        return shards.results(filter(self.options.selects, streams), self.options, extract)

    def _report_progress(self, further_bytes: int) -> None:
        if self.on_progress:
            self.on_progress(self._done_bytes + further_bytes)

    def _keep(self, findings: FileFindings) -> None:
        self.findings += [finding for finding in findings.found if finding.code not in self.options.ignore]


def _in_order(
    executor: Executor, work: list[Shard], ahead: int, options: Options, extract: Extract | None
) -> Iterator[Harvest]:
    """Like `Executor.map`, but only a few shards ahead of the reader, so that memory stays flat."""
    running: deque[Future[Harvest]] = deque()
    for shard in work:
        running.append(executor.submit(shards.harvest, shard, options, extract))
        if len(running) > ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()

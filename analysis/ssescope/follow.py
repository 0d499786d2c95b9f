"""Analyzes growing captures: each stream as it ends, and a stall while it is happening."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ssescope.analyzed import Analysis
from ssescope.capture.growing import GrowingCapture
from ssescope.capture.sources import STANDARD_INPUT, check_readable, is_plain_capture
from ssescope.capture.streams import RecordedStream
from ssescope.errors import SsescopeError
from ssescope.measure.retries import RetryTracker
from ssescope.pipeline import Options, analyze_stream
from ssescope.results import FileFinding, StreamResult

_POLL_S = 0.1


class Follower:
    def __init__(self, paths: Sequence[str], options: Options) -> None:
        for path in paths:
            if not Path(path).exists() and Path(path).parent.is_dir() and path != STANDARD_INPUT:
                continue  # the recorder may start second
            check_readable(path)
            if not is_plain_capture(path):
                raise SsescopeError(f"{path}: only an uncompressed capture file can be followed")
        self._captures = [GrowingCapture(path) for path in paths]
        self._options = options
        self._retries = RetryTracker()

    @property
    def findings(self) -> list[FileFinding]:
        found = (finding for capture in self._captures for finding in capture.findings.found)
        return [finding for finding in found if finding.code not in self._options.ignore]

    def follow(
        self, on_stall: Callable[[StreamResult], None], until: Callable[[], bool]
    ) -> Iterator[Analysis]:
        """Each stream as it ends and, once `until` says so, those that are still open."""
        stopping = False
        while not stopping:
            stopping = until()
            for capture in self._captures:
                yield from map(self._analyze, filter(self._options.selects, capture.read()))
                for stream in capture.newly_silent(self._options.stall_after_s):
                    so_far = analyze_stream(stream, self._options).result
                    if (
                        so_far.streaming
                        and so_far.outcome == "incomplete"
                        and "stall" not in self._options.ignore
                    ):
                        on_stall(so_far)
            time.sleep(0 if stopping else _POLL_S)
        for capture in self._captures:
            yield from map(self._analyze, filter(self._options.selects, capture.unended()))

    def _analyze(self, stream: RecordedStream) -> Analysis:
        analysis = analyze_stream(stream, self._options)
        self._retries.mark(analysis.result)
        return analysis

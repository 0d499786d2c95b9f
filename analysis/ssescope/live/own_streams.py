"""Analyzes the streams of one recorder's run, in files that may also hold those of other runs."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ssescope.capture.lines import LineReader
from ssescope.capture.streams import Gatherer, RecordedStream
from ssescope.findings import FileFindings
from ssescope.live.recorder import Ended, Recorder
from ssescope.measure.retries import RetryTracker
from ssescope.pipeline import Options, analyze_stream
from ssescope.results import StreamResult


class OwnStreams:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._options = Options()
        self._retries = RetryTracker()
        self._places: dict[str, tuple[Gatherer, int]] = {}

    def results(self) -> Iterator[StreamResult]:
        """Those that have ended since the last call."""
        for _ in range(self._recorder.ended.qsize()):
            for stream in self._read(self._recorder.ended.get()):
                result = analyze_stream(stream, self._options).result
                self._retries.mark(result)
                yield result

    def _read(self, ended: Ended) -> Iterator[RecordedStream]:
        """Reads on as far as this stream's end, so each byte of a file is read once."""
        gatherer, position = self._places.get(ended.file, (None, 0))
        if gatherer is None or position > ended.stop:  # a new file, or one deleted and begun again
            gatherer, position = Gatherer(ended.file), ended.start
        with suppress(FileNotFoundError), Path(ended.file).open("rb") as file:
            file.seek(position)
            for records in LineReader(FileFindings(ended.file)).read(file, ended.stop - position):
                yield from (stream for stream in gatherer.feed(records) if stream.id == ended.stream)
            self._places[ended.file] = gatherer, file.tell()

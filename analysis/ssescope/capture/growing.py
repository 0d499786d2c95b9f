"""A capture that is still being written."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from ssescope.capture.lines import BLOCK_BYTES, LineReader
from ssescope.capture.records import Hole, Record
from ssescope.capture.streams import Assembler, RecordedStream
from ssescope.findings import FileFindings


class GrowingCapture:
    """Call `read` again and again."""

    def __init__(self, path: str) -> None:
        self.findings = FileFindings(path)
        self._path = Path(path)
        self._position = 0
        self._inode: int | None = None
        self._lines = LineReader(self.findings)
        self._assembler = Assembler(self.findings.file)
        self._last_news: dict[str, tuple[int, float | None]] = {}  # by id: records seen, and when

    def read(self) -> Iterator[RecordedStream]:
        """The streams that have ended since the last call."""
        return self._assembler.ended(self._new_records())

    def newly_silent(self, seconds: float) -> Iterator[RecordedStream]:
        """The open streams of the current run that have just passed `seconds` with no record.

        It goes by this machine's clock, since the capture's may be another's.
        """
        now, earlier, gatherer = time.monotonic(), self._last_news, self._assembler.gatherer
        self._last_news = {}
        for stream in gatherer.open.values():
            records = len(stream.chunks) + (stream.response is not None)
            seen, since = earlier.get(stream.id, (None, None))
            since = since if seen == records else now
            if since is not None and now - since >= seconds and stream.run is gatherer.run:
                since = None
                yield stream
            self._last_news[stream.id] = records, since

    def unended(self) -> list[RecordedStream]:
        """The streams that are still open, once the watching stops."""
        return self._assembler.unended()

    def _new_records(self) -> Iterator[Sequence[Record | Hole]]:
        try:
            status = self._path.stat()
        except FileNotFoundError:  # not made yet, or being rotated
            return
        if status.st_size < self._position or self._inode not in (None, status.st_ino):
            self._position, self._lines = 0, LineReader(self.findings)
        self._inode = status.st_ino
        with self._path.open("rb") as file:
            file.seek(self._position)
            while block := file.read(BLOCK_BYTES):
                self._position += len(block)
                yield self._lines.feed(block)

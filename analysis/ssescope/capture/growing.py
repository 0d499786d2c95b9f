"""A capture that is still being written."""

import io
import time
from collections.abc import Iterator
from pathlib import Path

from ssescope import limits
from ssescope.capture.lines import LineReader
from ssescope.capture.streams import Assembler, RecordedStream
from ssescope.findings import FileFindings


class GrowingCapture:
    """Call `read` again and again. `start` is the offset of a line, to leave out what came before."""

    def __init__(self, path: str, start: int = 0) -> None:
        self.findings = FileFindings(path)
        self._path = Path(path)
        self._position = start
        self._inode: int | None = None
        self._unfinished_line = bytearray()
        self._lines = LineReader(self.findings)
        self._assembler = Assembler(self.findings.file)
        self._last_news: dict[str, tuple[int, float | None]] = {}  # by id: records seen, and when

    def read(self) -> Iterator[RecordedStream]:
        """The streams that have ended since the last call."""
        for block in self._new_lines():
            yield from self._assembler.ended(self._lines.read(io.BytesIO(block)))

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

    def _new_lines(self) -> Iterator[bytes]:
        try:
            status = self._path.stat()
        except FileNotFoundError:  # between a rotation's two steps
            return
        if status.st_size < self._position or self._inode not in (None, status.st_ino):
            self._position = self._lines.lines = 0
            self._unfinished_line.clear()
        self._inode = status.st_ino
        with self._path.open("rb") as file:
            file.seek(self._position)
            while block := file.read(limits.MIB):
                self._position += len(block)
                lines, line_end, rest = block.rpartition(b"\n")
                if line_end:
                    whole, self._unfinished_line = (
                        bytes(self._unfinished_line) + lines + line_end,
                        bytearray(),
                    )
                    yield whole
                if len(self._unfinished_line) <= limits.LINE_BYTES:
                    self._unfinished_line += rest

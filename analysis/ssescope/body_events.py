"""A whole body's events, as the analyzer reads them: in a few large batches, and past the standard's end."""

from collections.abc import Iterator

from ssescope import limits
from ssescope.checks.framing import is_html
from ssescope.dialects.base import DONE, split_payloads
from ssescope.lenient import is_too_nested
from ssescope.sse import Events, Parser

_BATCH_BYTES = limits.MIB
_FIELD_NAMES = (b"event", b"data", b"id", b"retry")


class BodyEvents:
    """Iterate it once."""

    def __init__(self, data: bytes | bytearray) -> None:
        self.ends_in_line = self.ends_in_payload = False
        self._data = data
        self._parser = Parser()

    def __iter__(self) -> Iterator[Events]:
        for start in range(0, len(self._data), _BATCH_BYTES):
            yield self._parser.feed(memoryview(self._data)[start : start + _BATCH_BYTES])
        if self._parser.pending:
            yield self._last_event()

    @property
    def ends_in_oversized_event(self) -> bool:
        return self._parser.skipping

    @property
    def unfinished_offset(self) -> int:
        return len(self._data) - self._parser.pending

    def is_event_stream(self, batches: list[Events]) -> bool:
        """Given all the batches. Also true of a body too short to be anything else."""
        if any(events.framed or events.oversized for events in batches):
            return any(batches) or not is_html(self._data)  # a page's CSS can pass for a comment
        if self._data.isspace():
            return True
        text = self._data[:64].decode("utf-8-sig", errors="ignore").strip().encode()
        return len(self._data) < 64 and any(name.startswith(text) for name in _FIELD_NAMES)

    def _last_event(self) -> Events:
        """The standard discards an event with no blank line after it. Read it if its data is whole."""
        events = self._parser.unfinished()
        data = events.data[0].strip() if events else b""
        if data and not is_too_nested(data) and (data.endswith(DONE) or split_payloads(data)[1]):
            return events
        last_line = self._data[max(self._data.rfind(b"\n"), self._data.rfind(b"\r")) + 1 :][:1]
        self.ends_in_line = bool(last_line)
        self.ends_in_payload = data.startswith(b"{") or last_line in (b"d", b"e")
        return Events(strays=events.strays, comment_offsets=events.comment_offsets, framed=events.framed)

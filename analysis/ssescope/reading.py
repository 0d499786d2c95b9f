"""One stream read from its bytes to its message, with everything found wrong on the way."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ssescope import dialects, limits
from ssescope.arrays import NO_INTS, Ints
from ssescope.body import read_body
from ssescope.capture.streams import RecordedStream
from ssescope.checks import answer, framing, transport
from ssescope.dialects import Dialect, PlainSse
from ssescope.dialects.base import DONE, split_payloads
from ssescope.findings import Findings
from ssescope.lenient import is_too_nested
from ssescope.results import Outcome
from ssescope.sse import Events, Parser

_FEED_BYTES = limits.MIB
_FIELD_NAMES = (b"event", b"data", b"id", b"retry")


class Reading:
    def __init__(self, stream: RecordedStream) -> None:
        self.stream = stream
        self.headers = stream.response_headers()
        self.body = read_body(stream.chunks, self.headers.get("content-encoding"))
        self.findings = Findings()
        self.event_offsets: Ints = NO_INTS
        self.event_ends: Ints = NO_INTS
        self.comment_ends: list[int] = []
        self.media_type = self.headers.get("content-type", "").partition(";")[0].split(",")[0].strip().lower()
        self.streaming = self._asked_for_stream() or self.media_type == framing.EVENT_STREAM
        self._asked = dialects.asked_for(stream.url.path)
        self._parser = Parser()
        self._cut_at: int | None = None  # where an event starts that the body ends inside

        ended_normally = stream.end_reason == "complete"
        transport.check_response(stream, self.body.data, self.findings)
        if self.findings:
            self.reader = self._new_reader(self._asked)
        else:
            framing.check_decoding(self.body, ended_normally, self.findings)
            self.reader = self._read_body()
        self.outcome = self._conclude(ended_normally)

    def _asked_for_stream(self) -> bool:
        request, url = self.stream.request, self.stream.url
        if url.path.endswith(":streamGenerateContent"):  # without alt=sse, the answer is one JSON array
            return "alt=sse" in url.query or not self.body.data.startswith(b"[")
        if request and request.params is not None:
            accepted = "".join(value for name, value in request.headers if name.lower() == "accept")
            if request.params.get("stream") or "stream=true" in url.query:
                return True
            return accepted.strip() == framing.EVENT_STREAM and dialects.asked_for(url.path) is None
        # Nothing says what was asked, so a whole answer is taken to be what was wanted.
        answers = framing.json_objects(self.body.data)
        return not answers or any(each.get("error") for each in answers) or (self.stream.status or 200) >= 300

    def _new_reader(self, dialect: type[Dialect[Any]] | None) -> Dialect[Any]:
        return (dialect or PlainSse)(
            self.findings, dialects.owner_of, self.stream.params, self.stream.url.query
        )

    def _read_body(self) -> Dialect[Any]:
        batches = self._batches(self._parser)
        dialect, seen = dialects.recognise(batches)
        if dialect is None and not self._is_event_stream(seen):
            return self._read_whole()
        self.streaming |= any(events.framed for events in seen)
        reader = self._new_reader(dialect or self._asked)
        if self._asked and dialect in dialects.DIALECTS and dialect is not self._asked:
            self.findings.add(
                "foreign-event", f"The URL asks for {self._asked.name}, and {reader.name} comes.", 1
            )
        if self.body.data:
            framing.check_media_type(self.media_type, self.findings)
            framing.check_utf8(self.body.data, self.findings)
        offsets, ends = [], []
        for events in itertools.chain(seen, batches):
            framing.check_skipped(events, self.findings)
            reader.read(events)
            offsets.append(events.offsets)
            ends.append(events.ends)
            self.comment_ends += events.comment_ends
        self.event_offsets, self.event_ends = _joined(offsets), _joined(ends)
        return reader

    def _batches(self, parser: Parser) -> Iterator[Events]:
        data = memoryview(self.body.data)
        for start in range(0, len(data), _FEED_BYTES):
            yield parser.feed(data[start : start + _FEED_BYTES])
        if parser.pending:
            yield self._last_event(parser)

    def _last_event(self, parser: Parser) -> Events:
        """The standard discards an event with no blank line after it. Read it if its data is whole."""
        events = parser.unfinished()
        data = events.data[0].strip() if events else b""
        if data and not is_too_nested(data) and (data.endswith(DONE) or split_payloads(data)[1]):
            return events
        if not self.body.data.endswith((b"\n", b"\r")) or data.startswith(b"{"):
            self._cut_at = len(self.body.data) - parser.pending
        return Events(strays=events.strays, comment_ends=events.comment_ends, framed=events.framed)

    def _is_event_stream(self, batches: list[Events]) -> bool:
        """Also true of a body too empty or too broken to be anything else."""
        data = self.body.data
        if any(events.framed for events in batches):
            return any(batches) or not framing.is_html(data)
        if self.findings or any(events.oversized for events in batches):
            return True
        text = data[:64].decode("utf-8-sig", errors="ignore").strip().encode()
        return any(name.startswith(text) for name in _FIELD_NAMES) and (
            bool(text) or len(data) <= 64 or data.isspace()
        )

    def _read_whole(self) -> Dialect[Any]:
        """A body that is no event stream. If it is a whole answer it was billed, wanted or not."""
        self._cut_at = None
        answers = framing.json_objects(self.body.data)
        for dialect in dialects.DIALECTS:
            reader = dialect(Findings(), dialects.owner_of, {}, "")
            for reader.at, whole in enumerate(answers, 1):
                reader.read_whole(whole)
            reader.finish(failed=True, ended_normally=True)
            if reader.terminal and (dialect is self._asked or not self.streaming or self._asked is None):
                break
        else:
            reader = self._new_reader(self._asked)
        if self.streaming or framing.error_in(self.body.data) or framing.is_html(self.body.data):
            framing.report_not_a_stream(self.body.data, self.findings)
        return reader

    def _conclude(self, ended_normally: bool) -> Outcome:
        reader, findings = self.reader, self.findings
        failed = not transport.FAILURES.isdisjoint(findings) or reader.message.error is not None
        reader.finish(failed, ended_normally)
        answer.parse_inputs(reader.message, findings)
        finished = reader.terminal is not None
        if isinstance(reader, PlainSse):
            unreadable = "undecodable-body" in findings or self.body.oversized
            finished = ended_normally and self._cut_at is None and not unreadable
        outcome = transport.outcome_of(failed, reader.truncated, finished, self.stream.end_reason)
        if reader.events:
            answer.check_answer(reader, outcome)
        reading_ended = self.body.oversized or self._parser.skipping
        if not failed and not finished and not reading_ended:
            size = len(self.body.data)
            transport.report_early_end(
                self.stream, reader.events, size, self._cut_at, reader.ending, findings
            )
        return outcome

    def locate_findings(self) -> None:
        """Give each finding the event, offset and excerpt that its other coordinates imply."""
        for finding in self.findings.values():
            end = None
            if finding.event and finding.offset is None and finding.event <= len(self.event_offsets):
                finding.offset = int(self.event_offsets[finding.event - 1])
                end = int(self.event_ends[finding.event - 1])
            elif finding.offset is not None and finding.event is None:
                index = int(self.event_ends.searchsorted(finding.offset, "right"))
                if index < len(self.event_ends) and self.event_offsets[index] <= finding.offset:
                    finding.event = index + 1
            if finding.excerpt is None and finding.offset is not None:
                finding.excerpt = framing.excerpt_at(self.body.data, finding.offset, end) or None

    def events(self) -> Iterator[Events]:
        """The events again, for a view that shows them: results keep only their numbers."""
        return self._batches(Parser()) if self.reader.events else iter(())


def _joined(arrays: list[Ints]) -> Ints:
    return arrays[0] if len(arrays) == 1 else np.concatenate([NO_INTS, *arrays])

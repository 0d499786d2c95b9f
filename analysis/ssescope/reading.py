"""One stream read from its bytes to its message, with everything found wrong on the way."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ssescope import dialects
from ssescope.arrays import NO_INTS, Ints
from ssescope.body import GZIP_MAGIC, read_body
from ssescope.body_events import BodyEvents
from ssescope.capture.streams import RecordedStream
from ssescope.checks import answer, framing, transport
from ssescope.dialects import Dialect, PlainSse
from ssescope.findings import Findings
from ssescope.results import Outcome
from ssescope.sse import Events


class Reading:
    """Call `parse`, `read` and `conclude`, in that order. They are apart so that a batch can share each."""

    reader: Dialect[Any]
    outcome: Outcome

    def __init__(self, stream: RecordedStream) -> None:
        self.stream = stream
        self.url = stream.url
        self.headers = stream.response_headers()
        self.body = read_body(stream.chunks, self._content_encoding())
        self.findings = Findings()
        self.event_offsets: Ints = NO_INTS
        self.event_ends: Ints = NO_INTS
        self.comment_offsets: list[int] = []
        self._media_type = framing.media_type(self.headers.get("content-type", ""))
        self._asked = dialects.asked_for(self.url.path)
        self._events = BodyEvents(self.body.data)
        self.streaming = self._expects_stream()
        self._dialect: type[Dialect[Any]] | None = None
        self._batches: Iterable[Events] | None = None  # None if the body is no event stream

    def parse(self) -> None:
        """As far as it takes to tell whether the body is an event stream, and in which dialect."""
        transport.check_response(self.stream, self.body.data, self.findings)
        if self.findings:
            self._batches = ()
            return
        framing.check_decoding(self.body, self.stream.end_reason == "complete", self.findings)
        batches = iter(self._events)
        dialect, seen = dialects.recognise(batches)
        if not (dialect or self.findings or self._events.is_event_stream(seen)):
            return
        self._dialect, self._batches = dialect, itertools.chain(seen, batches)
        self.streaming = self.streaming or any(events.framed for events in seen)
        if self._asked and dialect and dialect not in (self._asked, PlainSse):
            self.findings.add(
                "foreign-event", f"The URL asks for {self._asked.name}, and {dialect.name} comes.", 1
            )
        if self.body.data:
            framing.check_media_type(self._media_type, self.findings)
        if self.body.encoding or not self.stream.chunks.is_text:
            framing.check_utf8(self.body.data, self.findings)

    def read(self) -> None:
        if self._batches is None:
            self.reader = self._read_whole()
            return
        self.reader = self._new_reader(self._dialect or self._asked)
        offsets, ends = [], []
        for events in self._batches:
            framing.check_skipped(events, self.findings)
            self.reader.read(events)
            offsets.append(events.offsets)
            ends.append(events.ends)
            self.comment_offsets += events.comment_offsets
        self.event_offsets, self.event_ends = _joined(offsets), _joined(ends)

    def conclude(self) -> None:
        ended_normally = self.stream.end_reason == "complete"
        reader, findings, events = self.reader, self.findings, self._events
        is_cut = events.ends_in_line if isinstance(reader, PlainSse) else events.ends_in_payload
        cut_at = events.unfinished_offset if is_cut and self._batches is not None else None
        failed = not transport.FAILURES.isdisjoint(findings) or reader.message.error is not None
        reader.finish(failed, ended_normally)
        answer.parse_inputs(reader.message, findings)
        ended_by_limit = bool(self.body.oversized) or self._events.ends_in_oversized_event
        if isinstance(reader, PlainSse):
            finished = (
                ended_normally and cut_at is None and not (ended_by_limit or "undecodable-body" in findings)
            )
        else:
            finished = reader.terminal is not None
        self.outcome = transport.outcome_of(
            failed, bool(reader.truncated_by), finished, self.stream.end_reason
        )
        if reader.events:
            answer.check_answer(reader, self.outcome)
        if not (failed or finished or ended_by_limit):
            transport.report_early_end(self.stream, reader, len(self.body.data), cut_at)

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
        return iter(BodyEvents(self.body.data if self.reader.events else b""))

    def _content_encoding(self) -> str | None:
        """If the capture lacks the headers, nobody can say that they failed to declare gzip."""
        if not self.headers and self.stream.chunks.body.startswith(GZIP_MAGIC):
            return "gzip"
        return self.headers.get("content-encoding")

    def _expects_stream(self) -> bool:
        request, data = self.stream.request, self.body.data
        if self.stream.params.get("stream") or "stream=true" in self.url.query:
            return True
        if self.url.path.endswith(":streamGenerateContent"):  # without alt=sse, it answers in one JSON array
            return "alt=sse" in self.url.query or not data.startswith(b"[")
        answers = framing.json_objects(data)
        if request and request.params is not None and (self._asked or "stream" in request.params):
            return self._media_type == framing.EVENT_STREAM and not answers
        if request and [value for name, value in request.headers if name.lower() == "accept"] == [
            framing.EVENT_STREAM
        ]:
            return True
        # Nothing says what was asked, so a whole answer is taken to be what was wanted.
        return not answers or any(each.get("error") for each in answers) or (self.stream.status or 200) >= 300

    def _new_reader(self, dialect: type[Dialect[Any]] | None) -> Dialect[Any]:
        return (dialect or PlainSse)(self.findings, dialects.owner_of, self.stream.params, self.url.query)

    def _read_whole(self) -> Dialect[Any]:
        """A body that is no event stream. If it is a whole answer it was billed, wanted or not."""
        data = self.body.data
        if self.streaming or framing.error_in(data) or framing.is_html(data):
            framing.report_not_a_stream(data, self.findings)
        answers = framing.json_objects(data)
        for dialect in [self._asked] if self.streaming and self._asked else dialects.DIALECTS:
            reader = dialect(Findings(), dialects.owner_of, {}, "")  # rules about streams do not apply
            for reader.at, whole in enumerate(answers, 1):
                reader.read_whole(whole)
            if reader.terminal or reader.message.parts or reader.message.stop_reason:
                return reader
        return self._new_reader(self._asked)


def _joined(arrays: list[Ints]) -> Ints:
    return arrays[0] if len(arrays) == 1 else np.concatenate([NO_INTS, *arrays])

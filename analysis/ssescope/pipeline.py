"""A recorded stream in, its result out."""

import itertools
import math
from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from ssescope.analyzed import Analysis
from ssescope.capture.streams import RecordedStream
from ssescope.checks import transport
from ssescope.checks.losses import excuse_losses
from ssescope.checks.waits import check_waits
from ssescope.clock import iso_time
from ssescope.dialects.base import Dollars
from ssescope.lenient import salvage
from ssescope.measure import timing
from ssescope.measure.buffering import judge
from ssescope.measure.prices import PriceList
from ssescope.reading import Reading
from ssescope.results import Buffering, Finding, StreamResult, Timing
from ssescope.timeline import Timeline

_BATCH_BYTES = 1 << 18
_STREAM_BYTES = 2000  # what a stream holds beside its body
_REQUEST_ID_HEADERS = ("request-id", "x-request-id", "apim-request-id", "x-amzn-requestid")
_STATED_COST_HEADER = "x-litellm-response-cost"


class Options(Struct, frozen=True, kw_only=True):
    stall_after_s: float = 30.0
    ignore: frozenset[str] = frozenset()  # rule codes
    prices: PriceList = field(default_factory=PriceList.load)
    since: float | None = None  # Unix time; selects streams by their start
    until: float | None = None

    def selects(self, stream: RecordedStream) -> bool:
        if self.since is None and self.until is None:
            return True
        started = stream.started
        return started is not None and (self.since or -math.inf) <= started < (self.until or math.inf)


def analyze_stream(stream: RecordedStream, options: Options) -> Analysis:
    return _analyze([Reading(stream)], options)[0]


def analyze_streams(streams: Iterable[RecordedStream], options: Options) -> Iterator[Analysis]:
    """The same as one by one, and a third faster on short streams."""
    batch, size = [], 0
    for stream in streams:
        batch.append(Reading(stream))
        size += len(batch[-1].body.data) + _STREAM_BYTES
        if size >= _BATCH_BYTES:
            yield from _analyze(batch, options)
            batch, size = [], 0
    yield from _analyze(batch, options)


def _analyze(readings: list[Reading], options: Options) -> list[Analysis]:
    """A step at a time for all, so that each step's code stays in the processor's cache."""
    for reading in readings:
        reading.parse()
    for reading in readings:
        reading.read()
    for reading in readings:
        reading.conclude()
    timelines = list(map(_timeline, readings))
    verdicts = list(map(_verdict, readings, timelines))
    timings = list(map(_timing, readings, timelines, verdicts))
    for reading, timeline in zip(readings, timelines, strict=True):
        if timeline and reading.streaming and transport.NOT_CHECKED_FURTHER.isdisjoint(reading.findings):
            check_waits(timeline, reading.reader.pings, options.stall_after_s, reading.findings)
    results = map(_result, readings, verdicts, timings, itertools.repeat(options))
    return list(map(Analysis, results, readings, timelines))


def _result(
    reading: Reading, buffering: Buffering | None, times: Timing | None, options: Options
) -> StreamResult:
    stream = reading.stream
    reader, started = reading.reader, stream.started
    message, usage = reader.message, reader.message.bill.usage
    requested_model = _requested_model(stream)
    return StreamResult(
        file=stream.file,
        id=stream.id,
        label=stream.run.label if stream.run else None,
        started_at=None if started is None else iso_time(started),
        ended_at=iso_time(stream.end.t) if stream.end and stream.end.t is not None else None,
        host=reading.url.netloc.rpartition("@")[2].lower() or None,
        path=reading.url.path or None,
        dialect=reader.name,
        streaming=reading.streaming,
        model=message.model or None,
        requested_model=requested_model,
        request_id=next(filter(None, map(reading.headers.get, _REQUEST_ID_HEADERS)), None),
        message_id=message.id or None,
        request_sha256=stream.request.body_sha256 if stream.request else None,
        status=stream.status,
        outcome=reading.outcome,
        end_reason=stream.end_reason,
        stop_reason=message.stop_reason,
        events=reader.events,
        usage=usage,
        usage_is_lower_bound=usage is not None and reader.terminal is None,
        cost_usd=options.prices.cost(message.bill, message.model or requested_model, started),
        stated_cost_usd=_stated_cost(reading),
        timing=times,
        buffering=buffering,
        findings=_reported(reading, options) if reading.findings or stream.holes else [],
    )


def _timeline(reading: Reading) -> Timeline | None:
    stream, body = reading.stream, reading.body
    has_times = stream.chunks or any(
        record and record.t is not None for record in (stream.response, stream.end)
    )
    if body.chunk_times is None or not has_times:
        return None
    return Timeline(reading, body.chunk_times)


def _verdict(reading: Reading, timeline: Timeline | None) -> Buffering | None:
    return judge(reading, timeline) if reading.streaming else None


def _timing(reading: Reading, timeline: Timeline | None, buffering: Buffering | None) -> Timing | None:
    if timeline is None:
        return None
    if buffering is None:
        return timing.measure_call(timeline)
    return timing.measure_stream(
        timeline, reading.reader.message, buffering, reading.reader.terminal is not None
    )


def _reported(reading: Reading, options: Options) -> list[Finding]:
    """In the order of the body."""
    reading.locate_findings()
    excuse_losses(reading.stream, reading.body.chunk_ends, reading.event_ends, reading.findings)
    findings = [
        finding
        for code, finding in reading.findings.items()
        if code not in options.ignore and (reading.streaming or code in transport.OF_ANY_CALL)
    ]
    return sorted(findings, key=lambda finding: math.inf if finding.offset is None else finding.offset)


def _requested_model(stream: RecordedStream) -> str | None:
    if isinstance(model := stream.params.get("model"), str):
        return model
    _, named, rest = stream.url.path.rpartition("/models/")  # Gemini and Vertex name it in the path
    return rest.partition(":")[0] if named else None


def _stated_cost(reading: Reading) -> float | None:
    stated = reading.reader.message.bill.stated_cost_usd
    if stated is None and _STATED_COST_HEADER in reading.headers:
        # A stream's headers leave before its cost is known, and say 0.
        return salvage(reading.headers[_STATED_COST_HEADER], Dollars) or None
    return stated

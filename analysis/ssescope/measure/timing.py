"""One stream's timing figures."""

from collections.abc import Sequence
from typing import cast

from ssescope.arrays import Floats
from ssescope.message import Message
from ssescope.results import Buffering, Timing
from ssescope.timeline import Timeline

_SHORTEST_SPAN_S = 0.02  # content that arrives within this says nothing about the model's pace


def percentile(ordered: Floats | Sequence[float], share: float) -> float:
    """numpy's default percentile of sorted values, without the 50 µs that its call takes."""
    position = share * (len(ordered) - 1)
    below = int(position)
    low, high = ordered[below], ordered[below + (position > below)]
    return float(low + (high - low) * (position - below))


def _seconds(value: float) -> float:
    return round(value * 1e6) / 1e6  # a Unix time in a float is no finer


def measure_call(timeline: Timeline) -> Timing:
    """All that a call that was not streamed can tell."""
    timing = Timing()
    if (start := timeline.requested) is not None:
        if timeline.answered is not None:
            timing.headers_s = _seconds(timeline.answered - start)
        if len(timeline.chunk_times):
            timing.duration_s = _seconds(timeline.chunk_times.item(-1) - start)
    return timing


def measure_stream(timeline: Timeline, message: Message, buffering: Buffering, finished: bool) -> Timing:
    timing, events, content = Timing(), timeline.event_times, timeline.content_times
    if (start := timeline.requested) is not None:
        if timeline.answered is not None:
            timing.headers_s = _seconds(timeline.answered - start)
        if len(events):
            timing.duration_s = _seconds(events.item(-1) - start)
        if len(content):
            timing.ttft_s = _seconds(content.item(0) - start)
            timing.last_token_s = _seconds(content.item(-1) - start)
            if firsts := [part.events[0] for part in message.parts if part.kind == "text" and part.events]:
                timing.first_text_s = _seconds(events.item(min(firsts) - 1) - start)
    timing.silence_max_s = _seconds(_longest_silence(timeline)) or None
    if len(content) > 1:
        differences = content[1:] - content[:-1]
        differences.sort()
        gaps = cast(
            Sequence[float], differences.data
        )  # gives Python's floats, which are quicker than numpy's
        timing.gap_p50_s = _seconds(percentile(gaps, 0.50))
        timing.gap_p95_s = _seconds(percentile(gaps, 0.95))
        timing.gap_p99_s = _seconds(percentile(gaps, 0.99))
        timing.gap_max_s = _seconds(gaps[-1])
        span = content.item(-1) - content.item(0)
        tokens = _streamed_tokens(message) if finished and not _is_skewed_by_lag(timeline, span) else None
        if tokens and tokens > 1 and span >= _SHORTEST_SPAN_S and buffering.cause is None:
            timing.tokens_per_s = round((tokens - 1) / span * 1000) / 1000
            timing.inter_token_s = _seconds(span / (tokens - 1))
    return timing


def _longest_silence(timeline: Timeline) -> float:
    life = timeline.signs_of_life
    silences = life[1:] - life[:-1]
    return silences.item(silences.argmax())  # a quarter of the time of `max`


def _is_skewed_by_lag(timeline: Timeline, span: float) -> bool:
    """Whether the first or last content was stamped late enough to change the pace by a twentieth."""
    if not any(lag.seconds > span / 20 for lag in timeline.lags):
        return False
    return bool(timeline.in_lag(timeline.content_times[[0, -1]]).any())


def _streamed_tokens(message: Message) -> int | None:
    """The output count, if it is the count of what was streamed: not where reasoning is hidden."""
    if len(message.bill.items) != 1:
        return None
    usage = message.bill.items[0].usage
    thoughts = [part for part in message.parts if part.kind == "reasoning"]
    if usage.reasoning is None:
        hidden = not all(part.pieces for part in thoughts)
    else:  # a token is two characters at least, in the languages that models reason in; less is a summary
        hidden = sum(len(part.text) for part in thoughts) < 2 * usage.reasoning
    return None if hidden else usage.output

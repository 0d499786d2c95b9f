"""Whether a stream was delivered as it was generated, judged from the client's side alone.

Each accusation needs a mark that a relay leaves and a model does not: text in equal slices, lumps that
end inside events, a whole answer faster than any model writes, or lumps on a clock. Slowness, long gaps
and bursts prove nothing. docs/relays.md explains the thresholds.
"""

from collections import Counter

import numpy as np

from ssescope.arrays import Floats, Ints
from ssescope.measure.fixes import fix_for
from ssescope.measure.lumps import CHARACTERS_A_TOKEN, JITTER_S, TOGETHER_S, Lumps
from ssescope.measure.slices import slice_size
from ssescope.measure.timing import percentile
from ssescope.reading import Reading
from ssescope.results import Buffering, Cause, Verdict
from ssescope.timeline import Timeline

_LONG_WAIT_S = 0.14  # content counts as held from 0.1 s; the rest is room for a network's jitter
_LATE_START_S = 1.0  # long enough to hide the writing of an answer
_GLUE_S = 0.04  # a network may join writes this far apart: Nagle's algorithm meeting a delayed ACK
_FEW_DELTAS = 4  # the most that a bursty provider sends at a time
_FEW_TOKENS = 20  # a shorter answer may well fit one read
_FAST_TOKENS_PER_S = 400  # from here on, TCP and TLS make lumps of their own
_IMPOSSIBLE_TOKENS_PER_S = 5000  # the fastest providers reach about 3,000
_BURSTY_PERIOD_S = (0.3, 0.6)  # healthy providers are known to send bursts at these intervals
_PATTERN_SHARE = 0.6  # of lumps or deltas
_STRAGGLER_SHARE = 0.05  # of deltas, which may be held in a stream that is streamed

ASK_FOR_MORE = "Ask for a few hundred tokens of plain text, which take a model seconds to write."
RECORD_BOTH_SIDES = (
    "Record on both sides of the relay and run ssescope compare, or run ssescope check-relay against it."
)


def judge(reading: Reading, timeline: Timeline | None) -> Buffering:
    if timeline is None:
        return _undecided("The input has no arrival times.", "Record the call with ssescope record.")
    times = timeline.content_times
    count = len(times)
    gaps = times[1:] - times[:-1]
    arrivals = int(np.count_nonzero(gaps > TOGETHER_S)) + 1
    span = times.item(-1) - times.item(0) if count else 0.0
    is_paced = arrivals > max(_PATTERN_SHARE * count, 2) and span > _GLUE_S
    if timeline.parts is None:  # such events come when their server likes, so no pattern in them is a fault
        if is_paced:
            return Buffering("streamed", None, f"{count:,} events arrived over {span:.2f} s.")
        return _undecided("These events are not a model's tokens, so nothing says when they were sent.")
    if count <= _FEW_DELTAS + 1:
        if is_paced:
            return _streamed(count, arrivals, span)
        came = f"Only {count} delta{'s' * (count > 1)} came" if count else "No content came"
        return _undecided(f"{came}, which shows no pace.", ASK_FOR_MORE)
    if times.item(0) - timeline.origin >= _LATE_START_S and (sliced := _in_slices(reading, timeline, gaps)):
        return sliced
    if is_paced and np.count_nonzero(gaps > _LONG_WAIT_S) < _STRAGGLER_SHARE * count:
        return _streamed(count, arrivals, span)
    lumps = Lumps(reading, timeline)
    return (
        _in_torn_lumps(reading, lumps)
        or _all_at_once(reading, timeline, lumps)
        or _in_whole_lumps(reading, lumps)
        or _streamed(count, arrivals, span)
    )


def named_verdict(verdict: Verdict, cause: Cause | None) -> str:
    return f"{verdict} ({cause})" if cause else verdict


def _streamed(deltas: int, arrivals: int, span: float) -> Buffering:
    lumps = f" in {arrivals:,} lumps" if 1 < arrivals <= _PATTERN_SHARE * deltas else ""
    return Buffering("streamed", None, f"{deltas:,} deltas arrived{lumps} over {span:.2f} s.")


def _undecided(evidence: str, measurement: str = RECORD_BOTH_SIDES) -> Buffering:
    return Buffering("inconclusive", None, evidence, measurement)


def _accused(verdict: Verdict, cause: Cause, evidence: str, reading: Reading) -> Buffering:
    if cause == "compression":
        evidence += f" The body is {reading.body.encoding}-encoded."
    return Buffering(verdict, cause, evidence, fix_for(cause, reading.headers))


def _median(values: Floats | Ints) -> float:
    return percentile(np.sort(values).tolist(), 0.5)


def _in_slices(reading: Reading, timeline: Timeline, gaps: Floats) -> Buffering | None:
    """A late start, and then equal slices at an even pace. Either alone is innocent."""
    if not (size := slice_size(timeline, reading.reader.message.bill.usage)):
        return None
    first = timeline.content_times.item(0)
    wait, pace = first - timeline.origin, float(gaps.mean())
    seen = f"No content came for {wait:.1f} s, then {len(gaps) + 1:,} deltas in {size}-character slices"
    is_even = percentile(np.sort(abs(gaps - pace)), 0.75) < max(0.4 * pace, min(0.9 * pace, TOGETHER_S))
    if is_even and timeline.lag_within(timeline.origin, first) < wait / 2 and pace * len(gaps) > _GLUE_S:
        return _accused("buffered", "fake-streaming", f"{seen}, one every {pace * 1000:.0f} ms.", reading)
    if pace > TOGETHER_S and _median(gaps) > TOGETHER_S / 5:
        return _undecided(f"{seen}: a hop cuts the text anew, but may do so as it comes.")
    return None


def _in_torn_lumps(reading: Reading, lumps: Lumps) -> Buffering | None:
    """A buffer or a compressor lets go where it is full, and the rest of that event has to wait."""
    if not (cause := cause_of_tears(reading, lumps)):
        return None
    torn, waits, deltas = lumps.torn[:-1], lumps.waits[1:], lumps.deltas
    held = torn & (waits > _LONG_WAIT_S)
    if len(torn) <= 2 and lumps.waits[0] >= _LATE_START_S and deltas[0] >= _FEW_TOKENS:
        # A buffer that filled just before the end: what follows it tells how slowly it filled.
        held[0] |= torn[0] and waits[0] > max(_GLUE_S, 4 * deltas[1] / _FAST_TOKENS_PER_S)
    # The last wait is also the server's own time to close the answer, so it counts only after a held lump.
    held[-1] &= lumps.waits[-2] > _LONG_WAIT_S and lumps.durations[-2] < waits[-1] / 7
    count = np.count_nonzero(held)
    if count < len(torn) / 5 or count * max(1, _median(deltas[:-1]) / 2) < _STRAGGLER_SHARE * deltas.sum():
        return None
    if count < 2 and reading.reader.terminal is None:
        return _undecided("The stream stopped early, after a lump that ended inside an event.", ASK_FOR_MORE)
    seen = _describe(lumps)
    pace = max((deltas[1:][held] / waits[held]).max(), deltas[1:].sum() / (lumps.times[-1] - lumps.times[0]))
    if pace > _FAST_TOKENS_PER_S:
        return _undecided(f"{seen}, but so fast that the network may have made the lumps.")
    if cause == "timer":
        seen += f", one every {_median(waits[held]):.2f} s"
    elif size := _usual_size(lumps):
        seen += f", mostly of exactly {size:,} bytes"
    elif len(torn) == 1:
        seen += f", the first of {lumps.sizes[0]:,} bytes"
    wait = _median(waits[held])
    cuts = f"{np.count_nonzero(torn):,} ended inside an event, whose rest came {wait:.2f} s later"
    return _accused("batched", cause, f"{seen}." if cause == "timer" else f"{seen}; {cuts}.", reading)


def cause_of_tears(reading: Reading, lumps: Lumps) -> Cause | None:
    """What cuts the stream, if most of its lumps end inside events."""
    if np.count_nonzero(lumps.torn[:-1]) <= _PATTERN_SHARE * (len(lumps) - 1):
        return None
    if _usual_size(lumps):
        return "size"
    if period := _period(lumps, lumps.deltas.astype(np.float64)):
        # A steady model fills a compressor's block at a steady rate too, but slowly and to a steadier size.
        sizes, waits = lumps.sizes[1:-1], lumps.waits[1:-1]
        if period < _BURSTY_PERIOD_S[0] or _unevenness(sizes) > 1.5 * _unevenness(waits):
            return "timer"
    return "compression" if reading.body.encoding else "size"


def _all_at_once(reading: Reading, timeline: Timeline, lumps: Lumps) -> Buffering | None:
    """The whole answer came in far less time than it took to start."""
    times = timeline.content_times
    first, last = times.item(0), times.item(-1)
    wait, span = first - timeline.origin, last - first
    if span > _GLUE_S and (np.count_nonzero(lumps.deltas) > 1 or span > wait / 5):
        return None
    prose = max(sum(len(part.pieces) for part in timeline.prose), _characters(timeline) / CHARACTERS_A_TOKEN)
    tokens, has_length = max(prose, len(times)), "content-length" in reading.headers
    if span > max(_GLUE_S, 2 * tokens / _IMPOSSIBLE_TOKENS_PER_S) and not (
        lumps.waited_for_tcp or has_length
    ):
        return None
    seen = f"All {len(times):,} deltas arrived within {max(span * 1000, 1):.0f} ms"
    if timeline.requested is None:
        return _undecided(f"{seen}, and the time of the request is unknown.")
    seen += f", {wait:.2f} s after the request"
    if (lag := timeline.lag_within(first - TOGETHER_S - _LATE_START_S, last)) > _GLUE_S:
        blocked = f"{seen}, but the recorder itself was blocked for {lag:.2f} s."
        return _undecided(blocked, "Record again on a less busy machine.")
    if tokens < _FEW_TOKENS or wait < _LATE_START_S / 2:
        return _undecided(f"{seen}, as a short, fast or cached answer may.", ASK_FOR_MORE)
    if has_length:
        length = f"{seen}, with a Content-Length, which is only known at the end."
        return _accused("buffered", "whole-response", length, reading)
    if prose <= _FEW_DELTAS:
        return _undecided(f"{seen}, but they are tool input, which servers hold back too.", ASK_FOR_MORE)
    # Fewer tokens than a network can glue together are enough, where nothing else explains the wait.
    leeway = -TOGETHER_S if _is_unexplained(reading, timeline) else _GLUE_S
    if tokens <= _IMPOSSIBLE_TOKENS_PER_S * (span + lag + leeway):
        return _undecided(f"{seen}, as they may from a fast model after a wait.")
    return _accused(
        "buffered", "compression" if reading.body.encoding else "whole-response", f"{seen}.", reading
    )


def _characters(timeline: Timeline) -> int:
    return sum(sum(map(len, part.pieces)) for part in timeline.prose)


def _is_unexplained(reading: Reading, timeline: Timeline) -> bool:
    """Whether a finished answer began late, with no event before it and no hidden thinking to blame."""
    reader, first = reading.reader, timeline.content_times.item(0)
    usage = reader.message.bill.usage
    thought = (usage and usage.reasoning) or any(
        part.kind == "reasoning" and not part.pieces for part in reader.message.parts
    )
    pings_were_held = len(reader.pings) + len(reading.comment_offsets) >= 2
    return (
        first - timeline.origin >= _LATE_START_S
        and first - timeline.times_at(np.array([1])).item() < _LONG_WAIT_S
        and (pings_were_held or not thought)
        and reader.terminal is not None
    )


def _in_whole_lumps(reading: Reading, lumps: Lumps) -> Buffering | None:
    """Many whole events at a time. A bursty provider sends a few large deltas, and keeps no exact time."""
    if len(lumps) < 2 or lumps.deltas.max() <= _FEW_DELTAS:
        return None
    deltas, tokens = lumps.prose
    pause = np.minimum(lumps.waits, np.append(lumps.waits[1:], np.inf))  # on its nearer side
    is_sudden = lumps.durations < np.maximum(JITTER_S, pause / 4)
    is_lump = (deltas >= 3) & (lumps.waits > _LONG_WAIT_S) & is_sudden
    full = is_lump[:-1].nonzero()[0]  # the last is let go by the stream's end
    if (
        deltas[is_lump].sum() <= _PATTERN_SHARE * deltas.sum()
        or not len(full)
        or deltas[full].mean() <= _FEW_DELTAS
    ):
        return None
    seen, count = _describe(lumps), np.count_nonzero(deltas)
    follows = (deltas[1:] > 0) & (deltas[:-1] > 0)
    pace = tokens[1:][follows].sum() / max(lumps.waits[1:][follows].sum(), TOGETHER_S)
    if not 0 < pace < _FAST_TOKENS_PER_S or (reading.reader.terminal is None and count <= 3):
        return _undecided(f"{seen}, too few or too fast to tell a relay's lumps from the server's own.")

    sizes, event_bytes = lumps.sizes[full], lumps.sizes.sum() / lumps.deltas.sum()
    is_steady = len(full) > 3 and np.ptp(sizes[1:]) < event_bytes / 2
    if is_steady and not _period(lumps, deltas, tolerance=TOGETHER_S / 2):
        return _accused("batched", "size", f"{seen}, each of about {sizes.mean():,.0f} bytes.", reading)
    if period := _period(lumps, deltas):
        return _accused("batched", "timer", f"{seen}, one every {period:.2f} s.", reading)
    # No clock shows in so few or so uneven lumps, but each is far more than a provider's burst.
    filling = min(tokens[is_lump].max() / pace, lumps.waits[is_lump].max())
    is_slow = min(filling, _median(lumps.waits[full])) > _BURSTY_PERIOD_S[1]
    is_large = deltas[full].mean() >= _FEW_TOKENS or (count <= 3 and deltas[full].min() >= _FEW_TOKENS / 2)
    if is_slow and is_large:
        has_round_size = abs(sizes - 2 ** int(np.log2(sizes[0]))).max() < 2 * event_bytes
        held = f"{seen}, the largest holding {filling:.1f} s of the model's output."
        return _accused("batched", "size" if has_round_size else "timer", held, reading)
    return _undecided(f"{seen} of no steady size or period, as from a relay or a bursty provider.")


def _describe(lumps: Lumps) -> str:
    return f"{lumps.deltas.sum():,} deltas arrived in {len(lumps):,} lumps"


def _usual_size(lumps: Lumps) -> int | None:
    sizes: list[int] = lumps.sizes[:-1].tolist()
    size, count = Counter(sizes).most_common(1)[0]
    return size if count > max(1, len(sizes) / 2) else None


def _unevenness(values: Floats | Ints) -> float:
    middle = _median(values)
    return _median(abs(values.astype(np.float64) - middle)) / middle if middle > 0 else 0.0


def _period(lumps: Lumps, deltas: Floats, tolerance: float | None = None) -> float | None:
    """The interval at which lumps of many deltas come, if they keep to one."""
    carrying = deltas.nonzero()[0][:-1]  # the last is let go by the stream's end, not by the clock
    ticks = carrying[1:][carrying[1:] - carrying[:-1] == 1]
    if len(ticks) < 3 or deltas[ticks].mean() <= _FEW_DELTAS:
        return None
    intervals = lumps.waits[ticks] + lumps.durations[ticks - 1]
    period = _median(intervals)
    if tolerance is None:
        tolerance = min(JITTER_S, len(ticks) / 1000)  # a few intervals may agree by chance
        prose_deltas, tokens = lumps.prose
        counts = deltas[ticks]
        may_be_bursts = (
            _BURSTY_PERIOD_S[0] < period < _BURSTY_PERIOD_S[1]
            or tokens.sum() > 2 * prose_deltas.sum()
            or (len(ticks) < 8 and np.ptp(counts) > counts.mean() / 2 + 1)
        )
        if not may_be_bursts:
            # A timer that each lump's first token starts is late by up to a token.
            tolerance = max(JITTER_S, period / max(counts.mean(), 8))
    on_time = np.count_nonzero(abs(intervals - period) <= tolerance)
    return period if period > _LONG_WAIT_S and on_time >= _PATTERN_SHARE * len(ticks) + 1 else None

"""Whether a stream was delivered as it was generated, judged from the client's side alone.

Each accusation needs a mark that a relay leaves and a model does not: a whole answer faster than any
model writes, lumps that end inside events, lumps on a clock, or text in equal slices. Slowness, long gaps
and bursts prove nothing. docs/relays.md explains the thresholds.
"""

from collections import Counter

import numpy as np

from ssescope.arrays import Floats
from ssescope.measure.fixes import fix_for
from ssescope.measure.lumps import CHARACTERS_A_TOKEN, TOGETHER_S, Lumps
from ssescope.measure.timeline import Timeline
from ssescope.measure.timing import percentile
from ssescope.reading import Reading
from ssescope.results import Buffering, Cause, Verdict

_LONG_WAIT_S = 0.14  # content counts as held from 0.1 s; the rest is room for a network's jitter
_LATE_START_S = 1.0  # long enough to hide the writing of an answer
_FEW_DELTAS = 5  # a healthy server sends fewer than this at a time
_FEW_TOKENS = 20  # an answer this short may well fit one read
_FAST_TOKENS_PER_S = 400  # from here on, TCP and TLS make lumps of their own
_IMPOSSIBLE_TOKENS_PER_S = 5000  # the fastest providers reach about 3,000
_GLUE_S = 0.04  # a network may join writes this far apart: Nagle's algorithm meeting a delayed ACK
_JITTER_S = 0.015  # how far a network moves the ticks of a clock
_BURSTY_PERIOD_S = (0.3, 0.6)  # healthy providers are known to send bursts at these intervals
_MOST = 0.6  # the share of lumps or deltas that makes a pattern

_ASK_FOR_MORE = "Ask for a few hundred tokens of plain text, which take a model seconds to write."
_RECORD_BOTH_SIDES = (
    "Record on both sides of the relay and run ssescope compare, or run ssescope check-relay against it."
)


def judge(reading: Reading, timeline: Timeline | None) -> Buffering:
    if timeline is None:
        return _undecided("The input has no arrival times.", "Record the call with ssescope record.")
    times = timeline.content_times
    count = len(times)
    if timeline.parts is None:
        return _judge_other_events(times)
    if count < 3:
        deltas = ("No content", "Only 1 delta", "Only 2 deltas")[count]
        return _undecided(f"{deltas} came, which shows no pace.", _ASK_FOR_MORE)
    gaps = times[1:] - times[:-1]
    span = times.item(-1) - times.item(0)
    if times.item(0) - timeline.origin >= _LATE_START_S and (sliced := _in_slices(reading, timeline, gaps)):
        return sliced
    arrivals = np.count_nonzero(gaps > TOGETHER_S) + 1
    if arrivals > _MOST * count and np.count_nonzero(gaps > _LONG_WAIT_S) * 20 < count and span > _GLUE_S:
        return _streamed(count, arrivals, span)
    if count <= _FEW_DELTAS:
        if arrivals == count:
            return _streamed(count, arrivals, span)
        return _undecided(f"Only {count} deltas came, too few to show a pace.", _ASK_FOR_MORE)
    lumps = Lumps(reading, timeline)
    return (
        _in_torn_lumps(reading, lumps)
        or _all_at_once(reading, timeline)
        or _in_whole_lumps(reading, lumps)
        or _streamed(count, arrivals, span)
    )


def _streamed(deltas: int, arrivals: int, span: float) -> Buffering:
    reads = f" in {arrivals:,} lumps" if 1 < arrivals <= _MOST * deltas else ""
    return Buffering("streamed", None, f"{deltas:,} deltas arrived{reads} over {span:.2f} s.")


def _undecided(evidence: str, measurement: str = _RECORD_BOTH_SIDES) -> Buffering:
    return Buffering("inconclusive", None, evidence, measurement)


def _accused(verdict: Verdict, cause: Cause, evidence: str, reading: Reading) -> Buffering:
    if cause == "compression":
        evidence += f" The body is {reading.body.encoding}-encoded."
    return Buffering(verdict, cause, evidence, fix_for(cause, reading.headers))


def _median(values: Floats) -> float:
    return percentile(np.sort(values), 0.5)


def _judge_other_events(times: Floats) -> Buffering:
    """Such events come whenever their server likes, so no pattern in them is a fault."""
    arrivals = np.count_nonzero(times[1:] - times[:-1] > TOGETHER_S) + 1
    if arrivals >= 3 and arrivals > _MOST * len(times):
        return Buffering(
            "streamed", None, f"{len(times):,} events arrived over {times[-1] - times[0]:.2f} s."
        )
    return _undecided("These events are not a model's tokens, so nothing says when they were sent.")


def _in_slices(reading: Reading, timeline: Timeline, gaps: Floats) -> Buffering | None:
    """Fake streaming. A model's tokens differ in length, however even their pace."""
    if not any(len(p.pieces) > 2 and len(p.pieces[0]) == len(p.pieces[1]) for p in timeline.prose):
        return None
    slices = [piece for part in timeline.parts or () for piece in part.pieces[:-1]]
    size, equal = Counter(map(len, slices)).most_common(1)[0]
    if equal < max(0.9 * len(slices), 2 * _FEW_DELTAS) or len(set(slices)) <= _FEW_DELTAS:
        return None
    if not any(len(part.pieces[0]) == size for part in timeline.prose):
        return None
    text, usage = "".join(slices), reading.reader.message.bill.usage
    tokens = (usage.output or 0) - (usage.reasoning or 0) if usage else 0
    one_token_each = abs(len(gaps) + 1 - tokens) <= 0.1 * tokens
    # Tokens of digits, or of Chinese, are all about as long as each other.
    could_be_tokens = size < 4 and sum(map(str.isalpha, filter(str.isascii, text))) < len(text) / 2
    if one_token_each or could_be_tokens:
        return None
    wait, pace = timeline.content_times[0] - timeline.origin, _median(gaps)
    seen = f"No content came for {wait:.1f} s, then {equal:,} deltas of exactly {size} characters"
    if percentile(np.sort(abs(gaps - pace)), 0.75) < 0.4 * pace:
        return _accused("buffered", "fake-streaming", f"{seen}, one every {pace * 1000:.0f} ms.", reading)
    if np.count_nonzero(gaps > TOGETHER_S) > _MOST * len(gaps):
        return _undecided(f"{seen}: a hop cuts the text anew, but may do so as it comes.")
    return None


def _in_torn_lumps(reading: Reading, lumps: Lumps) -> Buffering | None:
    """A buffer or a compressor lets go where it is full, and the rest of that event has to wait."""
    torn, waits = lumps.torn[:-1], lumps.waits[1:]
    if np.count_nonzero(torn) <= _MOST * len(torn):
        return None
    deltas, sizes = lumps.deltas, lumps.sizes[:-1]
    held = torn & (waits > _LONG_WAIT_S)
    if len(torn) <= 2 and lumps.waits[0] >= _LATE_START_S and deltas[0] >= _FEW_TOKENS:
        # A buffer that filled just before the end: what follows it tells how slowly it filled.
        held[0] |= torn[0] and waits[0] > max(_GLUE_S, 4 * deltas[1] / _FAST_TOKENS_PER_S)
    if np.count_nonzero(held) < len(torn) / 5:
        return None
    if np.count_nonzero(held) < 2 and reading.reader.terminal is None:
        return _undecided("The stream stopped early, after a lump that ended inside an event.", _ASK_FOR_MORE)
    wait = _median(waits[held])
    seen = f"{deltas.sum():,} deltas arrived in {len(lumps):,} lumps"
    if (deltas[1:][held] / waits[held]).max() > _FAST_TOKENS_PER_S:
        return _undecided(f"{seen}, but so fast that TCP alone may have made the lumps.")

    size, equal = Counter(sizes.tolist()).most_common(1)[0]
    has_one_size = equal > max(1, len(sizes) / 3)
    if not has_one_size and (period := _period(lumps, deltas.astype(np.float64))):
        return _accused("batched", "timer", f"{seen}, one every {period:.2f} s.", reading)
    cause: Cause = "compression" if reading.body.encoding and not has_one_size else "size"
    if has_one_size:
        seen += f", {equal:,} of them exactly {size:,} bytes"
    elif len(sizes) == 1:
        seen += f", the first of {size:,} bytes"
    cuts = f"{np.count_nonzero(torn):,} ended inside an event, whose rest came {wait:.2f} s later"
    return _accused("batched", cause, f"{seen}; {cuts}.", reading)


def _all_at_once(reading: Reading, timeline: Timeline) -> Buffering | None:
    """The whole answer came in far less time than it took to start."""
    times, reader = timeline.content_times, reading.reader
    first, last = times.item(0), times.item(-1)
    wait, span, lag = first - timeline.origin, last - first, timeline.lag_within(timeline.origin, last)
    prose = sum(
        max(len(part.pieces), sum(map(len, part.pieces)) / CHARACTERS_A_TOKEN) for part in timeline.prose
    )
    tokens = max(prose, len(times))
    if span > max(_GLUE_S, min(wait / 5, 2 * tokens / _IMPOSSIBLE_TOKENS_PER_S)):
        return None
    seen = f"All {len(times):,} deltas arrived within {max(span * 1000, 1):.0f} ms, {wait:.2f} s after the request"
    if lag > _GLUE_S and lag > wait / 10:
        blocked = f"{seen}, but the recorder itself was blocked for {lag:.2f} s."
        return _undecided(blocked, "Record again on a less busy machine.")
    if timeline.requested is None:
        return _undecided(f"All {len(times):,} deltas arrived at once, and the request's time is unknown.")
    has_length = "content-length" in reading.headers
    if not has_length and prose < _FEW_DELTAS:
        return _undecided(f"{seen}, but they are tool input, which servers hold back too.", _ASK_FOR_MORE)
    if tokens < _FEW_TOKENS or wait < _LATE_START_S / 2:
        return _undecided(f"{seen}, as a short, fast or cached answer may.", _ASK_FOR_MORE)

    def is_impossible(seconds: float) -> bool:
        return tokens > _IMPOSSIBLE_TOKENS_PER_S * seconds

    # Too few tokens to rule out a fast model are enough where nothing else explains the wait.
    usage, pings = reader.message.bill.usage, len(reader.pings) + len(reading.comment_ends)
    thought_in_silence = pings < 2 and (
        bool(usage and usage.reasoning)
        or any(part.kind == "reasoning" and not part.pieces for part in reader.message.parts)
    )
    first_byte = timeline.times_at(np.array([1])).item()
    unexplained = (
        wait >= _LATE_START_S
        and first - first_byte < _LONG_WAIT_S
        and not thought_in_silence
        and reader.terminal is not None
    )
    if not (
        has_length
        or is_impossible(span + lag + _GLUE_S)
        or (unexplained and is_impossible(span + lag - TOGETHER_S))
    ):
        return _undecided(f"{seen}, as they may from a fast model after a wait.", _ASK_FOR_MORE)
    cause: Cause = "compression" if reading.body.encoding and not has_length else "whole-response"
    length = ", with a Content-Length, which is only known at the end" if has_length else ""
    return _accused("buffered", cause, f"{seen}{length}.", reading)


def _in_whole_lumps(reading: Reading, lumps: Lumps) -> Buffering | None:
    """Many whole events at a time. A bursty provider sends a few large deltas, and keeps no exact time."""
    if lumps.deltas.max() < _FEW_DELTAS:
        return None
    deltas, tokens = lumps.prose
    is_lump = (deltas >= 3) & (lumps.waits > _LONG_WAIT_S) & (lumps.durations < _GLUE_S)
    lumped = deltas[is_lump]
    if len(lumps) < 2 or lumped.sum() <= _MOST * deltas.sum() or lumped.max() < _FEW_DELTAS:
        return None
    full = deltas[:-1][is_lump[:-1]]
    if len(full) > 1 and full.mean() <= _FEW_DELTAS - 1:
        return None
    seen = f"{deltas.sum():,.0f} deltas arrived in {np.count_nonzero(deltas):,} lumps"
    follows = (deltas[1:] > 0) & (deltas[:-1] > 0)
    if not follows.any():
        return _undecided(f"{seen}, which may be the server's own.")
    pace = tokens[1:][follows].sum() / max(lumps.waits[1:][follows].sum(), TOGETHER_S)
    if pace > _FAST_TOKENS_PER_S or np.count_nonzero(deltas) < 3 > bool(reading.reader.terminal) * 3:
        return _undecided(f"{seen}, too fast or too few to tell a relay's from the network's.")

    sizes = lumps.sizes[deltas > 0][1:-1]
    has_one_size = len(sizes) >= 3 and np.ptp(sizes) < sizes.mean() / full.mean() / 2
    period = _period(lumps, deltas)
    if has_one_size and not _period(lumps, deltas, tolerance=TOGETHER_S / 2):
        return _accused("batched", "size", f"{seen}, each of about {sizes.mean():,.0f} bytes.", reading)
    if period:
        return _accused("batched", "timer", f"{seen}, one every {period:.2f} s.", reading)
    # Too few lumps to show a clock, but each far more than a provider's burst.
    filling = min(float(tokens[is_lump].max() / pace), float(lumps.waits[is_lump].max()))
    if np.count_nonzero(deltas) <= 5 and filling > _BURSTY_PERIOD_S[1] and lumped.max() >= 2 * _FEW_DELTAS:
        held = f"{seen}, the largest holding {filling:.1f} s of the model's output."
        return _accused("batched", "timer", held, reading)
    return _undecided(f"{seen} of no steady size or period, as from a relay or a bursty provider.")


def _period(lumps: Lumps, deltas: Floats, tolerance: float | None = None) -> float | None:
    """The interval at which lumps of many deltas come, if they keep to one."""
    carrying = deltas.nonzero()[0][:-1]  # the last is let go by the stream's end, not by the clock
    ticks = carrying[1:][np.diff(carrying) == 1]
    if len(ticks) < 2 or deltas[ticks].mean() <= _FEW_DELTAS - 1:
        return None
    intervals = lumps.waits[ticks] + lumps.durations[ticks - 1]
    period = _median(intervals)
    if tolerance is None:
        tolerance = _JITTER_S
        prose_deltas, tokens = lumps.prose
        may_be_bursts = (
            _BURSTY_PERIOD_S[0] < period < _BURSTY_PERIOD_S[1] or tokens.sum() > 2 * prose_deltas.sum()
        )
        if len(ticks) < 4:
            tolerance = TOGETHER_S / 2
        elif not may_be_bursts:  # a timer that each lump's first token starts is late by up to a token
            tolerance = max(tolerance, period / deltas[ticks].mean())
    on_time = np.count_nonzero(abs(intervals - period) <= tolerance)
    return period if period > _LONG_WAIT_S and on_time > _MOST * len(ticks) else None

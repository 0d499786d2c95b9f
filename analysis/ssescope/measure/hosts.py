"""The buffering verdict for each host: many streams can settle what one cannot."""

import math
from collections import Counter, defaultdict

from msgspec import Struct

from ssescope.measure.buffering import RECORD_BOTH_SIDES
from ssescope.measure.fixes import fix_for
from ssescope.measure.lumps import HELD_S, TOGETHER_S
from ssescope.results import Buffering, Cause, StreamResult

_MANY_STREAMS = 10
_ACCUSED_SHARE = 0.2  # of the streams judged; a relay may hold only those that it compresses
_CLOSE_FIT = 0.9  # the correlation at which a wait is taken to follow from the answer's length
_WRITING_S_AN_EVENT = 0.003  # reading a longer prompt adds less to the wait than writing does


class HostVerdict(Struct):
    host: str | None
    streams: int
    verdicts: dict[str, int]
    buffering: Buffering


class _Waits:
    """Running sums that tell whether the wait for the first token grows with the answer.

    A model that streams starts as soon on a long answer as on a short one. It cannot know which it will be.
    """

    def __init__(self) -> None:
        self.count = self.events = self.events_squared = 0
        self.wait = self.wait_squared = self.product = self.delivery = 0.0

    def add(self, events: int, wait: float, delivery: float) -> None:
        self.count += 1
        self.events += events
        self.events_squared += events * events
        self.wait += wait
        self.wait_squared += wait * wait
        self.product += events * wait
        self.delivery += delivery

    def verdict(self) -> Buffering | None:
        count = self.count
        lengths = count * self.events_squared - self.events**2
        waits = count * self.wait_squared - self.wait**2
        if count < _MANY_STREAMS or lengths <= 0 or waits <= 0:
            return None
        together = count * self.product - self.events * self.wait
        slope, fit = together / lengths, together / math.sqrt(lengths * waits)
        explained_s = slope * math.sqrt(lengths) / count  # how much of the waits' spread the lengths explain
        pace = self.delivery / self.events
        at_once = pace < slope / 5
        # An answer that trickles in looks healthy, so it takes twice the streams to say otherwise.
        is_enough = at_once or (count >= 2 * _MANY_STREAMS and fit >= (1 + _CLOSE_FIT) / 2)
        if (
            fit < _CLOSE_FIT
            or slope < max(_WRITING_S_AN_EVENT, pace / 2)
            or explained_s < HELD_S
            or not is_enough
        ):
            return None
        cause: Cause = "whole-response" if at_once else "fake-streaming"
        evidence = (
            f"Over {count:,} streams, the first token came {slope * 1000:.0f} ms later for each event that "
            f"the answer would have (correlation {fit:.2f}), "
            "so each was finished before it began to arrive."
        )
        return Buffering("buffered", cause, evidence, fix_for(cause, {}))


class _Host:
    def __init__(self) -> None:
        self.counts: Counter[tuple[str, Cause | None]] = Counter()
        self.examples: dict[tuple[str, Cause | None], Buffering] = {}
        self.waits = _Waits()
        self.spread_out = self.at_once = 0  # of the streams that are inconclusive on their own

    def add(self, result: StreamResult, buffering: Buffering) -> None:
        kind = buffering.verdict, buffering.cause
        self.counts[kind] += 1
        self.examples.setdefault(kind, buffering)
        timing = result.timing
        if not timing or timing.gap_max_s is None or timing.first_text_s is None:
            return
        wait = timing.ttft_s or 0.0
        delivery = (timing.last_token_s or 0.0) - wait
        if buffering.verdict == "inconclusive":
            self.spread_out += TOGETHER_S < (timing.gap_p50_s or 0.0) < HELD_S
            self.at_once += delivery < HELD_S / 2
        if result.stop_reason and not (result.usage and result.usage.reasoning):
            self.waits.add(result.events, wait, delivery)

    def verdict(self, verdicts: Counter[str]) -> Buffering:
        streams, streamed = verdicts.total(), verdicts["streamed"]
        if streams == 1:
            return next(iter(self.examples.values()))
        accused = verdicts["buffered"] + verdicts["batched"]
        tally = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
        seen = f"Of {streams:,} streams, {tally}."
        judged = max(accused + streamed, streams / 2)  # a host's short answers count, but for less
        if accused >= _ACCUSED_SHARE * judged and accused > bool(streamed):
            usual = self.examples[next(kind for kind, _ in self.counts.most_common() if kind[1])]
            return Buffering(usual.verdict, usual.cause, seen, usual.fix)
        if settled := self.waits.verdict():
            return settled
        if streamed > accused / _ACCUSED_SHARE and streamed >= _ACCUSED_SHARE * self.at_once:
            return Buffering("streamed", None, seen)
        if not accused and self.spread_out >= max(_MANY_STREAMS, self.at_once):
            spread = f"In {self.spread_out:,} of {streams:,} short streams the deltas arrived one by one."
            return Buffering("streamed", None, spread)
        undecided = self.examples.get(("inconclusive", None))
        return Buffering("inconclusive", None, seen, undecided.fix if undecided else RECORD_BOTH_SIDES)


class HostTally:
    def __init__(self) -> None:
        self._hosts: defaultdict[str | None, _Host] = defaultdict(_Host)

    def add(self, result: StreamResult) -> None:
        if result.buffering:
            self._hosts[result.host].add(result, result.buffering)

    def verdicts(self) -> list[HostVerdict]:
        found = []
        for name, host in self._hosts.items():
            verdicts: Counter[str] = Counter()
            for (verdict, _), count in host.counts.items():
                verdicts[verdict] += count
            found.append(HostVerdict(name, verdicts.total(), dict(verdicts), host.verdict(verdicts)))
        return found

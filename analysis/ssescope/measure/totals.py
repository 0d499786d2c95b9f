"""Sums and percentiles over many results. Only numbers are kept, so memory stays flat."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from ssescope.billing import add_usage
from ssescope.measure.retries import UNFINISHED
from ssescope.measure.timing import percentile
from ssescope.results import StreamResult, Usage

GROUPINGS: dict[str, Callable[[StreamResult], str | None]] = {
    "model": lambda result: result.model or result.requested_model,
    "host": lambda result: result.host,
    "label": lambda result: result.label,
    "outcome": lambda result: result.outcome,
    "hour": lambda result: result.started_at and f"{result.started_at[:13]}:00Z",
}
TIMINGS = ("ttft_s", "duration_s", "tokens_per_s", "gap_p99_s")
_SUMMED_AT_ONCE = 256


class Spread(Struct):
    count: int
    min: float
    p50: float
    p95: float
    p99: float
    max: float


class Spend(Struct, kw_only=True):
    """Tokens and money, with what the sums leave out."""

    streams: int
    usage: Usage
    cost_usd: float | None
    unpriced_streams: int  # their tokens are counted and their cost is not
    streams_without_usage: int  # answered calls whose tokens are unknown
    lower_bound_streams: int  # cut before their final count


class Totals(Spend, kw_only=True):
    events: int
    not_streamed: int
    cache_hit_rate: float | None
    stated_cost_usd: float | None
    unpriced_models: list[str]
    outcomes: dict[str, int]
    verdicts: dict[str, int]
    findings: dict[str, int]  # streams, by code
    timing: dict[str, Spread | None]
    waste: dict[str, Spend]


def spread(values: "array[float] | list[float]") -> Spread | None:
    if not values:
        return None
    ordered = np.sort(values)
    return Spread(len(ordered), *(round(percentile(ordered, share), 6) for share in (0, 0.5, 0.95, 0.99, 1)))


def waste_kind(result: StreamResult) -> str | None:
    """How a call's tokens were wasted. A retry that itself did not finish counts once, by its outcome."""
    if result.outcome in UNFINISHED:
        return result.outcome if result.end_reason or result.outcome == "failed" else None  # may be running
    return "retries" if result.retry_of else None


class _SpendTally:
    def __init__(self) -> None:
        self.streams = self.unpriced = self.without_usage = self.lower_bound = 0
        self.cost: float | None = None
        self._usages: list[Usage] = [Usage()]

    def add(self, result: StreamResult) -> None:
        self.streams += 1
        if result.usage is None:
            self.without_usage += result.dialect != "sse" and (result.status or 0) // 100 == 2
            return
        self._usages.append(result.usage)
        if len(self._usages) > _SUMMED_AT_ONCE:
            self._usages = [add_usage(self._usages)]
        self.lower_bound += result.usage_is_lower_bound
        if result.cost_usd is None:
            self.unpriced += 1
        else:
            self.cost = (self.cost or 0) + result.cost_usd

    def spend(self) -> Spend:
        return Spend(
            streams=self.streams,
            usage=add_usage(self._usages),
            cost_usd=self.cost and round(self.cost, 10),
            unpriced_streams=self.unpriced,
            streams_without_usage=self.without_usage,
            lower_bound_streams=self.lower_bound,
        )


class Tally:
    def __init__(self) -> None:
        self._spend = _SpendTally()
        self._waste = {kind: _SpendTally() for kind in (*UNFINISHED, "retries")}
        self._events = self._not_streamed = 0
        self._stated_cost: float | None = None
        self._unpriced_models: set[str] = set()
        self._outcomes: Counter[str] = Counter()
        self._verdicts: Counter[str] = Counter()
        self._findings: Counter[str] = Counter()
        self._timings = {name: array("d") for name in TIMINGS}

    def add(self, result: StreamResult) -> None:
        self._spend.add(result)
        if kind := waste_kind(result):
            self._waste[kind].add(result)
        self._events += result.events
        self._not_streamed += not result.streaming
        self._outcomes[result.outcome] += 1
        if result.buffering:
            self._verdicts[result.buffering.verdict] += 1
        for finding in result.findings:
            self._findings[finding.code] += 1
        if result.stated_cost_usd is not None:
            self._stated_cost = (self._stated_cost or 0) + result.stated_cost_usd
        if result.usage and result.cost_usd is None:
            self._unpriced_models.add(GROUPINGS["model"](result) or "unnamed")
        if result.timing and result.streaming:
            for name, values in self._timings.items():
                is_lower_bound = name == "duration_s" and result.outcome in UNFINISHED
                if (value := getattr(result.timing, name)) is not None and not is_lower_bound:
                    values.append(value)

    def totals(self) -> Totals:
        spend = self._spend.spend()
        usage = spend.usage
        prompt = (usage.input or 0) + (usage.cache_read or 0) + (usage.cache_write or 0)
        return Totals(
            **asdict(spend),
            events=self._events,
            not_streamed=self._not_streamed,
            cache_hit_rate=round(usage.cache_read / prompt, 6)
            if prompt and usage.cache_read is not None
            else None,
            stated_cost_usd=self._stated_cost and round(self._stated_cost, 10),
            unpriced_models=sorted(self._unpriced_models),
            outcomes=dict(self._outcomes),
            verdicts=dict(self._verdicts),
            findings=dict(self._findings),
            timing={name: spread(values) for name, values in self._timings.items()},
            waste={kind: tally.spend() for kind, tally in self._waste.items()},
        )


class Group(Struct):
    key: dict[str, str | None]
    totals: Totals


class GroupedTally:
    """A tally for each combination of some of the `GROUPINGS`."""

    def __init__(self, by: tuple[str, ...]) -> None:
        self.by = by
        self._keys = [GROUPINGS[name] for name in by]
        self._tallies: defaultdict[tuple[str | None, ...], Tally] = defaultdict(Tally)

    def add(self, result: StreamResult) -> None:
        self._tallies[tuple([key(result) for key in self._keys])].add(result)

    def groups(self) -> list[Group]:
        keys = sorted(self._tallies, key=lambda key: [(value is None, value or "") for value in key])
        return [Group(dict(zip(self.by, key, strict=True)), self._tallies[key].totals()) for key in keys]

"""Separate calls, such as direct and relayed ones, summed up model by model."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct

from ssescope.measure.retries import UNFINISHED
from ssescope.measure.totals import Spread, spread
from ssescope.results import StreamResult

FIGURES = ("ttft_s", "last_token_s", "tokens_per_s", "gap_p50_s", "gap_p99_s")
_TELLING_SPAN_S = 0.5  # an answer written faster than this looks the same, held or not
_NEAR = 0.25  # as a share of the time that the streamed answers take to arrive


class Calls(Struct):
    """One capture's calls to one model. Each figure has its own count, as not every call gives it."""

    model: str | None
    streams: int
    median_events: float
    timing: dict[str, Spread | None]
    verdicts: dict[str, int]
    outcomes: dict[str, int]
    findings: dict[str, int]  # streams, by code


class SideBySide(Struct):
    a: Calls | None
    b: Calls | None
    remark: str | None  # what the two together suggest


def side_by_side(a: Sequence[StreamResult], b: Sequence[StreamResult]) -> list[SideBySide]:
    first, second = _by_model(a), _by_model(b)
    rows = [(first.get(model), second.get(model)) for model in first | second]
    if len(first) == len(second) == 1:  # a relay may know the model by another name
        rows = list(zip(first.values(), second.values(), strict=True))
    return [SideBySide(x, y, _remark(x, y, "A", "B") or _remark(y, x, "B", "A")) for x, y in rows]


def _by_model(results: Sequence[StreamResult]) -> dict[str | None, Calls]:
    groups: defaultdict[str | None, list[StreamResult]] = defaultdict(list)
    # A refused call names only the model that it asked for. It belongs with those that were answered.
    answered_by = {result.requested_model: result.model for result in results if result.model}
    for result in results:
        groups[result.model or answered_by.get(result.requested_model) or result.requested_model].append(
            result
        )
    return {model: _sum_up(model, group) for model, group in groups.items()}


def _sum_up(model: str | None, results: list[StreamResult]) -> Calls:
    def figure(name: str) -> Spread | None:
        whole = [r for r in results if name != "last_token_s" or r.outcome not in UNFINISHED]
        values = [getattr(result.timing, name) for result in whole if result.timing]
        return spread([value for value in values if value is not None])

    return Calls(
        model=model,
        streams=len(results),
        median_events=statistics.median(result.events for result in results),
        timing={name: figure(name) for name in FIGURES},
        verdicts=dict(Counter(result.buffering.verdict for result in results if result.buffering)),
        outcomes=dict(Counter(result.outcome for result in results)),
        findings=dict(Counter(finding.code for result in results for finding in result.findings)),
    )


def _remark(direct: Calls | None, relayed: Calls | None, direct_name: str, relayed_name: str) -> str | None:
    if not direct or not relayed or relayed.median_events < direct.median_events / 2:  # not the same work
        return None
    first, last = direct.timing["ttft_s"], direct.timing["last_token_s"]
    relayed_first, relayed_last = relayed.timing["ttft_s"], relayed.timing["last_token_s"]
    if not (first and last and relayed_first and relayed_last):
        return None
    span = last.p50 - first.p50
    if span < _TELLING_SPAN_S or relayed_first.p50 < last.p50 - _NEAR * span:
        return None
    seen = (
        f"{relayed_name}'s first token comes at {relayed_first.p50:.2f} s, "
        f"and {direct_name}'s last at {last.p50:.2f} s. Then {relayed_name}'s answer"
    )
    if relayed_last.p50 - relayed_first.p50 < _NEAR * span:
        return f"{seen} comes at once: the mark of buffering."
    return f"{seen} takes its time: a queue, or fake streaming."

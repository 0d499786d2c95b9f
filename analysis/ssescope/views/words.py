"""Figures and results as words, for every view that a person reads."""

import re
from collections.abc import Sequence

from ssescope.measure.buffering import named_verdict
from ssescope.measure.summary import TROUBLES, Summary
from ssescope.measure.totals import Spend, Totals
from ssescope.results import Buffering, Finding, StreamResult, Usage

UNKNOWN = "-"
# Control characters, and those that reorder or break a line.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_WASTE_NAMES = {"failed": "failed", "incomplete": "cut off", "cancelled": "cancelled", "retries": "retried"}
_LISTED_MODELS = 3


def printable(text: str) -> str:
    """Captured text on one line, with anything that a terminal would obey written as an escape."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def number(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.0f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def seconds(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.2f} s"


def milliseconds(value: float | None) -> str:
    """For gaps, which are short as a rule."""
    if value is None or value >= 1:
        return seconds(value)
    return f"{value * 1000:.0f} ms"


def dollars(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return "<$0.0001" if 0 < value < 0.00005 else f"${value:,.{2 if value >= 10 else 4}f}"


def prompt_tokens(usage: Usage | None) -> int | None:
    """All input, cached or not."""
    counts = (usage.input, usage.cache_read, usage.cache_write) if usage else ()
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def model_name(result: StreamResult) -> str:
    """With the requested name too, where another model answered."""
    if result.model and result.requested_model and result.model != result.requested_model:
        return f"{result.model} (asked {result.requested_model})"
    return result.model or result.requested_model or UNKNOWN


def delivery(buffering: Buffering) -> str:
    return named_verdict(buffering.verdict, buffering.cause)


def finding_title(finding: Finding) -> str:
    places = [f"event {finding.event:,}"] if finding.event is not None else []
    places += [f"byte {finding.offset:,}"] if finding.offset is not None else []
    where = f" at {', '.join(places)}" if places else ""
    return f"{finding.severity} {finding.code}{where}" + (f" ({finding.count:,} times)" * (finding.count > 1))


def headline(files: Sequence[str], summary: Summary, totals: Totals) -> str:
    source = files[0] if len(files) == 1 else counted(len(files), "file")
    source = "standard input" if source == "-" else source
    if not totals.streams:
        return f"{source}: nothing was recorded."
    size = [counted(totals.streams - totals.not_streamed, "stream"), counted(totals.events, "event")]
    size += [counted(totals.not_streamed, "non-streamed call")] if totals.not_streamed else []
    news = [f"{summary.troubles[trouble]:,} {trouble}" for trouble in TROUBLES if summary.troubles[trouble]]
    quiet = "Warnings only" if summary.has("warning") else "No faults found"
    return f"{source}: {', '.join(size)}. {', '.join(news) or quiet}."


def usage_line(usage: Usage, cache_hit_rate: float | None = None) -> str:
    def some(*counts: tuple[int | None, str]) -> str:
        named = ", ".join(f"{count:,} {name}" for count, name in counts if count)
        return f" ({named})" if named else ""

    lifetimes = some((usage.cache_write_5m, "for 5 min"), (usage.cache_write_1h, "for 1 h"))
    counts = [
        (usage.input, "uncached input"),
        (usage.cache_read, "cache read"),
        (usage.cache_write, f"cache write{lifetimes}"),
        (usage.output, f"output{some((usage.reasoning, 'reasoning'))}"),
    ]
    line = ", ".join(f"{count:,} {name}" for count, name in counts if count is not None) or "none reported"
    return f"{line}." + ("" if cache_hit_rate is None else f" Cache hit rate {cache_hit_rate:.0%}.")


def cost_line(totals: Totals) -> str:
    line = "unknown." if totals.cost_usd is None else f"{dollars(totals.cost_usd)} at list prices."
    if totals.stated_cost_usd is not None:
        line += f" Gateways state {dollars(totals.stated_cost_usd)} for the calls where they say."
    models = ", ".join(totals.unpriced_models[:_LISTED_MODELS])
    models += ", ..." * (len(totals.unpriced_models) > _LISTED_MODELS)
    left_out = [
        (totals.unpriced_streams, f"with no known price ({models})"),
        (totals.streams_without_usage, "that reported no usage"),
    ]
    if omissions := [f"{counted(count, 'call')} {what}" for count, what in left_out if count]:
        line += f" Leaves out {' and '.join(omissions)}."
    if totals.lower_bound_streams:
        line += (
            f" A lower bound: {counted(totals.lower_bound_streams, 'stream')} ended before the final count."
        )
    return line


def waste_line(totals: Totals) -> str | None:
    wastes = [_waste(_WASTE_NAMES[kind], spend) for kind, spend in totals.waste.items() if spend.streams]
    return "; ".join(wastes) + "." if wastes else None


def _waste(name: str, spend: Spend) -> str:
    tokens = (prompt_tokens(spend.usage) or 0) + (spend.usage.output or 0)
    if not tokens:
        return f"{spend.streams:,} {name} (no usage reported)"
    partial = spend.lower_bound_streams or spend.streams_without_usage or spend.unpriced_streams
    cost = "" if spend.cost_usd is None else f", {dollars(spend.cost_usd)}"
    return f"{spend.streams:,} {name} ({'at least ' if partial else ''}{tokens:,} tokens{cost})"

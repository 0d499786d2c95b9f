"""Tokens and cost, a row for each group, with what was wasted as a bar of its own."""

from collections import defaultdict
from typing import Any, Literal, get_args

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, MaxNLocator

from ssescope.measure.totals import Spend, Tally, Totals
from ssescope.results import StreamResult
from ssescope.views import words
from ssescope.views.plots import base
from ssescope.views.trace import Trace

Measure = Literal["tokens", "cost"]

_MOST_ROWS = 12
_STYLES: dict[str, dict[str, Any]] = {
    "uncached input": {"facecolor": base.BLUE},
    "cache read": {"facecolor": base.SKY, "hatch": "//"},
    "cache write": {"facecolor": base.ORANGE, "hatch": ".."},
    "output": {"facecolor": base.INK},
    "cost": {"facecolor": base.BLUE},
    "of which wasted": {"facecolor": base.VERMILION},
}


class Usage(base.Plot):
    needs_traces = False
    nothing_to_draw = "No stream reported its usage"

    def __init__(self, by: base.Grouping = "model", measure: Measure = "tokens") -> None:
        if measure not in get_args(Measure):
            raise ValueError(f"measure must be tokens or cost, not {measure!r}")
        self._group_of = base.grouper(by)
        self._by = by
        self._measure = measure
        self._tallies: defaultdict[str, Tally] = defaultdict(Tally)

    def add(self, result: StreamResult, trace: Trace | None) -> None:
        if result.usage:
            self._tallies[self._group_of(result)].add(result)

    def is_empty(self) -> bool:
        return not self._tallies

    def size(self) -> tuple[float, float]:
        return base.rows_size(min(len(self._tallies), _MOST_ROWS), 0.45)

    def _parts(self, spend: Spend) -> dict[str, float]:
        usage = spend.usage
        parts = {
            "uncached input": usage.input,
            "cache read": usage.cache_read,
            "cache write": usage.cache_write,
            "output": usage.output,
        }
        measured = parts if self._measure == "tokens" else {"cost": spend.cost_usd}
        return {name: size for name, size in measured.items() if size}

    def _length(self, spend: Spend) -> float:
        return sum(self._parts(spend).values())

    def _draw(self, ax: Axes) -> None:
        totals = {group: tally.totals() for group, tally in self._tallies.items()}
        lengths = {group: self._length(each) for group, each in totals.items()}
        groups = base.largest(lengths, _MOST_ROWS)
        drawn: set[str] = set()
        for row, group in enumerate(groups):
            drawn |= self._draw_row(ax, row, totals[group])
        entries: list[tuple[Artist, str]] = [
            (Patch(edgecolor="white", linewidth=0, **style), name)
            for name, style in _STYLES.items()
            if name in drawn
        ]
        if entries:
            base.set_legend(ax, entries)
        base.set_rows(ax, [base.label(group) for group in groups])
        ax.set_xlim(0, max(lengths.values()) * 1.3 or 1)
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=self._measure == "tokens"))
        ax.xaxis.set_major_formatter(EngFormatter(sep="") if self._measure == "tokens" else "{x:,g}")
        ax.set_xlabel("tokens" if self._measure == "tokens" else "US dollars at list prices")
        title = "Tokens and cost" if self._measure == "tokens" else "Cost"
        base.set_title(ax, f"{title} by {self._by}", base.left_out(len(groups), len(totals), self._by))

    def _draw_row(self, ax: Axes, row: int, totals: Totals) -> set[str]:
        """Returns the names of the parts that it drew."""
        parts, left = self._parts(totals), 0.0
        for name, size in parts.items():
            ax.barh(row, size, 0.5, left, edgecolor="white", linewidth=0, **_STYLES[name])
            left += size
        note: dict[str, Any] = {"textcoords": "offset points", "fontsize": "small", "parse_math": False}
        ax.annotate(_cost(totals), (left, row), (5, 0), va="center", **note)
        if wasted := sum(map(self._length, totals.waste.values())):
            ax.barh(row + 0.35, wasted, 0.13, **_STYLES["of which wasted"])
            return {*parts, "of which wasted"}
        return set(parts)


def _cost(spend: Spend) -> str:
    if spend.cost_usd is None:
        return "no known price"
    return words.dollars(spend.cost_usd) + "+" * bool(spend.unpriced_streams or spend.lower_bound_streams)

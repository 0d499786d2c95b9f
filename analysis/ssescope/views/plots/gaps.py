"""The distribution of the gaps between events with content, a row for each group."""

from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from ssescope.arrays import Ints
from ssescope.results import StreamResult
from ssescope.views import words
from ssescope.views.plots import base
from ssescope.views.trace import Trace

_MOST_ROWS = 12
_BINS_A_DECADE = 8
_FIRST_DECADE, _LAST_DECADE = -4, 5
# A gap of 0 has no place on a log scale, so the first bin takes all that are under 0.1 ms.
_EDGES = 10 ** (
    np.arange(_FIRST_DECADE * _BINS_A_DECADE - 1, _LAST_DECADE * _BINS_A_DECADE + 1) / _BINS_A_DECADE
)
_BASELINE, _TALLEST, _SHORTEST = 0.4, 0.8, 0.05


class Gaps(base.Plot):
    nothing_to_draw = "No stream has two timed events with content"

    def __init__(self, by: base.Grouping = "model") -> None:
        self._group_of = base.grouper(by)
        self._by = by
        self._counts: defaultdict[str, Ints] = defaultdict(lambda: np.zeros(len(_EDGES) - 1, np.int64))

    def add(self, result: StreamResult, trace: Trace | None) -> None:
        if trace and len(trace.times) > 1:
            bins = _EDGES[1:-1].searchsorted(np.diff(trace.times).round(6), "right")
            self._counts[self._group_of(result)] += np.bincount(bins, minlength=len(_EDGES) - 1)

    def is_empty(self) -> bool:
        return not self._counts

    def size(self) -> tuple[float, float]:
        return base.rows_size(min(len(self._counts), _MOST_ROWS), 0.5)

    def _draw(self, ax: Axes) -> None:
        totals = {group: int(counts.sum()) for group, counts in self._counts.items()}
        groups = base.largest(totals, _MOST_ROWS)
        for row, group in enumerate(groups):
            counts = self._counts[group]
            used = counts.nonzero()[0]
            # One stall among a million gaps is what the reader looks for, so no bin is too low to see.
            heights = np.maximum(counts[used] / counts.max() * _TALLEST, _SHORTEST)
            colours = [base.BLUE if index else base.ORANGE for index in used]
            widths = np.diff(_EDGES)[used] * 0.9
            ax.bar(_EDGES[used], -heights, widths, row + _BASELINE, align="edge", color=colours)
            ax.axhline(row + _BASELINE, color=base.GREY, linewidth=0.5)
        ax.set_xscale("log")
        longest = max(_EDGES[self._counts[group].nonzero()[0][-1] + 1] for group in groups)
        decades = 10.0 ** np.arange(_FIRST_DECADE + 1, _LAST_DECADE + 1)
        ax.set_xticks([np.sqrt(_EDGES[0] * _EDGES[1]), *decades], ["< 0.1 ms", *map(_duration, decades)])
        ax.xaxis.set_minor_locator(NullLocator())
        ax.set(xlim=(_EDGES[0] / 1.5, max(longest * 1.5, 1.5)), xlabel="gap between events with content")
        base.set_rows(ax, [f"{base.label(group)}\n{words.counted(totals[group], 'gap')}" for group in groups])
        base.set_title(ax, f"Gaps by {self._by}", base.left_out(len(groups), len(totals), self._by))


def _duration(seconds: float) -> str:
    return f"{seconds:,g} s" if seconds >= 1 else f"{seconds * 1000:g} ms"

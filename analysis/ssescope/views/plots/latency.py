"""Time to first token over the capture's time."""

from array import array
from collections import defaultdict
from datetime import UTC
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ssescope.arrays import Floats
from ssescope.clock import unix_time
from ssescope.measure.totals import spread
from ssescope.results import StreamResult
from ssescope.views import words
from ssescope.views.plots import base
from ssescope.views.trace import Trace

_MARKERS = "os^Dv*"
_PERCENTILES = (("p50", "-", 2), ("p95", "--", 20), ("p99", ":", 100))  # each with the streams that it needs
_STREAMS_A_PERIOD = 200
_MOST_PERIODS = 30
_DAY_S = 86_400


class Latency(base.Plot):
    needs_traces = False
    nothing_to_draw = "No stream has a time to first token"

    def __init__(self, by: base.Grouping = "model") -> None:
        self._group_of = base.grouper(by)
        self._points: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))

    def add(self, result: StreamResult, trace: Trace | None) -> None:
        if result.started_at and result.timing and result.timing.ttft_s is not None:
            self._points[self._group_of(result)].extend((unix_time(result.started_at), result.timing.ttft_s))

    def is_empty(self) -> bool:
        return not self._points

    def _draw(self, ax: Axes) -> None:
        points = {group: np.reshape(pairs, (-1, 2)) for group, pairs in self._points.items()}
        every = np.concatenate(list(points.values()))
        starts, waits = every[every[:, 0].argsort()].T
        margin = max((starts[-1] - starts[0]) * 0.03, 2)
        limits = starts[0] - margin, starts[-1] + margin
        entries = _draw_points(ax, points) + _draw_percentiles(ax, starts, waits, limits)
        base.set_legend(ax, entries)
        _show_dates(ax)
        ax.set(xlim=_days(np.array(limits)), xlabel="start of the call (UTC)", ylabel="time to first token")
        if 0 < waits.min() * 30 < waits.max():
            ax.set_yscale("log")
            ax.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
            ax.yaxis.set_minor_formatter(ticker.NullFormatter())
        elif waits.min() >= 0:
            ax.set_ylim(0, max(waits.max() * 1.08, 0.001))
        ax.yaxis.set_major_formatter("{x:g} s")
        ax.grid(axis="y", color=base.PALE, linewidth=0.6)
        base.set_title(ax, "Time to first token", words.counted(len(every), "stream"))


def _show_dates(ax: Axes) -> None:
    locator = dates.AutoDateLocator(tz=UTC, minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
    formatter = dates.ConciseDateFormatter(locator, tz=UTC)  # type: ignore[no-untyped-call]
    formatter.formats[-1] = formatter.zero_formats[-1] = "%H:%M:%S"  # not the seconds alone
    formatter.offset_formats[-3:] = ["%Y-%m-%d"] * 3
    ax.xaxis.set(major_locator=locator, major_formatter=formatter)


def _days(unix_times: Floats) -> Floats:
    """matplotlib's dates, whatever epoch it is set to."""
    epoch: str = dates.get_epoch()  # type: ignore[no-untyped-call]
    return (unix_times - unix_time(epoch)) / _DAY_S


def _draw_points(ax: Axes, points: dict[str, Floats]) -> list[tuple[Artist, str]]:
    named = base.largest({group: len(pairs) for group, pairs in points.items()}, len(_MARKERS))
    series = [
        (base.label(group), points[group], colour, marker)
        for group, colour, marker in zip(named, base.COLOURS, _MARKERS, strict=False)
    ]
    if others := [pairs for group, pairs in points.items() if group not in named]:
        series.append((f"{len(others):,} more", np.concatenate(others), base.GREY, "."))
    entries: list[tuple[Artist, str]] = []
    for name, pairs, colour, marker in series:
        crowded = len(pairs) > 200
        style: dict[str, Any] = {"color": colour, "marker": marker, "linestyle": "", "markeredgewidth": 0}
        weight: dict[str, Any] = {"markersize": 2.5, "alpha": 0.4} if crowded else {"alpha": 0.85}
        ax.plot(_days(pairs[:, 0]), pairs[:, 1], rasterized=crowded, **style, **weight)
        entries.append((Line2D([], [], **style), name))
    return entries


def _draw_percentiles(
    ax: Axes, starts: Floats, waits: Floats, limits: tuple[float, float]
) -> list[tuple[Artist, str]]:
    """For each period that has enough streams. The legend gives those of the whole capture."""
    edges = np.linspace(*limits, min(max(len(waits) // _STREAMS_A_PERIOD, 1), _MOST_PERIODS) + 1)
    spreads = [spread(period.tolist()) for period in np.split(waits, starts.searchsorted(edges[1:-1]))]
    whole = spread(waits.tolist())
    entries: list[tuple[Artist, str]] = []
    for name, dashes, needed in _PERCENTILES:
        if len(waits) >= needed:
            levels = [getattr(each, name) if each and each.count >= needed else np.nan for each in spreads]
            style: dict[str, Any] = {"color": base.INK, "linestyle": dashes, "linewidth": 1.2}
            [line] = ax.plot(_days(edges).repeat(2)[1:-1], np.repeat(levels, 2), **style)
            entries.append((line, f"{name} {words.seconds(getattr(whole, name))}"))
    return entries

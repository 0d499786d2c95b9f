"""A row a stream: what it was doing at each moment since its request."""

import heapq
from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from ssescope.measure.summary import badness, troubles_of
from ssescope.results import StreamResult
from ssescope.views import words
from ssescope.views.plots import base
from ssescope.views.trace import CONTENT_KINDS, NO_KIND, Trace

MOST_ROWS = 30

_PHASES: dict[str, dict[str, Any]] = {
    "waiting": {"facecolor": base.PALE},
    "reasoning": {"facecolor": base.ORANGE, "hatch": "....", "edgecolor": "white"},
    "text": {"facecolor": base.SKY},
    "tool call": {"facecolor": base.GREEN, "hatch": "\\\\", "edgecolor": "white"},
    "events": {"facecolor": base.PURPLE},
    "stall": {"facecolor": "white", "hatch": "////", "edgecolor": base.VERMILION},
}
_PHASE_OF_KIND = {NO_KIND: "events"} | {
    code: {"reasoning": "reasoning", "text": "text", "refusal": "text"}.get(kind, "tool call")
    for code, kind in enumerate(CONTENT_KINDS)
}
_MARKS = {"error": ("X", base.VERMILION), "warning": ("^", base.ORANGE), "info": ("o", "white")}
_TOP, _BOTTOM, _TICK_END = -0.32, 0.14, 0.34


class Timeline(base.Plot):
    def __init__(self, limit: int = MOST_ROWS) -> None:
        if limit < 1:
            raise ValueError(f"limit must be 1 or more, not {limit}")
        self._limit = limit
        self._seen = 0
        self._worst: list[tuple[tuple[int, float], int, StreamResult, Trace]] = []

    def add(self, result: StreamResult, trace: Trace | None) -> None:
        if trace:
            self._seen += 1
            push = heapq.heappush if len(self._worst) < self._limit else heapq.heappushpop
            push(self._worst, (badness(result), -self._seen, result, trace))

    def is_empty(self) -> bool:
        return not self._worst

    def size(self) -> tuple[float, float]:
        return base.rows_size(len(self._worst), 0.27)

    def _draw(self, ax: Axes) -> None:
        rows = [entry[2:] for entry in sorted(self._worst, key=lambda e: (e[2].started_at or "", -e[1]))]
        traces = [trace for _, trace in rows]
        base.set_legend(ax, [*_draw_phases(ax, traces), *_draw_arrivals(ax, traces), *_mark(ax, traces)])
        base.set_rows(ax, [_row_label(result) for result, _ in rows])
        ax.set_xlim(0, max(max(trace.end for trace in traces) * 1.03, 0.001))
        ax.set_xlabel("seconds since the request")
        note = f"the worst {len(rows)} of {words.counted(self._seen, 'stream')}"
        base.set_title(ax, "Timeline", note if len(rows) < self._seen else None)


def _row_label(result: StreamResult) -> str:
    return "  ".join([*troubles_of(result)[:1], base.label(result.id)])


def _spans(trace: Trace) -> list[tuple[str, float, float]]:
    """A phase lasts from its first arrival to its last, and the rest is waiting."""
    shown = base.distinct_steps(trace.times) | (np.diff(trace.times, prepend=-np.inf) > trace.end / 1000)
    times, kinds = trace.times[shown], trace.kinds[shown]
    firsts = np.diff(kinds, prepend=NO_KIND - 1).nonzero()[0]
    lasts = np.diff(kinds, append=NO_KIND - 1).nonzero()[0]
    phases = [(_PHASE_OF_KIND[kinds[a]], times[a], times[b]) for a, b in zip(firsts, lasts, strict=True)]
    return [("waiting", 0, trace.end), *phases, *(("stall", *stall) for stall in trace.stalls)]


def _draw_phases(ax: Axes, traces: list[Trace]) -> list[tuple[Artist, str]]:
    thinnest = max(trace.end for trace in traces) / 200  # or a buffered answer would have no width at all
    boxes = defaultdict(list)
    for row, trace in enumerate(traces):
        for phase, start, end in _spans(trace):
            right = max(end, start + thinnest)
            corners = (start, _TOP), (right, _TOP), (right, _BOTTOM), (start, _BOTTOM)
            boxes[phase].append([(x, row + y) for x, y in corners])
    # One path for all of a phase's boxes: a hatch is drawn afresh for each path, at 3 ms a time.
    paths = {phase: Path.make_compound_path_from_polys(np.array(each)) for phase, each in boxes.items()}
    return [
        (ax.add_artist(PathPatch(paths[phase], linewidth=0, **style)), phase)
        for phase, style in _PHASES.items()
        if phase in paths
    ]


def _draw_arrivals(ax: Axes, traces: list[Trace]) -> list[tuple[Artist, str]]:
    ticks = [
        [(time, row + _BOTTOM), (time, row + _TICK_END)]
        for row, trace in enumerate(traces)
        for time in trace.times[base.distinct_steps(trace.times)].tolist()
    ]
    ax.add_collection(LineCollection(ticks, color=base.INK, linewidth=0.5, rasterized=len(ticks) > 3000))
    return [(ax.scatter([], [], marker="|", color=base.INK, linewidth=0.7), "arrival")] if ticks else []


def _mark(ax: Axes, traces: list[Trace]) -> list[tuple[Artist, str]]:
    entries: list[tuple[Artist, str]] = []
    for severity, (marker, colour) in _MARKS.items():
        points = [
            (time, row + (_TOP + _BOTTOM) / 2)
            for row, trace in enumerate(traces)
            for time, its_severity in trace.findings
            if its_severity == severity
        ]
        if points:
            style: dict[str, Any] = {"edgecolor": base.INK, "linewidth": 0.6, "zorder": 3, "clip_on": False}
            times, rows = zip(*points, strict=True)
            entries.append((ax.scatter(times, rows, 50, color=colour, marker=marker, **style), severity))
    return entries

"""Content received against time."""

import random
from collections import Counter, defaultdict
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from ssescope.arrays import Floats, Ints
from ssescope.results import StreamResult
from ssescope.views import words
from ssescope.views.plots import base
from ssescope.views.trace import Trace

_CURVES_A_GROUP = 25
_DASHES = ("-", (0, (4, 1.2)), (0, (1, 1)), (0, (5, 1, 1, 1)), (0, (8, 2)), (0, (3, 1, 1, 1, 1, 1)))
_STYLES: list[dict[str, Any]] = [
    {"color": colour, "linestyle": dashes} for colour, dashes in zip(base.COLOURS, _DASHES, strict=True)
]
_VERDICTS = ("streamed", "buffered", "inconclusive", "batched")  # each keeps its style from plot to plot


class _Curve(NamedTuple):
    result: StreamResult
    times: Floats
    characters: Ints


_Series = tuple[str, list[_Curve], dict[str, Any]]  # a legend entry, its curves and their style


class Arrival(base.Plot):
    nothing_to_draw = "No content with arrival times"

    def __init__(self, by: base.Grouping = "verdict") -> None:
        self._group_of = base.grouper(by)
        self._by = by
        self._counts: Counter[str] = Counter()
        self._samples: defaultdict[str, list[_Curve]] = defaultdict(list)
        self._random = random.Random(0)

    def add(self, result: StreamResult, trace: Trace | None) -> None:
        """Samples each group, and keeps streams with findings, so that the rare is not lost in the usual."""
        if not trace or not len(trace.times):
            return
        group = self._group_of(result)
        self._counts[group] += 1
        sample = self._samples[group]
        place = len(sample) if len(sample) < _CURVES_A_GROUP else self._random.randrange(self._counts[group])
        if result.findings and not any(curve.result.findings for curve in sample):
            place = min(len(sample), _CURVES_A_GROUP - 1)
        elif place < len(sample) and sample[place].result.findings and not result.findings:
            return
        if place < _CURVES_A_GROUP:
            shown, received = base.distinct_steps(trace.times), trace.characters.cumsum()
            times = np.concatenate([[0], trace.times[shown], [trace.end]])
            characters = np.concatenate([[0], received[shown], received[-1:]])
            sample[place : place + 1] = [_Curve(result, times, characters)]

    def is_empty(self) -> bool:
        return not self._counts

    def _draw(self, ax: Axes) -> None:
        total = self._counts.total()
        series = self._by_stream() if total <= len(_STYLES) else self._by_group()
        drawn = sum(len(curves) for _, curves, _ in series)
        weight: dict[str, Any] = (
            {"linewidth": 1.8} if drawn <= len(_STYLES) else {"linewidth": 1.1, "alpha": 0.7}
        )
        entries: list[tuple[Artist, str]] = []
        for name, curves, style in series:
            for curve in curves:
                [line] = ax.step(curve.times, curve.characters, where="post", **style, **weight)
            entries.append((line, name))
        base.set_legend(ax, entries)
        ax.set(xlabel="seconds since the request", ylabel="characters received", xlim=(0, None))
        ax.yaxis.set_major_formatter("{x:,.10g}")
        ax.grid(color=base.PALE, linewidth=0.6)
        note = f"a sample of {drawn} of {words.counted(total, 'stream')}"
        base.set_title(ax, "Arrival of content", note if drawn < total else None)

    def _by_stream(self) -> list[_Series]:
        curves = [(group, curve) for group, sample in self._samples.items() for curve in sample]
        names_file = len({curve.result.file for _, curve in curves}) > 1
        styles = self._styles(list(self._samples)) if len(curves) == len(self._samples) else _STYLES
        return [
            (_stream_label(curve.result, group, names_file), [curve], style)
            for (group, curve), style in zip(curves, styles, strict=False)
        ]

    def _by_group(self) -> list[_Series]:
        groups = base.largest(self._counts, len(_STYLES))
        return [
            (f"{base.label(group)} ({self._counts[group]:,})", self._samples[group], style)
            for group, style in zip(groups, self._styles(groups), strict=True)
        ]

    def _styles(self, groups: list[str]) -> list[dict[str, Any]]:
        order = list(dict.fromkeys([*(_VERDICTS if self._by == "verdict" else ()), *groups]))
        return [_STYLES[order.index(group)] for group in groups]


def _stream_label(result: StreamResult, group: str, names_file: bool) -> str:
    name = f"{base.label(result.id)}, {base.label(group)}"
    return f"{base.label(PurePath(result.file).name)}\n{name}" if names_file else name

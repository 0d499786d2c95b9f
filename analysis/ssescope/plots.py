"""Plots of a capture, a stream, or a list of either.

Each draws on `ax`, or on a new pyplot figure, and returns the axes. None changes a global style.
"""

from collections.abc import Iterable

from matplotlib.axes import Axes

from ssescope.api import Capture, Stream
from ssescope.views.plots.arrival import Arrival
from ssescope.views.plots.base import Grouping, Plot
from ssescope.views.plots.gaps import Gaps
from ssescope.views.plots.latency import Latency
from ssescope.views.plots.timeline import MOST_ROWS, Timeline
from ssescope.views.plots.usage import Measure, Usage

__all__ = ["arrival", "gaps", "latency", "timeline", "usage"]

Source = Capture | Stream | Iterable[Capture | Stream]


def timeline(source: Source, ax: Axes | None = None, *, limit: int = MOST_ROWS) -> Axes:
    """A row a stream, with its phases, arrivals, stalls and findings. Of more than `limit`, the worst."""
    return _draw(Timeline(limit), source, ax)


def arrival(source: Source, ax: Axes | None = None, *, by: Grouping = "verdict") -> Axes:
    """Content received against time: a ramp if streamed, a staircase if batched, a cliff if buffered.

    A few streams are named one by one. More are coloured `by` a group, and each group is sampled.
    """
    return _draw(Arrival(by), source, ax)


def gaps(source: Source, ax: Axes | None = None, *, by: Grouping = "model") -> Axes:
    """The distribution of the gaps between events with content, on a log scale, a row for each group."""
    return _draw(Gaps(by), source, ax)


def latency(source: Source, ax: Axes | None = None, *, by: Grouping = "model") -> Axes:
    """Time to first token over the capture's time, with its percentiles."""
    return _draw(Latency(by), source, ax)


def usage(
    source: Source, ax: Axes | None = None, *, by: Grouping = "model", measure: Measure = "tokens"
) -> Axes:
    """Tokens and cost for each group, with cache and waste apart. `measure` sets the bars' length."""
    return _draw(Usage(by, measure), source, ax)


def _draw(plot: Plot, source: Source, ax: Axes | None) -> Axes:
    for part in [source] if isinstance(source, Capture | Stream) else source:
        if not isinstance(part, Capture | Stream):
            raise TypeError(f"plots take captures from ssescope.load, or their streams, not {source!r:.60}")
        results = part._results()
        traces = part._traces() if plot.needs_traces else [None] * len(results)
        for result, trace in zip(results, traces, strict=True):
            plot.add(result, trace)
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=plot.size(), layout="constrained")
    plot.draw(ax)
    return ax

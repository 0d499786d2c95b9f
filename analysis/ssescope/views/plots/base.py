"""What the plots share: colours, groups, and the handling of captured text."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, Literal, TypeVar

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import NDArray

from ssescope.arrays import Floats
from ssescope.measure.totals import GROUPINGS
from ssescope.results import StreamResult
from ssescope.views import words
from ssescope.views.trace import Trace

Grouping = Literal["model", "host", "label", "outcome", "hour", "file", "verdict"]
Key = TypeVar("Key")

# Okabe and Ito's palette, which colour-blind readers can tell apart. Shapes and patterns back it up.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY)
INK, GREY, PALE = "#222222", "#8A8A8A", "#DDDDDD"
WIDTH_INCHES = 9.0
NO_TIMES = "No stream has arrival times"

_LABEL_CHARACTERS = 36
_FINEST_STEPS = 2000
_GROUPINGS: dict[str, Callable[[StreamResult], str | None]] = {
    **GROUPINGS,
    "file": lambda result: result.file,
    "verdict": lambda result: result.buffering.verdict if result.buffering else "not a stream",
}


class Plot(ABC):
    needs_traces: ClassVar[bool] = True
    nothing_to_draw: ClassVar[str] = NO_TIMES

    @abstractmethod
    def add(self, result: StreamResult, trace: Trace | None) -> None: ...

    @abstractmethod
    def is_empty(self) -> bool: ...

    @abstractmethod
    def _draw(self, ax: Axes) -> None: ...

    def size(self) -> tuple[float, float]:
        """In inches, for a figure of its own."""
        return WIDTH_INCHES, 4.0

    def draw(self, ax: Axes) -> None:
        ax.spines[["top", "right"]].set_visible(False)
        ax.set_axisbelow(True)
        if self.is_empty():
            ax.text(0.5, 0.5, self.nothing_to_draw, ha="center", color=GREY, transform=ax.transAxes)
            ax.set(xticks=[], yticks=[])
        else:
            self._draw(ax)


def grouper(by: str) -> Callable[[StreamResult], str]:
    if by not in _GROUPINGS:
        raise ValueError(f"by must be one of {', '.join(_GROUPINGS)}, not {by!r}")
    return lambda result: _GROUPINGS[by](result) or "unknown"


def largest(sizes: Mapping[Key, float], count: int) -> list[Key]:
    return sorted(sizes, key=lambda key: -sizes[key])[:count]


def label(text: str) -> str:
    """Short and drawable. Both ends are kept, since that is where ids, paths and model names differ."""
    if len(text) > _LABEL_CHARACTERS:
        text = f"{text[: _LABEL_CHARACTERS // 2]}…{text[1 - _LABEL_CHARACTERS // 2 :]}"
    return "".join(each if each.isprintable() else "\ufffd" for each in text)


def set_title(ax: Axes, title: str, note: str | None = None) -> None:
    ax.set_title(f"{title} ({note})" if note else title, loc="left", fontsize="medium")


def left_out(shown: int, total: int, noun: str) -> str | None:
    return f"the largest {shown} of {words.counted(total, noun)}" if shown < total else None


def set_rows(ax: Axes, labels: Sequence[str]) -> None:
    """Row 0 is at the top. The axis spans a few rows at least, so that a lone one is not huge."""
    ax.set_yticks(range(len(labels)), labels, parse_math=False, fontsize="small")
    spare = max(2 - len(labels), 0) / 2 + 0.6
    ax.set_ylim(len(labels) - 1 + spare, -spare)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", color=PALE, linewidth=0.6)


def rows_size(rows: int, row_inches: float) -> tuple[float, float]:
    return WIDTH_INCHES, max(1.1 + rows * row_inches, 2.2)


def set_legend(ax: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    """Beside the axes. The labels are set afterwards, or one that starts with _ would be dropped."""
    handles = [handle for handle, _ in entries]
    legend = ax.legend(
        handles,
        [" "] * len(entries),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
    )
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=name, parse_math=False)


def distinct_steps(times: Floats) -> NDArray[np.bool_]:
    """Which of some sorted times are the last in their step, for steps finer than any figure shows."""
    span = times[-1] - times[0] if len(times) else 0
    steps = np.floor((times - times[:1]) * (_FINEST_STEPS / span if span else 0))
    is_last: NDArray[np.bool_] = np.diff(steps, append=np.inf) > 0
    return is_last

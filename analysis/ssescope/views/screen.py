"""A terminal, or a pipe, on which captured text is only ever text."""

import itertools
import os
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ssescope.views.words import printable

STYLES = {
    **dict.fromkeys(("error", "failed", "incomplete", "buffered"), "red"),
    **dict.fromkeys(("warning", "truncated", "cancelled", "batched"), "yellow"),
    **dict.fromkeys(("info", "inconclusive"), "dim"),
    "streamed": "green",
}
_PIPE_WIDTH = 200
_PROSE_WIDTH = 110
_GUTTER = 2
_ROWS_A_PAGE = 500

Span = str | tuple[str, str]  # text, or text and its style


class Column(NamedTuple):
    title: str
    is_number: bool = False
    drop_order: int = 0  # on a narrow screen the highest goes first; 0 stays


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with 1, which means that --fail-on found something


class Screen:
    def __init__(self, file: TextIO | None = None) -> None:
        file = file or sys.stdout
        width = None if file.isatty() or "COLUMNS" in os.environ else _PIPE_WIDTH
        self.console = _Console(file=file, width=width, markup=False, emoji=False, highlight=False)

    def blank_line(self) -> None:
        self.console.line()

    def line(self, *spans: Span) -> None:
        """One line, never wrapped."""
        self.console.print(_text(spans), soft_wrap=True)

    def plain_lines(self, lines: Iterable[str]) -> None:
        """Many lines with no style, at a hundredth of the cost."""
        self.console.file.write("".join(f"{printable(line)}\n" for line in lines))

    def paragraph(self, *spans: Span, lead: str = "", indent: int = 0) -> None:
        """Wrapped text that hangs by `indent` columns, with `lead` before its first line."""
        width = min(self.console.width, _PROSE_WIDTH)
        if indent > width // 3:
            spans, lead, indent = ((f"{lead} " if lead else "", "bold"), *spans), "", 0
        for line in _text(spans).wrap(self.console, width - indent):
            line.rstrip()
            self.console.print(Text(printable(lead).ljust(indent), "bold"), line, sep="", soft_wrap=True)
            lead = ""

    def long_table(self, columns: Sequence[Column], rows: Iterable[Sequence[Span]]) -> None:
        """A page at a time, each after a blank line, since a table is laid out whole."""
        remaining = iter(rows)
        while page := list(itertools.islice(remaining, _ROWS_A_PAGE)):
            self.blank_line()
            self.table(columns, page)

    def table(self, columns: Sequence[Column], rows: Iterable[Sequence[Span]]) -> None:
        """Drops the least needed columns rather than cutting figures."""
        cells = [[_text([cell]) for cell in row] for row in rows]
        widths = {
            index: max([cell_len(column.title), *(row[index].cell_len for row in cells)]) + _GUTTER
            for index, column in enumerate(columns)
        }
        for index in sorted(widths, key=lambda index: -columns[index].drop_order):
            if columns[index].drop_order and sum(widths.values()) > self.console.width:
                del widths[index]
        table = Table(box=None, pad_edge=False, header_style="dim")
        for index in widths:
            column = columns[index]
            table.add_column(
                Text(column.title), justify="right" if column.is_number else "left", overflow="fold"
            )
        for row in cells:
            table.add_row(*(row[index] for index in widths))
        self.console.print(Padding(table, (0, 0, 0, _GUTTER), expand=False))


def styled(word: str) -> Span:
    """A severity, outcome or verdict in its colour."""
    return word, STYLES.get(word, "")


def _text(spans: Iterable[Span]) -> Text:
    pairs = ((span, "") if isinstance(span, str) else span for span in spans)
    return Text.assemble(*((printable(text), style) for text, style in pairs))

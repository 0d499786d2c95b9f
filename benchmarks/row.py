"""One line of the benchmark's table."""

from typing import NamedTuple


class Row(NamedTuple):
    work: str
    measured: str
    target: str
    met: bool

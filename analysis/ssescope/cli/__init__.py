"""Argument handling: a module for each command."""

import os
from typing import TextIO


def discard_output(stream: TextIO) -> None:
    """After a failed write, or Python's own flush at exit would fail too and change the status to 120."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

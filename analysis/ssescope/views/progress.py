"""A progress bar on standard error, for long work at a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ssescope import limits
from ssescope.scan import Scan

_LONG_WORK_BYTES = 16 * limits.MIB


@contextmanager
def progress_bar(scan: Scan) -> Iterator[None]:
    if scan.total_bytes < _LONG_WORK_BYTES or not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    bar = Progress(
        "Analyzing",
        BarColumn(),
        DownloadColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    with bar:
        task = bar.add_task("", total=scan.total_bytes)
        scan.on_progress = lambda done_bytes: bar.update(task, completed=done_bytes)
        yield

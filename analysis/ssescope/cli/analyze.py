import sys
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import click

from ssescope.cli.options import CommaList, flattened, scan_options
from ssescope.measure.totals import GROUPINGS
from ssescope.pipeline import Options
from ssescope.results import StreamResult
from ssescope.scan import Scan
from ssescope.views.json_report import JsonReport, message_fields
from ssescope.views.progress import progress_bar
from ssescope.views.screen import Screen
from ssescope.views.terminal import TerminalReport


@click.command("analyze")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
@click.option("--messages", is_flag=True, help="Add each answer's text and tool calls.")
@click.option("--all", "list_all", is_flag=True, help="List every stream of a long capture.")
@click.option(
    "--by",
    type=CommaList(GROUPINGS),
    multiple=True,
    callback=flattened,
    help=f"Group totals and percentiles by any of: {', '.join(GROUPINGS)}.",
)
@click.option(
    "--fail-on",
    type=CommaList(["error", "warning", "buffered", "batched"]),
    multiple=True,
    callback=flattened,
    help="Exit with 1 on any of: error, warning (or worse), buffered, batched (or worse).",
)
@scan_options
def command(
    files: tuple[str, ...],
    as_json: bool,
    messages: bool,
    list_all: bool,
    by: tuple[str, ...],
    fail_on: tuple[str, ...],
    jobs: int | None,
    options: Options,
) -> None:
    """Report timing, buffering, usage and faults.

    FILE is a capture, raw SSE or a HAR file, gzipped or not; - is standard input.
    """
    scan = Scan(files, options, jobs=jobs)
    results: Iterator[tuple[StreamResult, dict[str, Any] | None]]
    results = scan.extract(message_fields) if messages else ((result, None) for result in scan.results())
    report = JsonReport(sys.stdout.buffer, by) if as_json else TerminalReport(Screen(), files, by, list_all)
    with nullcontext() if as_json and sys.stdout.isatty() else progress_bar(scan):
        for result, message in results:
            report.add(result, message)
    report.close(scan.findings)
    if any(report.summary.has(condition, scan.findings) for condition in fail_on):
        sys.exit(1)

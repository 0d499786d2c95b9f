import signal
import sys
import threading
from contextlib import nullcontext
from itertools import repeat
from typing import TYPE_CHECKING

import click

from ssescope.cli.options import CommaList, flattened, scan_options
from ssescope.follow import Follower
from ssescope.measure.totals import GROUPINGS
from ssescope.pipeline import Options
from ssescope.results import FileFinding
from ssescope.scan import Scan
from ssescope.views.json_report import JsonReport, message_fields
from ssescope.views.progress import progress_bar

if TYPE_CHECKING:
    from ssescope.views.terminal import TerminalReport


@click.command("analyze")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
@click.option("--messages", is_flag=True, help="Add each answer's text and tool calls.")
@click.option("--all", "list_all", is_flag=True, help="List every stream of a long capture.")
@click.option("-f", "--follow", is_flag=True, help="Watch a growing capture, until Ctrl-C.")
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
    follow: bool,
    by: tuple[str, ...],
    fail_on: tuple[str, ...],
    jobs: int | None,
    options: Options,
) -> None:
    """Report timing, buffering, usage and faults.

    FILE is a capture, raw SSE or a HAR file, gzipped or not; - is standard input.
    """
    report = JsonReport(sys.stdout.buffer, by) if as_json else _terminal_report(files, by, list_all)
    if follow:
        findings = _follow(Follower(files, options), report, messages, options.stall_after_s)
    else:
        scan = Scan(files, options, jobs=jobs)
        with nullcontext() if as_json and sys.stdout.isatty() else progress_bar(scan):
            for result, message in (
                scan.extract(message_fields) if messages else zip(scan.results(), repeat(None))
            ):
                report.add(result, message)
        findings = scan.findings
    report.close(findings)
    if not report.summary.streams and (options.since or options.until):
        click.echo(
            "Only the period of --since and --until was read. Times are in UTC unless they say.", err=True
        )
    if any(report.summary.has(condition, findings) for condition in fail_on):
        sys.exit(1)


def _terminal_report(files: tuple[str, ...], by: tuple[str, ...], list_all: bool) -> "TerminalReport":
    from ssescope.views.screen import Screen  # rich is a sixth of the start-up, and JSON needs none of it
    from ssescope.views.terminal import TerminalReport

    return TerminalReport(Screen(), files, by, list_all)


def _follow(
    follower: Follower, report: "JsonReport | TerminalReport", messages: bool, stall_after_s: float
) -> list[FileFinding]:
    """Until Ctrl-C. With JSON on standard output, the running lines go to standard error."""
    from ssescope.views.screen import Screen
    from ssescope.views.terminal import print_stall, print_stream_line

    screen = Screen(sys.stderr if isinstance(report, JsonReport) else sys.stdout)
    stop = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop.set())
    for analysis in follower.follow(lambda so_far: print_stall(screen, so_far, stall_after_s), stop.is_set):
        print_stream_line(screen, analysis.result)
        report.add(analysis.result, message_fields(analysis) if messages else None)
        sys.stdout.flush()
    screen.blank_line()
    return follower.findings

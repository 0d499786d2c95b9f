"""`ssescope demo`."""

import tempfile
from pathlib import Path

import click

from ssescope.errors import SsescopeError
from ssescope.pipeline import Options
from ssescope.scan import Scan
from ssescope.views.screen import Screen
from ssescope.views.terminal import TerminalReport


@click.command("demo")
@click.option("-o", "--output", type=Path, metavar="FILE", help="Keep the capture, in a new file.")
def command(output: Path | None) -> None:
    """Record and analyze five sample streams, with no key or network."""
    from ssescope.live.demo import record_samples

    if output and output.exists():
        raise SsescopeError(f"{output} exists already; choose a new file for the demo's capture")
    screen = Screen()
    screen.paragraph(
        "Recording five simulated streams through mitmdump: a healthy answer, a tool call, an answer held "
        "back by gzip, an error midway, and a tool call with broken JSON."
    )
    screen.blank_line()
    with tempfile.TemporaryDirectory(prefix="ssescope-") as folder:
        capture = output or Path(folder, "demo.jsonl")
        record_samples(capture)
        scan = Scan([str(capture)], Options())
        report = TerminalReport(screen, [str(output or "The demo")])
        for result in scan.results():
            report.add(result)
        report.close(scan.findings)
    if not output:
        screen.paragraph(("Keep a FILE to try those on: ssescope demo -o demo.jsonl", "dim"))
    screen.paragraph(("Record your own program: ssescope record -- python my_agent.py", "dim"))

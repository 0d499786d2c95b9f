"""`ssescope report`."""

from pathlib import Path

import click

from ssescope.cli.options import output_option, refuse_to_overwrite, scan_options
from ssescope.errors import SsescopeError
from ssescope.pipeline import Options
from ssescope.scan import Scan
from ssescope.views.progress import progress_bar
from ssescope.views.words import printable


@click.command("report")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@output_option("The page to write.", default="report.html")
@click.option("--messages", is_flag=True, help="Add each answer's text and tool calls.")
@scan_options
def command(files: tuple[str, ...], output: Path, messages: bool, jobs: int | None, options: Options) -> None:
    """Write one HTML file to attach to a ticket.

    It holds the verdict, plots and evidence, and loads nothing from the network.
    """
    from ssescope.views.html_report import html_report

    refuse_to_overwrite(output, files)
    if not output.parent.is_dir():
        raise SsescopeError(f"{output}: there is no folder {output.parent}")
    scan = Scan(files, options, jobs=jobs)
    with progress_bar(scan):
        page = html_report(scan, messages)
    output.write_text(page, "utf-8")
    click.echo(printable(f"Wrote {output}"))

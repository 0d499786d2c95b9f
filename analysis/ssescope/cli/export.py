"""`ssescope export`."""

from pathlib import Path

import click

from ssescope.cli.options import output_option, refuse_to_overwrite, scan_options
from ssescope.pipeline import Options
from ssescope.scan import Scan
from ssescope.views.columns import TABLES
from ssescope.views.progress import progress_bar
from ssescope.views.screen import Screen
from ssescope.views.terminal import print_file_finding
from ssescope.views.words import counted


@click.command("export")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--table", type=click.Choice(list(TABLES)), default="streams", show_default=True)
@output_option("A name that ends in .parquet or .csv.")
@scan_options
def command(files: tuple[str, ...], table: str, output: Path, jobs: int | None, options: Options) -> None:
    """Write a table as Parquet or CSV.

    The columns are those of the Python API's DataFrames, and the tables join on file and id.
    """
    from ssescope.views.export import export

    refuse_to_overwrite(output, files)
    scan = Scan(files, options, jobs=jobs)
    with progress_bar(scan):
        rows = export(scan, TABLES[table], output)
    screen = Screen()
    screen.line(f"Wrote {counted(rows, 'row')} of {table} to {output}")
    for finding in scan.findings[:1]:
        print_file_finding(screen, finding)

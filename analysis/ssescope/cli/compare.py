import sys

import click

from ssescope.cli.options import scan_options
from ssescope.comparison import compare
from ssescope.pipeline import Options
from ssescope.views.comparison import print_comparison, write_json
from ssescope.views.progress import progress_bar
from ssescope.views.screen import Screen


@click.command("compare")
@click.argument("a")
@click.argument("b")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
@click.option("--all", "list_all", is_flag=True, help="List every pair of a long comparison.")
@scan_options
def command(a: str, b: str, as_json: bool, list_all: bool, jobs: int | None, options: Options) -> None:
    """Show what a relay held or changed, from two captures.

    Streams recorded before a relay (A) and after it (B) are paired, and get an exact verdict.
    Separate calls, such as direct and relayed ones, are set side by side.
    """
    comparison = compare(a, b, options, jobs=jobs, watch=progress_bar)
    if as_json:
        write_json(comparison, sys.stdout.buffer)
    else:
        print_comparison(Screen(), comparison, list_all)

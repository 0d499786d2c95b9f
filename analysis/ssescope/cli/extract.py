"""`ssescope extract`."""

from pathlib import Path

import click

from ssescope.capture.select import find_streams
from ssescope.capture.writer import write_capture
from ssescope.cli.options import output_option, refuse_to_overwrite
from ssescope.views.words import counted, printable


@click.command("extract")
@click.argument("file")
@click.argument("stream_ids", nargs=-1, metavar="[ID]...")
@output_option("The capture to write.")
def command(file: str, stream_ids: tuple[str, ...], output: Path) -> None:
    """Write some streams as a capture of their own.

    Each ID is any unique prefix of a stream's id. A file with one stream needs none. The new capture holds
    their whole answers.
    """
    refuse_to_overwrite(output, [file])
    streams = {stream.id: stream for stream in find_streams(file, stream_ids or [""])}
    write_capture(output, streams.values())
    click.echo(printable(f"Wrote {counted(len(streams), 'stream')} to {output}"))

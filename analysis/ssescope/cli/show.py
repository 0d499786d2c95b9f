import sys

import click

from ssescope.capture.select import find_streams
from ssescope.cli.options import analysis_options
from ssescope.pipeline import Options, analyze_stream
from ssescope.views.screen import Screen
from ssescope.views.transcript import print_transcript


@click.command("show")
@click.argument("file")
@click.argument("stream_id", metavar="[ID]", default="")
@click.option("--raw", is_flag=True, help="Write the body's exact bytes, still compressed if they were.")
@click.option("--full", is_flag=True, help="Print each event whole.")
@analysis_options
def command(file: str, stream_id: str, raw: bool, full: bool, options: Options) -> None:
    """Print one stream event by event, then its message.

    ID is any unique prefix of the stream's id. A file with one stream needs none.
    """
    [stream] = find_streams(file, [stream_id])
    if not raw:
        print_transcript(Screen(), analyze_stream(stream, options), full)
    elif sys.stdout.isatty():  # exact bytes could hold escape sequences
        Screen().plain_lines(stream.raw_body().decode(errors="backslashreplace").split("\n"))
    else:
        sys.stdout.buffer.write(stream.raw_body())

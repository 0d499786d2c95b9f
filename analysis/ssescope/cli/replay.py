"""`ssescope replay`."""

from contextlib import suppress

import click

from ssescope.views.words import counted, printable


@click.command("replay")
@click.argument("file")
@click.option(
    "--stream", "stream_id", metavar="ID", help="Serve only this stream. A unique prefix is enough."
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=9000,
    show_default=True,
    metavar="PORT",
    help="The port on 127.0.0.1. 0 picks a free one.",
)
@click.option(
    "--speed",
    type=click.FloatRange(0, min_open=True),
    default=1,
    metavar="FACTOR",
    help="Scale the pace: 2 is twice as fast, and inf never waits.",
)
@click.option(
    "--recut",
    type=click.IntRange(1),
    metavar="N",
    help="Cut the body every N bytes, to test a client's parser.",
)
def command(file: str, stream_id: str | None, port: int, speed: float, recut: int | None) -> None:
    """Serve a capture's streams again, as they were recorded.

    Each request, to any path, gets the next stream of FILE with the same status, headers, bytes, cuts, pace
    and ending. After the last stream it starts over.
    """
    import asyncio

    from ssescope.live import replay

    def tell(news: str) -> None:
        click.echo(printable(news), err=True)

    def announce(url: str) -> None:
        click.echo(f"Replaying {counted(len(streams), 'stream')} at {url} (Ctrl-C stops it)")

    streams = replay.playlist(file, stream_id, tell)
    with suppress(KeyboardInterrupt):
        asyncio.run(replay.serve_forever(replay.in_turn(streams, speed, recut, tell), port, announce))

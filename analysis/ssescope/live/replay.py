"""Serves a capture's streams in turn, so that a client's bug can be reproduced with no tokens spent."""

import asyncio
import itertools
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from ssescope.capture.select import find_streams
from ssescope.capture.sources import read_streams
from ssescope.capture.streams import RecordedStream
from ssescope.errors import SsescopeError
from ssescope.live import LOOPBACK
from ssescope.live.serving import send, serving

Tell = Callable[[str], None]


def playlist(path: str, stream_id: str | None, tell: Tell) -> list[RecordedStream]:
    """A file's streams in the order of their requests, or the one whose id starts with `stream_id`."""
    streams = find_streams(path, [stream_id]) if stream_id else list(read_streams(path))
    if not streams:
        raise SsescopeError(f"{path}: there is no stream to replay")
    for stream in streams:
        if stream.holes:
            tell(f"Stream {stream.id} lacks some bytes: {path} has a damaged line.")
    return sorted(streams, key=lambda stream: stream.started or 0)


def in_turn(streams: list[RecordedStream], speed: float, recut: int | None, tell: Tell) -> Handler:
    """Answers each request with the next stream, and starts over after the last."""
    turns = itertools.cycle(streams)

    async def answer(request: web.Request) -> web.StreamResponse:
        stream = next(turns)
        delivery = await send(stream, request, speed, recut)
        ending = "the client hung up" if delivery.hung_up else stream.end_reason or "no end recorded"
        size = len(delivery.sent.body)
        tell(f"{request.method} {request.rel_url.raw_path}: stream {stream.id}, {size:,} bytes, {ending}")
        return delivery.response

    return answer


async def serve_forever(handler: Handler, port: int, announce: Tell) -> None:
    async with serving(handler, port) as bound:
        announce(f"http://{LOOPBACK}:{bound}")
        await asyncio.Event().wait()

"""Serves a capture's streams in turn, so that a client's bug can be reproduced with no tokens spent."""

import asyncio
import itertools
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from ssescope.capture.sources import read_streams
from ssescope.capture.streams import RecordedStream
from ssescope.errors import SsescopeError, StreamNotFoundError
from ssescope.findings import FileFindings
from ssescope.live.serving import LOOPBACK, send, serving

Tell = Callable[[str], None]


def playlist(path: str, stream_id: str | None, tell: Tell) -> list[RecordedStream]:
    """A file's streams in the order of their requests, or the one whose id starts with `stream_id`."""
    findings = FileFindings(path)
    streams = [stream for stream in read_streams(path, findings) if stream.id.startswith(stream_id or "")]
    if findings.found:
        first = findings.found[0]
        tell(f"{path} is damaged, so a stream may lack bytes: {first.message}")
    if stream_id:
        streams = [stream for stream in streams if stream.id == stream_id] or streams
        if len(streams) != 1:
            raise StreamNotFoundError(f"{path}: {len(streams) or 'no'} streams match the id {stream_id!r}")
    if not streams:
        raise SsescopeError(f"{path}: there is no stream to replay")
    return sorted(streams, key=lambda stream: stream.started or 0)


def in_turn(streams: list[RecordedStream], speed: float, recut: int | None, tell: Tell) -> Handler:
    """Answers each request with the next stream, and starts over after the last."""
    turns = itertools.cycle(streams)

    async def answer(request: web.Request) -> web.StreamResponse:
        stream = next(turns)
        delivery = await send(stream, request, speed, recut)
        ending = "the client hung up" if delivery.hung_up else stream.end_reason or "no end recorded"
        size = sum(len(chunk.data) for chunk in delivery.sent)
        tell(f"{request.method} {request.rel_url.raw_path}: stream {stream.id!r}, {size:,} bytes, {ending}")
        return delivery.response

    return answer


async def serve_forever(handler: Handler, port: int, announce: Tell) -> None:
    async with serving(handler, port) as bound:
        announce(f"http://{LOOPBACK}:{bound}")
        await asyncio.Event().wait()

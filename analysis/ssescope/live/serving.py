"""A small HTTP server that answers with recorded streams: the same bytes, cuts, pace and ending."""

import asyncio
import os
import re
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web
from aiohttp.typedefs import Handler

from ssescope import limits
from ssescope.capture.chunks import Chunks
from ssescope.capture.records import Headers
from ssescope.capture.streams import RecordedStream
from ssescope.errors import SsescopeError
from ssescope.live import LOOPBACK, REDACTED

HANG_UP_PATIENCE_S = 2.0

# These describe the recorded connection, or would send a client to the real server.
_DROPPED_HEADERS = {
    "connection",
    "keep-alive",
    "transfer-encoding",
    "trailer",
    "upgrade",
    "alt-svc",
    "location",
}
_SENDABLE_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+: [\t -~]*", re.ASCII)


@dataclass
class Delivery:
    """How one answer went. A handler returns its `response`."""

    response: web.StreamResponse
    sent: Chunks = field(default_factory=Chunks)  # each write, with its own Unix time
    hung_up: bool = False  # the client left before the stream's end


class _ExactResponse(web.StreamResponse):
    def __init__(self, status: int, headers: Headers) -> None:
        super().__init__(status=status, headers=headers)
        self.absent = [name for name in ("Content-Type", "Server") if name not in self.headers]


@asynccontextmanager
async def serving(handler: Handler, port: int = 0, host: str = LOOPBACK) -> AsyncIterator[int]:
    """Serve `handler` at every path, and yield the port. A client's hang-up cancels its handler."""
    app = web.Application(client_max_size=limits.BODY_BYTES)
    app.on_response_prepare.append(_remove_invented_headers)
    for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):  # a HEAD or OPTIONS probe is not a call
        app.router.add_route(method, "/{path:.*}", handler)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            raise SsescopeError(f"Cannot listen on {host}:{port}: {cause}") from error
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


async def send(
    stream: RecordedStream, request: web.Request, speed: float = 1, recut: int | None = None
) -> Delivery:
    """Answer one request of `serving` with a stream, timed from the end of the request."""
    delivery = Delivery(_ExactResponse(stream.status or 200, _headers(stream, keep_length=not recut)))
    try:
        await request.release()
        await _play(stream, request, delivery, speed, recut)
    except (ConnectionError, asyncio.CancelledError):
        if request.transport and not request.transport.is_closing():
            raise
        delivery.hung_up = True
    return delivery


async def _play(
    stream: RecordedStream, request: web.Request, delivery: Delivery, speed: float, recut: int | None
) -> None:
    began, recorded_start = time.monotonic(), stream.started or 0

    async def reach(t: float | None) -> None:
        due = began if t is None else began + (t - recorded_start) / speed
        await asyncio.sleep(max(0, due - time.monotonic()))

    answered = stream.response or stream.chunks
    if answered:
        await reach(stream.response.t if stream.response else None)
        await delivery.response.prepare(request)
    for t, data in _recut(stream.chunks, recut) if recut else stream.chunks:
        await reach(t)
        await delivery.response.write(data)
        delivery.sent.add(time.time(), data)

    is_whole = answered and stream.end_reason == "complete"
    if not (is_whole and delivery.response.content_length is not None):  # that length has ended it already
        await reach(stream.end.t if stream.end else None)
    if is_whole:
        await delivery.response.write_eof()
        return
    if stream.end_reason == "client_closed":
        await asyncio.sleep(HANG_UP_PATIENCE_S)
    # A clean end that the recording lacks would hide the very fault that is being reproduced.
    if request.transport:
        request.transport.close()


def _recut(chunks: Chunks, size: int) -> Iterator[tuple[float | None, bytes]]:
    """Pieces of `size` bytes, each at the time of the chunk that completed it."""
    rest = b""
    for chunk in chunks:
        data = rest + chunk.data
        whole = len(data) - len(data) % size
        yield from ((chunk.t, data[start : start + size]) for start in range(0, whole, size))
        rest = data[whole:]
    if rest:
        yield chunks[-1].t, rest


def _headers(stream: RecordedStream, keep_length: bool) -> Headers:
    if not stream.response:
        return [("Content-Type", "text/event-stream")]
    dropped = (
        _DROPPED_HEADERS if keep_length and _length_fits(stream) else {*_DROPPED_HEADERS, "content-length"}
    )
    return [
        (name, value)
        for name, value in stream.response.headers
        if name.lower() not in dropped
        and value != REDACTED
        and _SENDABLE_HEADER.fullmatch(f"{name}: {value}")
    ]


def _length_fits(stream: RecordedStream) -> bool:
    """A capture that was edited or damaged may no longer hold the length that it states."""
    stated = stream.response_headers().get("content-length", "")
    if not re.fullmatch(r"[0-9]{1,18}", stated):
        return False
    missing = int(stated) - len(stream.chunks.body)
    return missing == 0 if stream.end_reason == "complete" else missing >= 0


async def _remove_invented_headers(_request: web.Request, response: web.StreamResponse) -> None:
    for name in response.absent if isinstance(response, _ExactResponse) else ():
        response.headers.popall(name, None)

"""Makes calls as an SDK would, and records them as the recorder would."""

import asyncio
import hashlib
import ssl
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from importlib.metadata import version

import aiohttp
import msgspec

from ssescope import limits
from ssescope.capture.records import End, Header, Lag, Request, Response
from ssescope.capture.streams import RecordedStream
from ssescope.live.relay_check.endpoints import Endpoint
from ssescope.live.relay_check.privacy import Mask, kept_headers
from ssescope.live.trust import usual_roots

_RUN_S = 25.0  # whatever is open by then is stopped, so that the whole command stays under 30 s
_TICK_S = 0.01
_LAG_S = 0.025
_MOST_BYTES = 64 * limits.MIB


class Client:
    """It follows no redirect, and uses no proxy, `.netrc` or cookie: a key goes to the named URL alone."""

    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self.lags: list[Lag] = []
        self._deadline = time.monotonic() + _RUN_S
        self._run = Header(time.time(), recorder=f"ssescope {version('ssescope')} check-relay")
        self._names: Counter[str] = Counter()

    @property
    def time_left(self) -> float:
        return self._deadline - time.monotonic()

    def new_stream(self, name: str) -> RecordedStream:
        self._names[name] += 1
        return RecordedStream("", f"{name}-{self._names[name]}", self._run)

    def lags_during(self, stream: RecordedStream) -> list[Lag]:
        return [lag for lag in self.lags if lag.t > (stream.started or 0)]

    async def call(
        self, stream: RecordedStream, endpoint: Endpoint, model: str, prompt: str, with_tools: bool
    ) -> None:
        """Records into `stream`. To cancel it is to hang up."""
        body = msgspec.json.encode(endpoint.body(model, prompt, with_tools))
        connector = aiohttp.TCPConnector(ssl=_trust() if endpoint.url.startswith("https") else True)
        stream.request = Request(
            stream.id,
            time.time(),
            "POST",
            endpoint.shown_url,
            "HTTP/1.1",
            kept_headers(endpoint.headers().items()),
            endpoint.params(model),
            hashlib.sha256(body).hexdigest(),
            len(body),
        )
        reason, error = "shutdown", None
        try:
            async with (
                aiohttp.ClientSession(connector=connector, auto_decompress=False) as session,
                asyncio.timeout(self.time_left),
                session.post(
                    endpoint.url, data=body, headers=endpoint.headers(), allow_redirects=False
                ) as reply,
            ):
                stream.response = Response(
                    stream.id, time.time(), reply.status, kept_headers(reply.headers.items())
                )
                async for data in reply.content.iter_any():
                    stream.chunks.add(time.time(), data)
                    if reply.content.total_bytes > _MOST_BYTES:
                        return
                reason = "complete"
        except aiohttp.ClientError as failure:
            reason, error = "upstream_closed" if stream.response else "error", _cause(failure)
        except TimeoutError:
            pass
        finally:
            stream.end = End(stream.id, time.time(), reason, error)
            stream.lags = self.lags_during(stream)
            self.mask.stream(stream)

    @asynccontextmanager
    async def watching_for_lag(self) -> AsyncIterator[None]:
        """Notes when this process is itself held up, which no relay must be blamed for."""

        async def watch() -> None:
            while True:
                before = time.monotonic()
                await asyncio.sleep(_TICK_S)
                if (took := time.monotonic() - before) >= _LAG_S:
                    self.lags.append(Lag(time.time(), took - _TICK_S))

        watcher = asyncio.create_task(watch())
        try:
            yield
        finally:
            await stop(watcher)


async def stop(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
    with suppress(asyncio.CancelledError):
        task.result()


@cache
def _trust() -> ssl.SSLContext:
    return ssl.create_default_context(cadata=usual_roots().decode())


def _cause(failure: aiohttp.ClientError) -> str:
    """aiohttp's own words may quote the URL, query string and all."""
    match failure:
        case aiohttp.ClientConnectorCertificateError():
            return str(failure.certificate_error)
        case aiohttp.ClientConnectorError(os_error=ConnectionRefusedError()):
            return "nothing is listening there"
        case aiohttp.ClientConnectorError():
            return failure.os_error.strerror or str(failure.os_error) or "the connection was reset"
        case aiohttp.ClientResponseError():
            return "the answer is not valid HTTP"
        case aiohttp.InvalidURL():
            return "the address is not valid"
    return "the connection closed early"

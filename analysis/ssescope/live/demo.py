"""Records the bundled sample streams through real mitmdump, with no key and no network."""

import asyncio
from importlib import resources
from pathlib import Path

import aiohttp
from aiohttp import web

from ssescope.capture.sources import read_streams
from ssescope.capture.streams import RecordedStream
from ssescope.errors import SsescopeError
from ssescope.live import LOOPBACK
from ssescope.live.recorder import recording
from ssescope.live.serving import send, serving

_BETWEEN_ENDS_S = 0.2
_TIMEOUT_S = 60


def record_samples(capture: Path) -> None:
    with resources.as_file(resources.files("ssescope.samples") / "capture.jsonl") as path:
        streams = list(read_streams(str(path)))
    try:
        asyncio.run(_record(streams, capture))
    except (aiohttp.ClientError, TimeoutError) as error:
        raise SsescopeError(f"A call through the recorder failed: {error!r}") from error


async def _record(streams: list[RecordedStream], capture: Path) -> None:
    by_prompt = {stream.id: stream for stream in streams}

    async def answer(request: web.Request) -> web.StreamResponse:
        prompt = (await request.json())["messages"][0]["content"]
        return (await send(by_prompt[prompt], request)).response

    async with serving(answer) as port:
        pattern = str(capture).replace("%", "%%")
        with recording(
            pattern, upstream=f"http://{LOOPBACK}:{port}", settings=["sse_label=demo"]
        ) as recorder:
            async with aiohttp.ClientSession(
                recorder.url, timeout=aiohttp.ClientTimeout(_TIMEOUT_S)
            ) as client:
                delays = _start_delays(streams)
                await asyncio.gather(*(_call(client, *each) for each in zip(streams, delays, strict=True)))


def _start_delays(streams: list[RecordedStream]) -> list[float]:
    """The calls overlap to save time, yet end in the sample's order, which is then the report's."""
    durations = [(stream.chunks[-1].t or 0) - (stream.started or 0) for stream in streams]
    return [max(durations) - duration + turn * _BETWEEN_ENDS_S for turn, duration in enumerate(durations)]


async def _call(client: aiohttp.ClientSession, stream: RecordedStream, delay: float) -> None:
    await asyncio.sleep(delay)
    body = stream.params | {"messages": [{"role": "user", "content": stream.id}]}
    async with client.post(stream.url.path, json=body, raise_for_status=True) as response:
        await response.read()

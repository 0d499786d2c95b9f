"""What recording costs: CPU beside bare streaming mitmdump, timestamp error, and memory."""

import asyncio
import json
import random
import socket
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.row import Row
from ssescope.live.recorder import addon_path

STREAMS, EVENTS, INTERVAL = 50, 400, 1 / 40
ROUNDS = 3
WARM_STREAMS, MANY_STREAMS = 1_000, 10_000
FLAT = 1.05

BARE_ADDON = "def responseheaders(flow):\n    flow.response.stream = True\n"
BODY = b'{"model":"m","stream":true}'


class Proxy(NamedTuple):
    process: psutil.Process
    port: int

    def cpu_seconds(self) -> float:
        return float(sum(self.process.cpu_times()[:2]))


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "bare.py").write_text(BARE_ADDON)
        with _mitmdump(folder, folder / "bare.py") as bare, _mitmdump(folder, addon_path()) as recorder:
            yield _cpu(bare, recorder)
            yield _timestamp_error(folder / "capture.jsonl")
            yield _memory(recorder, folder / "capture.jsonl")


def _cpu(bare: Proxy, recorder: Proxy) -> Row:
    """The two take turns, so that other work on the machine weighs on both alike."""
    rounds = [(_microseconds_a_chunk(bare), _microseconds_a_chunk(recorder)) for _ in range(ROUNDS)]
    without, with_addon = map(statistics.median, zip(*rounds, strict=True))
    ratio = with_addon / without
    measured = f"{ratio:.2f}x ({with_addon:.0f} µs against {without:.0f} µs)"
    return Row("the addon's CPU a chunk", measured, "at most 1.1x bare streaming mitmdump", ratio <= 1.1)


def _microseconds_a_chunk(proxy: Proxy) -> float:
    before = proxy.cpu_seconds()
    asyncio.run(_load(proxy, streams=STREAMS, events=EVENTS, interval=INTERVAL))
    return (proxy.cpu_seconds() - before) / (STREAMS * EVENTS) * 1e6


def _timestamp_error(capture: Path) -> Row:
    """Each event holds the time at which the origin sent it."""
    errors = [
        abs(record["t"] - float(event.split()[1])) * 1000
        for record in map(json.loads, capture.read_bytes().splitlines())
        if record["type"] == "chunk"
        for event in record["text"].split("\n\n")[:-1]
    ]
    assert len(errors) == ROUNDS * STREAMS * EVENTS, "the capture lacks events"
    median, p99 = statistics.median(errors), statistics.quantiles(errors, n=100)[-1]
    return Row(
        f"the recorder's timestamp error at {STREAMS} streams of {1 / INTERVAL:.0f} events a second",
        f"median {median:.2f} ms, p99 {p99:.2f} ms",
        "median under 1 ms, p99 under 5 ms",
        median < 1 and p99 < 5,
    )


def _memory(recorder: Proxy, capture: Path) -> Row:
    megabytes = []
    for streams in (WARM_STREAMS, MANY_STREAMS):
        asyncio.run(_load(recorder, streams=streams, events=3, interval=0))
        megabytes.append(recorder.process.memory_info().rss / 1e6)
    ended = capture.read_bytes().count(b'"reason":"complete"')
    assert ended == ROUNDS * STREAMS + WARM_STREAMS + MANY_STREAMS, "the capture lacks streams"
    before, after = megabytes
    return Row(
        f"the recorder's memory over {MANY_STREAMS:,} streams",
        f"{before:.0f} MB, then {after:.0f} MB",
        f"flat (within {FLAT - 1:.0%})",
        after <= before * FLAT,
    )


async def _load(proxy: Proxy, streams: int, events: int, interval: float) -> None:
    """Fetch streams through the proxy from an origin of our own, `STREAMS` at a time."""
    phases, slots = random.Random(0), asyncio.Semaphore(STREAMS)

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.readuntil(BODY)
        writer.write(
            b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
        )
        start = time.monotonic() + phases.random() * interval
        for number in range(events):
            await asyncio.sleep(start + number * interval - time.monotonic())
            event = b'data: %.6f {"type":"content_block_delta","text":"%s"}\n\n' % (time.time(), b"x" * 60)
            writer.write(b"%x\r\n%s\r\n" % (len(event), event))
        writer.write(b"0\r\n\r\n")
        writer.close()

    async def fetch(origin_port: int) -> None:
        async with slots:
            await asyncio.sleep(phases.random() * interval * STREAMS)  # clients do not start in step
            reader, writer = await asyncio.open_connection("127.0.0.1", proxy.port)
            head = b"POST http://127.0.0.1:%d/v1/messages HTTP/1.1\r\n" % origin_port
            writer.write(head + b"connection: close\r\ncontent-length: %d\r\n\r\n%s" % (len(BODY), BODY))
            assert (await reader.read()).count(b"data: ") == events, "the client lacks events"
            writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as origin:
        await asyncio.gather(*(fetch(origin.sockets[0].getsockname()[1]) for _ in range(streams)))


@contextmanager
def _mitmdump(folder: Path, script: Path) -> Iterator[Proxy]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-c", "from mitmproxy.tools.main import mitmdump; mitmdump()", "-q"]
    command += ["-s", str(script), "--mode", f"regular@127.0.0.1:{port}", "--set", f"confdir={folder}"]
    with psutil.Popen(command, cwd=folder) as process:
        try:
            while not any(
                connection.status == psutil.CONN_LISTEN for connection in process.net_connections()
            ):
                assert process.poll() is None, "mitmdump did not start"
                time.sleep(0.05)
            yield Proxy(process, port)
        finally:
            process.terminate()

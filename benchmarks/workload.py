"""Seeded captures of simulated streams, sixteen open at a time, and a few extreme shapes."""

import heapq
import json
import random
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from scripts import simulated_wire as wire
from ssescope.capture.records import FORMAT_VERSION, Chunk, End, Header, Record, Request, Response

START = 1_798_900_000.0
LANES = 16
DIALECTS = {
    "anthropic": (wire.anthropic, "/v1/messages", "claude-sonnet-4-5"),
    "openai-chat": (wire.openai_chat, "/v1/chat/completions", "gpt-5"),
    "openai-responses": (wire.openai_responses, "/v1/responses", "gpt-5"),
    "gemini": (wire.gemini, "/v1beta/models/gemini-2.5-flash:streamGenerateContent", "gemini-2.5-flash"),
}
WORDS = [
    "a",
    "stream",
    "of",
    '"tokens"',
    "goes",
    "through",
    "the",
    "proxy,",
    "and",
    "each",
    "read",
    "is",
    "timed.\n",
    "größer",
    "→",
    "東京",
    "`code`",
]


@dataclass(frozen=True)
class Shape:
    dialect: str = "anthropic"
    mean_deltas: int = 250
    line_end: str | None = None  # None: the dialect's own
    gzipped: bool = False
    faulty: bool = False


@dataclass
class Truth:
    streams: int = 0
    events: int = 0
    input: int = 0
    output: int = 0
    body_bytes: int = 0


def write_workload(path: Path, shape: Shape, events: int, seed: int) -> Truth:
    rng, truth = random.Random(seed), Truth()

    def lane() -> Iterator[Record]:
        now = START + rng.random()
        while truth.events < events:
            records = _call(rng, shape, now, _chunks(rng, shape, _events(rng, shape, truth)))
            now = records[-1].t
            yield from records

    _write(path, heapq.merge(*(lane() for _ in range(LANES)), key=lambda record: record.t))
    return truth


def write_long_stream(path: Path, events: int) -> None:
    rng = random.Random(0)
    *opening, delta, stop, ending, last = _short_message(rng)
    _write(path, _call(rng, Shape(), START, [*opening, *[delta] * events, stop, ending, last]))


def write_large_event(path: Path, size: int) -> None:
    rng = random.Random(0)
    body = b"".join(_short_message(rng)).replace(b"Hello", b"x" * size)
    _write(path, _call(rng, Shape(), START, [body[at : at + 1000] for at in range(0, len(body), 1000)]))


def write_open_streams(path: Path, streams: int) -> None:
    rng = random.Random(0)
    calls = [_call(rng, Shape(), START, _short_message(rng)) for _ in range(streams)]
    _write(path, (record for step in zip(*calls, strict=True) for record in step))


def _short_message(rng: random.Random) -> list[bytes]:
    return [
        text.encode() for text, _ in wire.anthropic(wire.Answer("claude-sonnet-4-5", "Hello", input=9), rng)
    ]


def _events(rng: random.Random, shape: Shape, truth: Truth) -> list[bytes]:
    dialect, _, model = DIALECTS[shape.dialect]
    words = 6 + int(rng.expovariate(1 / (1.4 * shape.mean_deltas)))

    def prose(count: int) -> str:
        return " ".join(rng.choices(WORDS, k=count))

    answer = wire.Answer(model, prose(words), input=rng.randint(5, 4000), cache_read=rng.randint(0, 90_000))
    if rng.random() < 0.3:
        answer.thinking = prose(words // 3)
    if rng.random() < 0.5 and shape.dialect in ("anthropic", "openai-chat"):
        answer.tool, answer.arguments = (
            "write",
            json.dumps({"path": "notes.md", "content": prose(words // 3)}),
        )
    events = [text.encode() for text, _ in dialect(answer, rng)]
    if shape.line_end:
        events = [event.replace(b"\n", shape.line_end.encode()) for event in events]
    if shape.faulty:
        events = _with_a_fault(rng, events)
    truth.streams += 1
    truth.events += len(events)
    truth.input += answer.input
    truth.output += answer.output
    truth.body_bytes += sum(map(len, events))
    return events


def _with_a_fault(rng: random.Random, events: list[bytes]) -> list[bytes]:
    """The first two spoil every event of the stream, and the others one."""
    first, *middle, usage, last = events
    at = rng.randrange(len(middle))
    middle = rng.choice(
        [
            [event.partition(b"\n")[2] for event in middle],
            [event for event in middle if b"content_block_start" not in event],
            [*middle[:at], middle[at].replace(b'{"', b"{", 1), *middle[at + 1 :]],
            [*middle[:at], b'data: {"choices":[{"delta":{}}]}\n\n', *middle[at:]],
            [*middle[:at], wire.named("error", error={"type": "overloaded_error"})[0].encode()],
        ]
    )
    return [first, *middle, usage, last]


def _chunks(rng: random.Random, shape: Shape, events: list[bytes]) -> list[bytes]:
    """Mostly an event a chunk. Some share one, and some are cut at any byte."""
    chunks, held = [], b""
    for event in events:
        held += event
        if (luck := rng.random()) > 0.12:
            size = rng.randrange(1, len(held)) if luck > 0.95 else len(held)
            chunks.append(held[:size])
            held = held[size:]
    chunks += [held] * bool(held)
    if not shape.gzipped:
        return chunks
    packer = zlib.compressobj(wbits=31)
    return [*(packer.compress(chunk) + packer.flush(zlib.Z_SYNC_FLUSH) for chunk in chunks), packer.flush()]


def _call(rng: random.Random, shape: Shape, now: float, chunks: list[bytes]) -> list[Record]:
    _, path, model = DIALECTS[shape.dialect]
    stream, params = rng.randbytes(6).hex(), {"model": model, "stream": True}
    request = Request(stream, round(now, 6), "POST", f"https://api.example{path}", params=params)
    request.body_sha256 = rng.randbytes(32).hex()
    headers = [("content-type", "text/event-stream"), *[("content-encoding", "gzip")] * shape.gzipped]
    now += rng.uniform(0.3, 1.2)
    records: list[Record] = [request, Response(stream, round(now, 6), 200, headers)]
    for chunk in chunks:
        now += rng.lognormvariate(-3.7, 0.5)
        records.append(Chunk.of(stream, round(now, 6), chunk))
    return [*records, End(stream, round(now, 6), "complete")]


def _write(path: Path, records: Iterable[Record]) -> None:
    with path.open("wb") as file:
        file.write(msgspec.json.encode(Header(START, FORMAT_VERSION, "simulated workload")) + b"\n")
        file.writelines(msgspec.json.encode(record) + b"\n" for record in records)

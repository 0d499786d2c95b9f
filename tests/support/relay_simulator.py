"""Seeded healthy origins, relays and networks, with the true verdict for what comes out.

`python -m tests.support.relay_simulator FIRST_SEED COUNT` prints the accuracy of the verdicts.
"""

import json
import math
import random
import sys
import zlib
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from ssescope.capture.chunks import Chunks
from ssescope.capture.records import End, Lag, Request, Response
from ssescope.capture.streams import RecordedStream
from ssescope.measure.pair import compare_pair
from ssescope.pipeline import Options, analyze_stream

EPOCH = 1_800_000_000.0
OPTIONS = Options()
VOCABULARY = "a to the each when water light small before window through between morning question café 東京"
WORDS = VOCABULARY.split()
PROFILES = (
    *("steady", "slow-start", "fast", "bursty", "silent-thinking", "thinking-pings"),
    *("tool-pauses", "short", "long", "jitter", "metronome"),
)
TEXT, TOOL, PING, OPENING = "text", "tool", "ping", "opening"


@dataclass
class Call:
    """One side's view of a call: (seconds from the request, bytes) for each write or read."""

    chunks: list
    headers: dict = field(default_factory=dict)
    id: str = "call"

    def recorded(self, *, start=0.0, request="request", reason="complete", lags=(), host="relay.test"):
        at = EPOCH + start
        headers = [("content-type", "text/event-stream"), *self.headers.items()]
        url, params = f"http://{host}/", {"stream": True}
        return RecordedStream(
            file="simulated",
            id=self.id,
            request=Request(self.id, at, "POST", url, params=params, body_sha256=request),
            response=Response(self.id, at + self.chunks[0][0], 200, headers),
            chunks=Chunks((at + time, data) for time, data in self.chunks),
            end=End(self.id, at + self.chunks[-1][0], reason),
            lags=[Lag(at + end, seconds) for end, seconds in lags],
        )

    def analyzed(self, **how):
        return analyze_stream(self.recorded(**how), OPTIONS)

    def edited(self, old, new):
        assert any(old in data for _, data in self.chunks)
        return replace(self, chunks=[(time, data.replace(old, new)) for time, data in self.chunks])


@dataclass
class Answer:
    """What a model generates: (seconds from the request, kind, piece) for each step."""

    steps: list
    dialect: str = "anthropic"
    id: str = "msg_0123456789abcdef"
    hidden_tokens: int = 0
    padding: int = 0
    tail_s: float = 0.01
    tokens: int | None = None

    def __post_init__(self):
        if self.tokens is None:
            counts = [piece.count(" ") if kind == TEXT else kind == TOOL for _, kind, piece in self.steps]
            self.tokens = sum(counts)

    def sent(self):
        frames = {"anthropic": _anthropic, "openai": _openai, "gemini": _gemini}[self.dialect](self)
        return Call(_joined(frames), id=self.id)


def _joined(chunks):
    by_time = {}
    for time, data in chunks:
        by_time[time] = by_time.get(time, b"") + data
    return [(time, data) for time, data in by_time.items() if data]


def _data(answer, payload):
    text = json.dumps(payload, ensure_ascii=False, separators=(",", ":"))
    return f"data: {text}{' ' * answer.padding}\n\n".encode()


def _anthropic(answer):
    def event(kind, **fields):
        return f"event: {kind}\n".encode() + _data(answer, {"type": kind, **fields})

    usage = {"input_tokens": 9, "output_tokens": 1}
    message = {"id": answer.id, "type": "message", "role": "assistant", "model": "m", "usage": usage}
    yield answer.steps[0][0], event("message_start", message=message)
    index, block = -1, None
    if answer.hidden_tokens:
        index, block, thinking = 0, "thinking", {"type": "thinking", "thinking": ""}
        yield answer.steps[0][0], event("content_block_start", index=0, content_block=thinking)
    for time, kind, piece in answer.steps:
        if kind == PING:
            yield time, event("ping")
        elif kind != OPENING:
            if kind != block:
                yield time, event("content_block_stop", index=index) if block else b""
                index, block = index + 1, kind
                start = {"type": "tool_use", "id": "call_1", "name": "write", "input": {}}
                start = start if kind == TOOL else {"type": "text", "text": ""}
                yield time, event("content_block_start", index=index, content_block=start)
            delta = {"type": "input_json_delta", "partial_json": piece}
            delta = delta if kind == TOOL else {"type": "text_delta", "text": piece}
            yield time, event("content_block_delta", index=index, delta=delta)
    end, stop = time + answer.tail_s, {"stop_reason": "tool_use" if block == TOOL else "end_turn"}
    yield end, event("content_block_stop", index=index)
    yield (
        end,
        event("message_delta", delta=stop, usage={"output_tokens": answer.tokens + answer.hidden_tokens}),
    )
    yield end, event("message_stop")


def _openai(answer):
    def event(delta, finish_reason=None, **fields):
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        shell = {"id": answer.id, "object": "chat.completion.chunk", "model": "m"}
        return _data(answer, {**shell, "choices": choices, **fields})

    yield answer.steps[0][0], event({"role": "assistant", "content": ""})
    calls = False
    for time, kind, piece in answer.steps:
        if kind == PING:
            yield time, b": keep-alive\n\n"
        elif kind == TEXT:
            yield time, event({"content": piece})
        elif kind == TOOL:
            function = {"arguments": piece} | ({} if calls else {"name": "write"})
            call = {"index": 0, "function": function} | (
                {} if calls else {"id": "call_1", "type": "function"}
            )
            calls = True
            yield time, event({"tool_calls": [call]})
    usage = {
        "prompt_tokens": 9,
        "completion_tokens": answer.tokens + answer.hidden_tokens,
        "completion_tokens_details": {"reasoning_tokens": answer.hidden_tokens},
    }
    ending = event({}, "tool_calls" if calls else "stop") + event(None, usage=usage) + b"data: [DONE]\n\n"
    yield time + answer.tail_s, ending


def _gemini(answer):
    for step in answer.steps:
        candidate = {"content": {"role": "model", "parts": [{"text": step[2]}]}}
        candidate |= {"finishReason": "STOP"} if step is answer.steps[-1] else {}
        yield step[0], _data(answer, {"candidates": [candidate], "responseId": answer.id})


def words(rng, count):
    return "".join(f" {word}" for word in rng.choices(WORDS, k=count))


def tokens(rng, start, count, rate, spread=0.25):
    """One-token deltas at `rate` a second."""
    gaps = [rng.lognormvariate(0, spread) / rate for _ in range(count - 1)]
    return [(start + time, TEXT, words(rng, 1)) for time in np.cumsum([0, *gaps]).tolist()]


def generate(rng, profile, dialect=None):
    """A healthy model's answer."""
    start, rate, seconds = rng.uniform(0.3, 1.1), log_uniform(rng, 12, 150), rng.uniform(2, 6)
    count, spread, hidden = int(rate * seconds), rng.uniform(0.1, 0.5), 0
    steps = [(start - rng.uniform(0, 0.2), OPENING, "")] if rng.random() < 0.5 else []
    if profile in ("slow-start", "metronome"):
        steps = tokens(rng, rng.uniform(2, 6), count, rate, spread * (profile == "slow-start"))
    elif profile == "fast":
        rate = log_uniform(rng, 500, 3000)
        steps += tokens(rng, start, int(rate * rng.uniform(0.1, 0.6)), rate)
    elif profile == "silent-thinking":
        hidden = rng.randint(300, 2000)
        steps += tokens(
            rng, start + rng.uniform(3, 6), rng.randint(20, 250), log_uniform(rng, 150, 1500), 0.8
        )
    elif profile == "thinking-pings":
        steps += [(start + 0.8 * ping, PING, "") for ping in range(1, rng.randint(3, 5))]
        steps += tokens(rng, steps[-1][0] + 0.4, count // 2 + 20, rate, spread)
        hidden = rng.randint(60, 200)
    elif profile == "bursty":
        period, most, size = rng.uniform(0.2, 0.7), rng.choice([1, 3, 4]), rng.randint(4, 20)
        for _ in range(int(seconds / period) + 6):
            steps += [
                (start, TEXT, words(rng, rng.randint(size, 2 * size))) for _ in range(rng.randint(1, most))
            ]
            start += period * rng.uniform(0.86, 1.14)
    elif profile == "tool-pauses":
        steps += tokens(rng, start, rng.randint(20, 45), rate, spread)
        values = [f'{{"a": "{words(rng, 8)}"', f', "b": "{words(rng, 90)}"', f', "c": "{words(rng, 70)}"}}']
        for value, pause in zip(values, [0.15, rng.uniform(2, 3), rng.uniform(2, 3)], strict=True):
            start = steps[-1][0] + pause
            steps += [(start + at * 6e-5, TOOL, value[at : at + 12]) for at in range(0, len(value), 12)]
    elif profile == "short":
        steps += tokens(rng, start, rng.randint(1, 5), rate)
    elif profile == "long":
        steps += tokens(rng, start, rng.randint(400, 700), rng.uniform(70, 250), spread)
    elif profile == "jitter":
        stalled_until = 0
        for time, kind, piece in tokens(rng, start, count, rate, 0.5):
            if rng.random() < 0.03:
                stalled_until = time + rng.uniform(0.08, 0.25)
            steps.append((max(time, stalled_until, steps[-1][0] if steps else 0), kind, piece))
    else:
        steps += tokens(rng, start, count, rate, spread)
    dialect = dialect or rng.choice(["anthropic", "openai"])
    message_id, padding = f"msg_{rng.getrandbits(80):020x}", rng.choice([0, 10, 100, 250])
    return Answer(steps, dialect, message_id, hidden, padding, rng.choice([0.01, 0.03, 0.15]))


def log_uniform(rng, low, high):
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def whole(call, content_length=False):
    body = b"".join(data for _, data in call.chunks)
    headers = {"content-length": str(len(body))} if content_length else {}
    return replace(call, chunks=[(call.chunks[-1][0], body)], headers=call.headers | headers)


def size_buffer(call, size, used=0, whole_writes=False):
    """`used` is what the upstream's headers take of the first buffer."""
    chunks, held = [], b""
    for time, data in call.chunks:
        held += data
        while len(held) >= size - used:
            cut, used = len(held) if whole_writes else size - used, 0
            chunks.append((time, held[:cut]))
            held = held[cut:]
    return replace(call, chunks=_joined([*chunks, (time, held)]))


def timer(call, period, free_running=True):
    """A timer that is not free-running is started by the first write after each flush."""
    chunks, due = [], call.chunks[0][0] + period
    for time, data in call.chunks:
        if time > due:
            due = due + period * math.ceil((time - due) / period) if free_running else time + period
        chunks.append((min(due, call.chunks[-1][0]), data))
    return replace(call, chunks=_joined(chunks))


def gzipped(call, flush=True, keep_tail=0, memory_level=8):
    """`keep_tail` bytes of each write wait for the next, as with HAProxy."""
    compressor, chunks, tail = zlib.compressobj(wbits=31, memLevel=memory_level), [], b""
    for time, data in call.chunks:
        data, tail = tail + data[: len(data) - keep_tail], data[len(data) - keep_tail :]
        chunks.append(
            (time, compressor.compress(data) + (compressor.flush(zlib.Z_SYNC_FLUSH) if flush else b""))
        )
    chunks.append((time, compressor.compress(tail) + compressor.flush()))
    return replace(call, chunks=_joined(chunks), headers=call.headers | {"content-encoding": "gzip"})


def fake_stream(answer, characters, pace, rng=None, unevenness=0.0):
    steps, time = [], answer.steps[-1][0] + answer.tail_s
    for kind in (TEXT, TOOL):
        text = "".join(piece for _, each, piece in answer.steps if each == kind)
        for at in range(0, len(text), characters):
            steps.append((time, kind, text[at : at + characters]))
            time += pace * (1 + (rng.uniform(-unevenness, unevenness) if rng else 0))
    return replace(answer, steps=steps).sent()


def network(call, rng, round_trip=0.05, jitter=0.004, glue=0.0, segment=1400):
    """Delay, jitter, TCP's slow start, and reads that join writes or end at a segment's edge."""
    chunks, unacknowledged, window, left, arrived = [], [], 14_000, 0.0, 0.0
    for time, data in call.chunks:
        for at in range(0, len(data), segment):
            piece, left = data[at : at + segment], max(left, time)
            while unacknowledged and (
                unacknowledged[0][0] <= left or sum(size for _, size in unacknowledged) + len(piece) > window
            ):
                acknowledged, size = unacknowledged.pop(0)
                left, window = max(left, acknowledged), window + size
            unacknowledged.append((left + round_trip, len(piece)))
            due = math.ceil(left / glue) * glue if glue else left
            arrived = max(arrived + 1e-5, due + round_trip + (rng.expovariate(1 / jitter) if jitter else 0))
            chunks.append((arrived, piece))
    return replace(call, chunks=chunks)


def blocked(call, start, seconds):
    """What a recorder sees when it is itself blocked for a while, and its lag record."""
    end = start + seconds
    chunks = [(end if start < time < end else time, data) for time, data in call.chunks]
    return replace(call, chunks=_joined(chunks)), (end, seconds)


def through_some_relay(rng, call, answer=None):
    """The call as its client sees it, what the relay holds it for, and the relay's period if it has one."""
    size = rng.choice([256, 512, 1000, 1024, 2048, 3000, 4096, 8192, 16384, 32768, 65536])
    period = log_uniform(rng, 0.12, 2)
    relays = [
        lambda: (call, None),
        lambda: (gzipped(call), None),
        lambda: (whole(call, rng.random() < 0.5), "whole-response"),
        lambda: (size_buffer(call, size, used=rng.choice([0, 148])), "size"),
        lambda: (size_buffer(call, size, whole_writes=rng.random() < 0.5), "size"),
        lambda: (timer(call, period), "timer"),
        lambda: (timer(call, period, free_running=False), "timer"),
        lambda: (gzipped(timer(call, period), keep_tail=rng.choice([0, 9])), "timer"),
        lambda: (gzipped(call, flush=False, memory_level=rng.choice([1, 4, 8])), "compression"),
        lambda: (gzipped(call, keep_tail=9), "compression"),
    ]
    if answer:
        characters, pace = rng.choice([1, 3, 4, 5, 10, 16, 32]), log_uniform(rng, 0.005, 0.06)
        unevenness = rng.choice([0, 0, 0.3])
        relays.append(lambda: (fake_stream(answer, characters, pace, rng, unevenness), "fake-streaming"))
    relayed, cause = rng.choice(relays)()
    return relayed, cause, period if cause == "timer" else None


@dataclass
class Label:
    verdict: str
    cause: str | None
    decidable: bool


def label(origin, client, profile, cause, period):
    """From both sides on one clock, with no network between them."""

    def deltas(analysis):
        parts = [part for part in analysis.message.parts if part.pieces]
        times = analysis.timeline.event_times[[event - 1 for part in parts for event in part.events]]
        return times, np.array([len(piece) for part in parts for piece in part.pieces])

    (sent, sizes), (got, got_sizes) = deltas(origin), deltas(client)
    received = got[got_sizes.cumsum().searchsorted(sizes.cumsum())]
    delays = received - sent
    held = np.percentile(delays, 95)
    late = sizes[received >= origin.timeline.chunk_times[-1] - 1e-6].sum() / sizes.sum()
    verdict = "streamed" if held <= 0.1 else "buffered" if late >= 0.9 else "batched"
    encoded = client.reading.body.encoding
    if verdict == "buffered" and cause != "fake-streaming":
        cause = "compression" if encoded else "whole-response"
    looks_bursty = cause == "timer" and (
        profile in ("bursty", "tool-pauses") or len(got) <= 4 * len(set(got)) or 0.3 <= period <= 0.6
    )
    undecidable = (
        profile in ("short", "fast", "silent-thinking")
        or 0.05 <= held <= 0.2
        or 0.8 <= late <= 0.95
        or (verdict == "streamed" and delays.max() > 0.5)
        or looks_bursty
    )
    return Label(verdict, None if verdict == "streamed" else cause, not undecidable)


def trial(rng, profile, call, answer=None, over_network=False):
    """The label, the client's own verdict and the paired one, for a call through some relay."""
    relayed, cause, period = through_some_relay(rng, call, answer)
    origin, client = call.analyzed(), relayed.analyzed()
    truth = label(origin, client, profile, cause, period)
    if over_network:
        client = network(relayed, rng, rng.uniform(0.01, 0.15), rng.uniform(0, 0.004)).analyzed()
    return truth, client, compare_pair(origin, client)


def seeded_trial(seed, over_network=False):
    rng = random.Random(seed)
    profile = rng.choice(PROFILES)
    answer = generate(rng, profile)
    return trial(rng, profile, answer.sent(), answer, over_network)


def accuracy(trials):
    """For each figure, how many were right and how many there were."""
    right, total = Counter(), Counter()
    for truth, client, pair in trials:
        alone = client.result.buffering
        checks = {"paired verdict": pair.verdict == truth.verdict}
        if truth.verdict == "streamed":
            checks["no false alarm"] = alone.cause is None
            checks["no paired false alarm"] = pair.verdict == "streamed"
        if truth.decidable:
            checks["verdict"] = alone.verdict == truth.verdict
            if truth.cause:
                checks["cause"] = alone.cause == truth.cause
                checks["paired cause"] = pair.cause == truth.cause
        right.update(name for name, is_right in checks.items() if is_right)
        total.update(checks.keys())
    return {name: (right[name], total[name]) for name in sorted(total)}


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for over_network in (False, True):
        figures = accuracy(seeded_trial(seed, over_network) for seed in range(first, first + count))
        listed = ", ".join(f"{name} {right}/{total}" for name, (right, total) in figures.items())
        print("network: " if over_network else "loopback:", listed)

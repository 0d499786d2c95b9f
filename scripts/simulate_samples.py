"""Write samples/capture.jsonl and samples/agent-day.jsonl.gz. Every word, count and time is invented."""

import gzip
import json
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import msgspec
import simulated_wire as wire
from simulated_wire import Answer

from ssescope.capture.records import FORMAT_VERSION, Chunk, End, Header, Record, Request, Response

SAMPLES = Path(__file__).parents[1] / "samples"
OVERLOADED = {"type": "overloaded_error", "message": "Overloaded"}


@dataclass
class Endpoint:
    url: str
    dialect: Callable[[Answer, random.Random], wire.Events]
    tokens_per_s: float
    server: str
    request_id_header: str = "x-request-id"


ANTHROPIC = Endpoint("https://api.anthropic.com/v1/messages", wire.anthropic, 62, "cloudflare", "request-id")
OPENAI = Endpoint("https://api.openai.com/v1/responses", wire.openai_responses, 85, "cloudflare")
GATEWAY = Endpoint("https://gateway.example.com/v1/chat/completions", wire.openai_chat, 120, "nginx")
OWN_GPU = Endpoint("http://gpu.example.com:8000/v1/chat/completions", wire.openai_chat, 38, "uvicorn")
GEMINI = Endpoint(
    "https://generativelanguage.googleapis.com/v1beta/models/gemini-3.5-flash:streamGenerateContent?alt=sse",
    wire.gemini,
    150,
    "scaffolding on HTTPServer2",
)


@dataclass
class Call:
    """A healthy call, and the ways in which it can go wrong."""

    request: Request
    response: Response
    chunks: list[Chunk]
    ending: str = "complete"

    def cut(self, share: float, ending: str) -> None:
        del self.chunks[round(len(self.chunks) * share) :]
        self.ending = ending

    def fail(self, share: float) -> None:
        self.cut(share, "complete")
        error, _ = wire.named("error", error=OVERLOADED)
        self.chunks.append(Chunk(self.request.stream, self.chunks[-1].t + 0.4, error))

    def stall(self, seconds: float) -> None:
        for chunk in self.chunks[len(self.chunks) // 2 :]:
            chunk.t += seconds

    def hold_in_gzip(self) -> None:
        body = gzip.compress(b"".join(chunk.data for chunk in self.chunks), mtime=0)
        self.chunks = [Chunk(self.request.stream, self.chunks[-1].t + 0.002, base64=body)]
        self.response.headers.append(("content-encoding", "gzip"))

    def answer_with_json(self, status: int, body: object, at: float) -> None:
        self.response.t, self.response.status = at, status
        self.response.headers[0] = ("content-type", "application/json")
        self.chunks = [Chunk(self.request.stream, at + 0.001, wire.compact(body))]

    def records(self) -> list[Record]:
        end = End(self.request.stream, self.chunks[-1].t + 0.002, self.ending)
        return [self.request, self.response, *self.chunks, end]


class Simulation:
    def __init__(self, start: str) -> None:
        self.rng = random.Random(start)
        self.now = datetime.fromisoformat(start).timestamp()
        self.entries: list[Header | Call] = []

    def begin_run(self, label: str, after_minutes: float = 0) -> None:
        self.wait(after_minutes * 60)
        self.entries.append(
            Header(self.now, FORMAT_VERSION, "simulated by scripts/simulate_samples.py", label)
        )

    def wait(self, seconds: float) -> None:
        """Move the clock to this long after the last call's end."""
        if self.entries and isinstance(self.entries[-1], Call):
            self.now = max(self.now, self.entries[-1].chunks[-1].t)
        self.now += seconds

    def call(
        self, to: Endpoint, answer: Answer, after: float, stream: str = "", retry_of: Call | None = None
    ) -> Call:
        rng = self.rng
        self.wait(after)
        stream = stream or f"{rng.getrandbits(32):08x}"
        params = {} if to is GEMINI else {"model": answer.model, "stream": True}
        if to.dialect is wire.anthropic:
            params["max_tokens"] = 4096
        if to.dialect is wire.openai_chat:
            params["stream_options"] = {"include_usage": True}
        digest = retry_of.request.body_sha256 if retry_of else f"{rng.getrandbits(256):064x}"
        headers = [("content-type", "application/json")]
        request = Request(
            stream, self.now, "POST", to.url, "HTTP/1.1", headers, params, digest, answer.prompt * 4
        )

        t = self.now + rng.uniform(0.35, 0.7) + (answer.input + answer.cache_write) / 40_000
        headers = [
            ("content-type", "text/event-stream; charset=utf-8"),
            ("server", to.server),
            (to.request_id_header, wire.made_up_id("req_", rng)),
        ]
        call = Call(request, Response(stream, t, 200, headers), [])
        for text, generated in to.dialect(answer, rng):
            if generated or not call.chunks:
                t += 0.001 + generated / to.tokens_per_s * rng.lognormvariate(0, 0.25)
                call.chunks.append(Chunk(stream, t, text))
            else:
                call.chunks[-1].text += text
        self.entries.append(call)
        return call

    def lines(self) -> bytes:
        records = [
            r for entry in self.entries for r in (entry.records() if isinstance(entry, Call) else [entry])
        ]
        for record in records:
            record.t = round(record.t, 4)
        return msgspec.json.Encoder().encode_lines(records)


def five_streams() -> bytes:
    sky = Answer(
        "claude-sonnet-4-5",
        "Sunlight holds every colour, but the molecules of the air scatter short wavelengths far more than "
        "long ones: blue light at 450 nm nearly six times as much as red at 700 nm. So whichever way you "
        "look, scattered blue reaches your eye. Violet scatters more still, but the sun sends less of it and "
        "our eyes are less keen on it. At sunset the light crosses so much air that the blue is gone before "
        "it arrives, and what is left is orange and red.",
        input=1204,
    )
    weather = Answer(
        "claude-sonnet-4-5",
        "I don't have live weather myself, so I'll look up the forecast for Tokyo (東京) for the next "
        "three days, in Celsius, and then tell you whether to pack an umbrella.",
        tool="get_weather",
        arguments='{"city": "Tokyo", "unit": "celsius", "days": 3}',
        input=86,
        cache_read=2310,
    )
    nginx = replace(ANTHROPIC, url="https://gateway.example.com/v1/messages", server="nginx")
    run = Simulation("2026-12-15T14:26:40Z")
    run.begin_run("simulated")
    run.call(ANTHROPIC, sky, 0.1, "3f9a1c07")
    run.call(ANTHROPIC, weather, 0.5, "5d21e8b4")
    run.call(nginx, sky, 0.5, "77b0e2d9").hold_in_gzip()
    run.call(ANTHROPIC, replace(sky, model="claude-haiku-4-5"), 0.5, "a86f4350").fail(0.5)
    run.call(nginx, replace(weather, arguments='{"city": "Tokyo", "unit": "cel'), 0.5, "c41d09aa")
    return run.lines()


SENTENCES = (
    "The test fails because the fixture builds its dates in local time, and the parser assumes UTC.",
    "Both callers already handle an empty list, so the early return can go.",
    "The retry loop sleeps before it checks the deadline, which adds a second to every timeout.",
    "Nothing else imports this module, so the rename is safe.",
    "The migration adds the column but no index, and the report query filters on it.",
    "I would keep the old flag for one release and log a warning when it is used.",
    "The cache key leaves out the locale, which explains the mixed languages in the ticket.",
    "That leaves the upload path, where the size is checked only after the file has been read.",
    "The log shows two workers taking the same job within a few milliseconds of each other.",
    "A smaller change is to sort once before the loop and search by bisection inside it.",
)
TOOL_CALLS = (
    ("read_file", {"path": "src/billing/invoice.py", "start": 120, "end": 240}),
    ("run_tests", {"path": "tests/test_invoice.py", "filter": "timezone"}),
    ("search", {"pattern": "parse_date", "glob": "**/*.py"}),
    ("edit_file", {"path": "src/billing/dates.py", "old": "datetime.now()", "new": "datetime.now(UTC)"}),
)


class AgentDay(Simulation):
    def prose(self, fewest: int, most: int) -> str:
        return " ".join(self.rng.choices(SENTENCES, k=self.rng.randint(fewest, most)))

    def turns(self, model: str, count: int, context: int, cache_lifetime: str) -> list[Answer]:
        """A conversation that starts cold. Each turn reads the cache and adds the last tool result to it."""
        answers, cached, new = [], 0, context
        for turn in range(count):
            answer = Answer(
                model, self.prose(2, 6), input=self.rng.randint(3, 40), cache_lifetime=cache_lifetime
            )
            answer.cache_read, answer.cache_write = cached, new
            if turn % 3 == 0:
                answer.thinking = self.prose(5, 12)
            if turn < count - 1:
                answer.tool, arguments = self.rng.choice(TOOL_CALLS)
                answer.arguments = json.dumps(arguments)
            answers.append(answer)
            cached, new = cached + new, self.rng.randint(600, 4200)
        return answers

    def morning_coding(self) -> None:
        for turn, answer in enumerate(self.turns("claude-sonnet-4-6", 14, 21_400, "5m")):
            call = self.call(ANTHROPIC, answer, self.rng.uniform(8, 150))
            if turn == 6:
                call.stall(41)
            if turn == 10:
                call.cut(0.7, "upstream_closed")
                self.call(ANTHROPIC, warmed(answer), 1.2, retry_of=call)

    def triage(self) -> None:
        for ticket in range(12):
            answer = Answer("gpt-5.4-mini", self.prose(2, 4), input=self.rng.randint(300, 1500))
            answer.cache_read = 2048 if ticket else 0
            if ticket % 4 == 1:
                answer.tool, answer.arguments = "label_ticket", '{"team": "billing", "priority": 2}'
            self.call(GATEWAY, answer, self.rng.uniform(20, 240)).hold_in_gzip()

    def review(self) -> None:
        for change in range(8):
            answer = Answer(
                "gpt-5.4", self.prose(4, 8), self.prose(15, 50), input=self.rng.randint(4000, 26_000)
            )
            answer.cache_read = 3072 if change else 0
            self.call(OPENAI, answer, self.rng.uniform(60, 420))

    def afternoon_coding(self) -> None:
        *answers, last = self.turns("claude-opus-4-8", 9, 48_900, "1h")
        for turn, answer in enumerate(answers):
            call = self.call(ANTHROPIC, answer, self.rng.uniform(30, 500))
            if turn == 2:
                call.answer_with_json(529, {"type": "error", "error": OVERLOADED}, call.request.t + 0.21)
                self.call(ANTHROPIC, answer, 2.1, retry_of=call)
            if turn == 5:
                call.cut(0.4, "client_closed")
        self.call(ANTHROPIC, last, 45).fail(0.6)
        fallback = self.call(ANTHROPIC, last, 0.8)
        fallback.request.params["stream"] = False
        fallback.answer_with_json(200, wire.anthropic_message(warmed(last), self.rng), fallback.chunks[-1].t)

    def summaries(self) -> None:
        for document in range(8):
            answer = Answer("gemini-3.5-flash", self.prose(6, 12), self.prose(8, 20), truncated=document == 5)
            answer.input = self.rng.randint(9000, 70_000)
            self.call(GEMINI, answer, self.rng.uniform(15, 200))

    def commit_messages(self) -> None:
        for _ in range(6):
            answer = Answer("qwen3-coder-30b", self.prose(2, 3), input=self.rng.randint(700, 5000))
            self.call(OWN_GPU, answer, self.rng.uniform(60, 300))


def warmed(answer: Answer) -> Answer:
    """The same request again, after an attempt that has already written the cache."""
    return replace(answer, cache_read=answer.cache_read + answer.cache_write, cache_write=0)


def agent_day() -> bytes:
    day = AgentDay("2026-12-16T08:20:00Z")
    for label, work in (
        ("coding", day.morning_coding),
        ("triage", day.triage),
        ("review", day.review),
        ("coding", day.afternoon_coding),
        ("summaries", day.summaries),
        ("commits", day.commit_messages),
    ):
        day.begin_run(label, after_minutes=day.rng.uniform(25, 60))
        work()
    return day.lines()


if __name__ == "__main__":
    (SAMPLES / "capture.jsonl").write_bytes(five_streams())
    (SAMPLES / "agent-day.jsonl.gz").write_bytes(gzip.compress(agent_day(), mtime=0))

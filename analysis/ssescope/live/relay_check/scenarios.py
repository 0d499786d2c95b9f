"""What the origin says in each scenario, in no dialect's terms."""

import itertools
from typing import Literal, NamedTuple

from msgspec import Struct, structs

PACE_S = 0.025
SILENCE_S = 2.0
HANG_UP_AFTER_S = 0.5
UNKNOWN_NAME = "ssescope_future"
ERROR_MESSAGE = "The scenario's error: the model is overloaded."
TOOLS = {"get_weather": ("city", "unit"), "get_time": ("zone", "format")}  # with their string parameters

Question = Literal["content", "pace", "pings", "unknown", "hang-up"]


class Step(NamedTuple):
    kind: Literal["text", "call", "arguments", "ping", "unknown"]
    value: str = ""  # a piece of text, a tool's name or a fragment of its arguments
    call: int = 0
    after_s: float = 0.01


class Scenario(Struct, frozen=True):
    """An answer that is all text or all tool calls, and what to ask of its delivery beyond content."""

    name: str
    steps: tuple[Step, ...]
    question: Question = "content"
    ending: Literal["finish", "error", "drop"] = "finish"
    cuts_characters: bool = False
    fix: str | None = None  # for a relay that damages this content, and not plain text

    @property
    def text(self) -> str:
        return "".join(step.value for step in self.steps if step.kind == "text")

    @property
    def calls(self) -> list[tuple[str, str]]:
        """Each tool's name and arguments."""
        return [
            (
                start.value,
                "".join(s.value for s in self.steps if (s.kind, s.call) == ("arguments", start.call)),
            )
            for start in self.steps
            if start.kind == "call"
        ]

    @property
    def has_tool_calls(self) -> bool:
        return bool(self.calls)

    def signed(self, tag: str) -> "Scenario":
        """With a text of its own, by which `compare` can pair a stream that a relay has rewritten."""
        return structs.replace(self, steps=(Step("text", f"{tag}:"), *self.steps)) if self.text else self

    def one_call_at_a_time(self) -> "Scenario":
        return structs.replace(self, steps=tuple(sorted(self.steps, key=lambda step: step.call)))


def _words(count: int, after_s: float = 0.01) -> tuple[Step, ...]:
    words = itertools.cycle("the quick brown fox jumps over a lazy dog and runs home".split())  # noqa: SIM905
    return tuple(Step("text", f" {next(words)}", after_s=after_s) for _ in range(count))


def _interleaved_calls() -> tuple[Step, ...]:
    weather = ('{"ci', 'ty": "Tok', 'yo", "un', 'it": "cel', 'sius"}')
    time = ('{"zo', 'ne": "Europe/', 'Oslo", "for', 'mat": "\\', '"24 h\\""}')
    return (
        *(Step("call", name, call) for call, name in enumerate(TOOLS)),
        *(
            Step("arguments", fragment, call)
            for fragments in zip(weather, time, strict=True)
            for call, fragment in enumerate(fragments)
        ),
    )


GREETING = Scenario("greeting", _words(3))
PACED_TEXT = Scenario("paced-text", _words(80, PACE_S), "pace")
TOOL_CALLS = Scenario(
    "tool-calls",
    _interleaved_calls(),
    fix="Keep each call's id and name, and give each fragment to the call whose index it bears.",
)
CUT_CHARACTER = Scenario(
    "cut-character",
    tuple(Step("text", text) for text in (" café", " 東京", " 🙂")),
    cuts_characters=True,
    fix="Forward bytes, or decode them with one incremental UTF-8 decoder for the whole stream.",
)
LINE_SEPARATORS = Scenario(
    "line-separators",
    (Step("text", " one\u2028two\x85three"), *_words(3)),
    fix="Split lines at CR and LF only. Python's str.splitlines, and httpx's iter_lines with it, also split "
    "at U+2028 and U+0085, which JSON need not escape.",
)
LARGE_EVENT = Scenario(
    "large-event",
    (Step("text", "".join(f" line {n:05}." for n in range(25_000))), *_words(3)),
    fix="Raise the line reader's limit, which is often 64 KiB. This event has 300 kB.",
)
PINGS = Scenario("pings", (*_words(3), *[Step("ping", after_s=SILENCE_S / 5)] * 5, *_words(3)), "pings")
UNKNOWN_EVENT = Scenario("unknown-event", (*_words(3), Step("unknown"), *_words(3)), "unknown")
MID_STREAM_ERROR = Scenario("mid-stream-error", _words(8), ending="error")
UPSTREAM_DROP = Scenario("upstream-drop", _words(8), ending="drop")
CLIENT_HANG_UP = Scenario("client-hang-up", _words(200, PACE_S), "hang-up")

# The scenarios of a round run at once. Work for the relay is kept away from the timed ones, and faults come
# last, because a gateway may stop calling an upstream that has failed.
ROUNDS = (
    (TOOL_CALLS, CUT_CHARACTER, LINE_SEPARATORS, LARGE_EVENT, UNKNOWN_EVENT),
    (PACED_TEXT, PINGS, CLIENT_HANG_UP),
    (MID_STREAM_ERROR, UPSTREAM_DROP),
)

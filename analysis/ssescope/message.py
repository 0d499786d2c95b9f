"""A model's answer as rebuilt from its events, in no dialect's terms."""

from typing import Any, Literal

from msgspec import Struct, field

from ssescope.billing import Bill
from ssescope.results import ToolCall

PartKind = Literal["text", "reasoning", "refusal", "tool_call", "server_tool_call", "other"]


class Part(Struct):
    """A block, item or field of the answer, with each piece of it and the event that brought it."""

    kind: PartKind
    type: str | None = None  # the provider's own word
    index: int | None = None  # the provider's own number for the block, item or call
    choice: int = 0
    id: str | None = None
    name: str | None = None
    fields: dict[str, Any] = {}  # whatever else came with it: citations, a signature, unknown keys
    pieces: list[str] = []  # none is empty
    events: list[int] = []  # for each piece, counted from 1
    first_event: int | None = None
    last_event: int | None = None  # the one that closed it, in the dialects that do
    input: dict[str, Any] | None = None  # a call's parsed arguments
    restated: str | None = None  # the whole text as a later event gave it, where that differs
    withdrawn: bool = False  # taken back by the server, so no part of the answer
    implied: bool = False  # never started: known from its deltas alone
    free_form: bool = False  # a call whose input need not be JSON

    @property
    def text(self) -> str:
        return "".join(self.pieces) if self.restated is None else self.restated

    def add(self, piece: str | None, event: int) -> None:
        if piece:
            self.pieces.append(piece)
            self.events.append(event)


class Message(Struct):
    id: str | None = None
    model: str | None = None
    parts: list[Part] = []
    stop_reason: str | None = None
    error: str | None = None
    bill: Bill = field(default_factory=Bill)

    def answer_parts(self, kind: PartKind) -> list[Part]:
        """The parts of one kind in the first choice."""
        return [part for part in self.parts if part.kind == kind and not part.choice and not part.withdrawn]

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.answer_parts("text"))

    @property
    def reasoning(self) -> str:
        return "".join(part.text for part in self.answer_parts("reasoning"))

    @property
    def refusal(self) -> str:
        return "".join(part.text for part in self.answer_parts("refusal"))

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The calls that the client must run."""
        return [
            ToolCall(part.id, part.name, part.input, part.text) for part in self.answer_parts("tool_call")
        ]

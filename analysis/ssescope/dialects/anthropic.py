"""Anthropic Messages."""

import re
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from ssescope.dialects.anthropic_usage import Decline, ReportedUsage, bill_for
from ssescope.dialects.base import Decoded, Json, as_json
from ssescope.dialects.grammar import GrammarDialect, Handler, TypedEvent
from ssescope.findings import clip
from ssescope.lenient import salvage
from ssescope.message import Part, PartKind

_BLOCK_KINDS: dict[str | None, PartKind] = {
    "text": "text",
    "thinking": "reasoning",
    "redacted_thinking": "reasoning",
    "tool_use": "tool_call",
    "server_tool_use": "server_tool_call",
    "mcp_tool_use": "server_tool_call",
}
# The blocks that each delta may go to. The first is assumed where a block was never started.
_BLOCKS_FOR_DELTA: dict[str | None, tuple[str, ...]] = {
    "text_delta": ("text",),
    "citations_delta": ("text",),
    "thinking_delta": ("thinking",),
    "signature_delta": ("thinking",),
    "input_json_delta": ("tool_use", "server_tool_use", "mcp_tool_use"),
    "compaction_delta": ("compaction",),
}
_SERVER_TOOLS = (
    "web_search",
    "web_fetch",
    "code_execution",
    "bash_code_execution",
    "text_editor_code_execution",
    "tool_search",
    "advisor",
    "mcp",
)
_KNOWN_BLOCKS = frozenset(
    [
        *_BLOCK_KINDS,
        *(f"{tool}_tool_result" for tool in _SERVER_TOOLS),
        *("container_upload", "mcp_tool_listing", "compaction", "fallback"),
    ]
)


class _Delta(Struct, gc=False):
    type: str | None = None
    text: str | None = None
    thinking: str | None = None
    partial_json: str | None = None
    signature: str | None = None
    citation: Any = None
    content: Any = None
    stop_reason: str | None = None


class _Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: list[Json] | None = None
    stop_reason: str | None = None
    usage: ReportedUsage | None = None


class _Event(TypedEvent):
    index: int | None = None
    delta: _Delta | None = None
    content_block: Json | None = None
    message: _Message | None = None
    usage: ReportedUsage | None = None
    incomplete: bool | None = None

    def has_content(self) -> bool:
        delta, block = self.delta or _NO_DELTA, self.content_block or {}
        return any([delta.text, delta.thinking, delta.partial_json, block.get("text"), block.get("name")])


_NO_DELTA = _Delta()


def _string(block: Any, key: str) -> str | None:
    value = block.get(key) if isinstance(block, dict) else None
    return value if isinstance(value, str) else None


class Anthropic(GrammarDialect[_Event]):
    name = "anthropic"
    path = re.compile(r"/v1/messages/?$")
    decoder = msgspec.json.Decoder(_Event)
    start_type = "message_start"
    ending = "message_stop"
    name_severity = "error"
    calls_with_ids = ("tool_use",)

    def __init__(self, *context: Any) -> None:
        super().__init__(*context)
        self._blocks: dict[int | None, Part] = {}
        self._open: dict[int | None, Part] = {}
        self._next_index = 0
        self._usage: ReportedUsage | None = None
        self._without_usage: list[tuple[str | None, int]] = []
        self._declines: list[Decline] = []

    @staticmethod
    def owns(payload: Json) -> bool:
        kind = _string(payload, "type") or ""
        return kind in Anthropic.handlers or kind.startswith("content_block_")

    def consume(self, payloads: Decoded[_Event]) -> None:
        """Nearly every event is like the delta before it, and so needs none of its checks again."""
        index = delta_type = None
        pieces: list[str] | None = None
        numbers: list[int] = []
        for event, number, name, data in payloads:
            delta = event.delta
            if (
                pieces is not None
                and delta is not None
                and name == b"content_block_delta"
                and event.type == "content_block_delta"
                and event.index == index
                and delta.type == delta_type
                and event.error is None
                and (piece := delta.text or delta.partial_json or delta.thinking)
            ):
                pieces.append(piece)
                numbers.append(number)
                continue
            self.at, pieces = number, None
            part = self._open.get(event.index) if self.apply(event, name, data) else None
            if part and delta and part.events[-1:] == [number]:
                index, delta_type, pieces, numbers = event.index, delta.type, part.pieces, part.events

    def read_whole(self, answer: Json) -> None:
        if answer.get("type") == "message":
            self._message_start(_Event(message=salvage(answer, _Message)))
            self.close()

    def on_done(self, name: bytes | None) -> None:
        if name:
            self.report("foreign-event", "OpenAI's [DONE] comes as a named event.")

    def finish(self, failed: bool, ended_normally: bool) -> None:
        message = self.message
        if self._usage:
            message.bill = bill_for(self._usage, self._declines)
        for part in message.parts:
            if (
                not part.pieces
                and part.kind in ("tool_call", "server_tool_call")
                and part.fields.get("input")
            ):
                part.add(as_json(part.fields["input"]), part.first_event or 0)
        if failed:
            return
        for kind, event in self._without_usage:
            self.findings.add("usage-missing", f"{kind} has no usage object.", event, severity="error")
        if self.terminal and not message.stop_reason:
            self.findings.add("missing-stop-reason", "message_stop comes with no stop reason.", self.terminal)
        if message.stop_reason == "end_turn" and message.answer_parts("tool_call"):
            seen = "The stop reason is end_turn, after a tool_use block."
            self.findings.add("stop-reason-mismatch", seen, self.terminal)

    def _message_start(self, event: _Event) -> None:
        if self.start():
            self.abandon(self._open.values())
            self._blocks, self._open, self._next_index, self._usage = {}, {}, 0, None
        message = event.message or _Message()
        self.message.id, self.message.model = message.id, message.model
        for block in message.content or ():
            self._add_block(self._next_index, block).last_event = self.at
        if message.stop_reason:
            self.stop(message.stop_reason)
        self._update_usage(event, message.usage)

    def _block_start(self, event: _Event) -> None:
        earlier = self._blocks.get(event.index)
        if earlier and (earlier.withdrawn or earlier.implied) and event.index is not None:
            self._next_index = event.index
        elif event.index != self._next_index:
            seen = f"A block starts at index {event.index}, where {self._next_index} is due."
            self.report("block-index-wrong", seen)
        self._open[event.index] = self._add_block(event.index, event.content_block or {})

    def _add_block(self, index: int | None, block: Json, implied: bool = False) -> Part:
        block_type = _string(block, "type")
        part = self._blocks[index] = self.start_part(_BLOCK_KINDS.get(block_type, "other"), block_type, index)
        part.fields, part.id, part.name = block, _string(block, "id"), _string(block, "name")
        part.implied = implied
        self._next_index += not implied or index == self._next_index
        if block_type in ("text", "thinking"):
            part.add(_string(block, block_type), self.at)
            block.pop(block_type, None)
        elif block_type == "fallback":
            self._declines.append(Decline(self.message.model, _string(block.get("trigger"), "category")))
            self.message.model = _string(block.get("to"), "model") or self.message.model
            self._output_tokens = 0
        return part

    def _block_delta(self, event: _Event) -> None:
        delta = event.delta or _NO_DELTA
        part = self._open.get(event.index)
        takers = _BLOCKS_FOR_DELTA.get(delta.type, ())
        if part is None:
            part = self._unopened(event.index, takers)
        if part.type not in takers and takers and part.type in _KNOWN_BLOCKS:
            self.lost_content = True
            self.report("delta-type-mismatch", f"A {delta.type} goes to block {event.index}, a {part.type}.")
        elif takers and (piece := delta.text or delta.partial_json or delta.thinking):
            part.add(piece, self.at)
        elif delta.type == "signature_delta":
            part.fields["signature"] = delta.signature
        elif delta.type == "compaction_delta":
            part.fields["content"] = delta.content
        elif delta.type == "citations_delta":
            if not isinstance(part.fields.get("citations"), list):
                part.fields["citations"] = []
            part.fields["citations"].append(delta.citation)

    def _unopened(self, index: int | None, takers: tuple[str, ...]) -> Part:
        """The block to keep a misplaced delta in."""
        self._report_not_open("A delta", index)
        if index not in self._blocks:
            self._add_block(index, {"type": takers[0] if takers else None}, implied=True)
        return self._blocks[index]

    def _report_not_open(self, what: str, index: int | None) -> None:
        part = self._blocks.get(index)
        state = "has already stopped" if part and not part.implied else "was never started"
        self.report("block-not-open", f"{what} names block {index}, which {state}.")

    def _block_stop(self, event: _Event) -> None:
        if part := self._open.pop(event.index, None):
            part.last_event, part.withdrawn = self.at, bool(event.incomplete)
        else:
            self._report_not_open("A stop", event.index)

    def _message_delta(self, event: _Event) -> None:
        if event.delta and event.delta.stop_reason:
            self.stop(event.delta.stop_reason)
        self._update_usage(event, event.usage)

    def _update_usage(self, event: _Event, usage: ReportedUsage | None) -> None:
        if usage is None:
            self._without_usage.append((event.type, self.at))
        else:
            self.note_output_count(usage.output_tokens)
            self._usage = self._usage.overwritten_by(usage) if self._usage else usage

    def _message_stop(self, _event: _Event) -> None:
        self.close()
        if self.message.error is None:
            for index, part in self._open.items():
                seen = f"Block {index} ({clip(part.type)}) is still open at message_stop."
                self.report("block-not-closed", seen)

    handlers: ClassVar[dict[str, Handler]] = {
        "message_start": _message_start,
        "content_block_start": _block_start,
        "content_block_delta": _block_delta,
        "content_block_stop": _block_stop,
        "message_delta": _message_delta,
        "message_stop": _message_stop,
    }

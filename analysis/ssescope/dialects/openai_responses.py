"""OpenAI Responses."""

import re
from typing import Any, ClassVar
from urllib.parse import parse_qs

import msgspec
from msgspec import Struct

from ssescope.dialects.base import Json, as_arguments
from ssescope.dialects.grammar import GrammarDialect, Handler, TypedEvent
from ssescope.dialects.openai_usage import ReportedUsage, bill_for
from ssescope.findings import clip
from ssescope.lenient import json_values, salvage
from ssescope.message import Part, PartKind

_CLIENT_CALLS = ("function_call", "custom_tool_call")
_CONTENT_KINDS: dict[str | None, PartKind] = {
    "output_text": "text",
    "refusal": "refusal",
    "reasoning_text": "reasoning",
    "summary_text": "reasoning",
}
# What each `.delta` event adds to, and the item that it implies where none was added.
_DELTAS: dict[str, tuple[PartKind, str]] = {
    "response.output_text.delta": ("text", "message"),
    "response.refusal.delta": ("refusal", "message"),
    "response.reasoning_text.delta": ("reasoning", "reasoning"),
    "response.reasoning_summary_text.delta": ("reasoning", "reasoning"),
    "response.function_call_arguments.delta": ("tool_call", "function_call"),
    "response.custom_tool_call_input.delta": ("tool_call", "custom_tool_call"),
    "response.mcp_call_arguments.delta": ("server_tool_call", "mcp_call"),
    "response.code_interpreter_call_code.delta": ("server_tool_call", "code_interpreter_call"),
    "response.shell_call_command.delta": ("server_tool_call", "shell_call"),
}
_SILENT_EVENTS = (
    "response.output_text.annotation.added",
    "response.reasoning_summary_part.added",
    "response.reasoning_summary_part.done",
    "response.audio.done",
    "response.audio.transcript.done",
    *(
        f"response.{tool}_call.{state}"
        for tool in ("web_search", "file_search", "code_interpreter", "image_generation", "mcp")
        for state in ("in_progress", "searching", "interpreting", "generating", "completed", "failed")
    ),
)


class _Content(Struct, gc=False):
    type: str | None = None
    text: str | None = None
    refusal: str | None = None


class _Item(Struct, gc=False):
    type: str | None = None
    id: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None
    input: str | None = None
    content: list[_Content] | None = None
    summary: list[_Content] | None = None
    action: Any = None

    def texts(self) -> dict[PartKind, str]:
        """What the item says in full, by kind."""
        if self.type in _CLIENT_CALLS:
            return {"tool_call": as_arguments(self.arguments) or self.input or ""}
        texts: dict[PartKind, list[str]] = {}
        for content in (self.content or []) + (self.summary or []):
            if kind := "reasoning" if self.type == "reasoning" else _CONTENT_KINDS.get(content.type):
                texts.setdefault(kind, []).append(content.text or content.refusal or "")
        return {kind: "".join(pieces) for kind, pieces in texts.items()}


class _Incomplete(Struct, gc=False):
    reason: str | None = None


class _Response(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    status: str | None = None
    error: Any = None
    incomplete_details: _Incomplete | None = None
    output: list[Json] | None = None
    usage: ReportedUsage | None = None
    service_tier: str | None = None


class _Event(TypedEvent):
    delta: str | None = None
    text: Any = None  # this and the next repeat the deltas, in a `.done` event
    arguments: Any = None
    item_id: str | None = None
    output_index: int | None = None
    content_index: int | None = None
    item: Json | None = None
    response: _Response | None = None

    def has_content(self) -> bool:
        return bool(self.delta or (self.item and any(salvage(self.item, _Item).texts().values())))


class _Output(Struct):
    """An output item so far: a part for each kind of content in it."""

    type: str | None
    id: str | None
    index: int
    parts: dict[PartKind, Part] = {}
    open_contents: set[int | None] = set()
    is_open: bool = True
    implied: bool = False


def _item_kind(item_type: str | None) -> PartKind:
    if item_type in _CLIENT_CALLS:
        return "tool_call"
    if item_type == "reasoning":
        return "reasoning"
    return "server_tool_call" if (item_type or "").endswith("_call") else "other"


class OpenAIResponses(GrammarDialect[_Event]):
    name = "openai-responses"
    path = re.compile(r"/responses(/[^/]+)?/?$")
    decoder = msgspec.json.Decoder(_Event)
    start_type = "response.created"
    ending = "response.completed, .incomplete or .failed"
    preludes = ("response.queued", "response.in_progress")
    name_severity = "warning"
    calls_with_ids = _CLIENT_CALLS

    def __init__(self, *context: Any) -> None:
        super().__init__(*context)
        self._outputs: list[_Output] = []
        self._by_key: dict[int | str | None, _Output] = {}  # by item id and by output index
        self._final: _Response | None = None
        self._searches: set[str | None] = set()
        self._resumed = "starting_after" in parse_qs(self.query)

    @staticmethod
    def owns(payload: Json) -> bool:
        kind = payload.get("type")
        return isinstance(kind, str) and kind.startswith("response.")

    def is_resumed(self) -> bool:
        return self._resumed

    def read_whole(self, answer: Json) -> None:
        if answer.get("object") in ("response", "response.compaction"):
            self._end(_Event(response=salvage(answer, _Response)))

    def finish(self, failed: bool, ended_normally: bool) -> None:
        outputs = sorted(self._outputs, key=lambda output: output.index) if self._resumed else self._outputs
        self.message.parts = [part for output in outputs for part in output.parts.values()]
        if self._final and self._final.usage and self._final.usage.has_counts:
            self.message.bill = bill_for(self._final.usage, self.message, self._final.service_tier)
            self.message.bill.web_searches = len(self._searches)
        if not failed:
            self.require_usage()

    def _created(self, event: _Event) -> None:
        if self.start():
            for output in self._by_key.values():
                self.abandon(output.parts.values() if output.is_open else ())
                output.is_open = False
            self._by_key = {}
        self._progress(event)

    def _progress(self, event: _Event) -> None:
        if response := event.response:
            self.message.id = self.message.id or response.id
            self.message.model = response.model or self.message.model

    def _add_output(
        self, item_type: str | None, item_id: str | None, index: int | None, implied: bool = False
    ) -> _Output:
        output = _Output(item_type, item_id, len(self._outputs) if index is None else index, implied=implied)
        self._outputs.append(output)
        self._by_key[output.index] = self._by_key[item_id or output.index] = output
        if item_type != "message":
            self._part(output, _item_kind(item_type)).free_form = item_type != "function_call"
        return output

    def _part(self, output: _Output, kind: PartKind) -> Part:
        if kind not in output.parts:
            output.parts[kind] = Part(
                kind, output.type, output.index, first_event=self.at, implied=output.implied
            )
        return output.parts[kind]

    def _find(self, item_id: str | None, index: int | None) -> _Output | None:
        """Some servers give every item one id, some one index, and some a new id in each event."""
        at_index = self._by_key.get(index)
        return at_index if at_index and at_index.id == item_id else self._by_key.get(item_id) or at_index

    def _open_output(self, item_id: str | None, index: int | None, implied_type: str | None) -> _Output:
        """The item that an event names, even one that is not open, so that its content is kept."""
        output = self._find(item_id, index)
        if output is None and item_id is None and index is None and self._outputs:
            output = self._outputs[-1]
        if output is None:
            output = self._add_output(implied_type, item_id, index, implied=True)
        if not output.is_open:
            self.report("block-not-open", f"An event names item {output.index}, which is already done.")
        elif output.implied and not self._resumed:
            self.report("block-not-open", f"An event names item {output.index}, which was never added.")
        return output

    def _item_added(self, event: _Event) -> None:
        item: _Item = salvage(event.item or {}, _Item)
        self._describe(self._add_output(item.type, item.id, event.output_index), item, event.item or {})

    def _item_done(self, event: _Event) -> None:
        item: _Item = salvage(event.item or {}, _Item)
        output = self._open_output(item.id, event.output_index, item.type)
        self._settle(output, item, event.item or {})
        output.is_open = False

    def _describe(self, output: _Output, item: _Item, fields: Json) -> None:
        for part in output.parts.values():
            part.id, part.name = item.call_id if part.kind == "tool_call" else item.id, item.name
            part.fields = {key: value for key, value in fields.items() if key not in ("arguments", "summary")}

    def _settle(self, output: _Output, item: _Item, fields: Json) -> None:
        """Take in an item's final state, which repeats what its deltas brought."""
        for kind, whole in item.texts().items():
            part = self._part(output, kind)
            if not part.pieces:
                part.add(whole, self.at)
            elif whole and kind != "reasoning" and whole != part.text:
                self._restate(part, whole)
        self._describe(output, item, fields)
        for part in output.parts.values():
            part.last_event, part.implied = self.at, False
        action = item.action.get("type") if isinstance(item.action, dict) else None
        if item.type == "web_search_call" and action in ("search", None):
            self._searches.add(item.id)

    def _restate(self, part: Part, whole: str) -> None:
        streamed = part.text
        if part.kind == "tool_call" and not part.free_form and not self._resumed:
            parsed = json_values(streamed.encode())
            if len(parsed) != 1 or parsed == json_values(whole.encode()):
                return  # broken deltas are a finding of their own, and spacing is none
        part.restated = whole
        if not self._resumed and not self.lost_content and "\ufffd" not in streamed:
            seen = (
                f"The deltas of item {part.index} add up to {len(streamed):,} characters "
                f"that differ from its final {len(whole):,}."
            )
            self.report("restated-content-differs", seen)

    def _content_added(self, event: _Event) -> None:
        self._open_output(event.item_id, event.output_index, "message").open_contents.add(event.content_index)

    def _content_done(self, event: _Event) -> None:
        output = self._open_output(event.item_id, event.output_index, "message")
        self._require_content(output, event.content_index)
        output.open_contents.discard(event.content_index)

    def _require_content(self, output: _Output, index: int | None) -> None:
        contents = output.open_contents
        unnumbered = contents and (index is None or None in contents)
        if (
            index in contents
            or unnumbered
            or output.type != "message"
            or output.implied
            or not output.is_open
        ):
            return
        self.report(
            "block-not-open", f"An event names part {index} of item {output.index}, which is not open."
        )

    def _delta(self, event: _Event) -> None:
        kind, item_type = _DELTAS[event.type or ""]
        output = self._open_output(event.item_id, event.output_index, item_type)
        if item_type == "message" and event.content_index not in output.open_contents:
            self._require_content(output, event.content_index)
        (output.parts.get(kind) or self._part(output, kind)).add(event.delta, self.at)

    def _deltas_done(self, event: _Event) -> None:
        """Where no delta came, the whole text comes here."""
        kind, _ = _DELTAS[(event.type or "").replace(".done", ".delta")]
        output = self._find(event.item_id, event.output_index)
        if output and output.is_open and not (kind in output.parts and output.parts[kind].pieces):
            self._part(output, kind).add(as_arguments(event.text or event.arguments), self.at)

    def _audio(self, _event: _Event) -> None:
        if "audio" not in self._by_key:
            self._add_output("audio", "audio", -1, implied=True)

    def _end(self, event: _Event) -> None:
        self._progress(event)
        self.close()
        response = self._final = event.response or _Response()
        status = response.status or (event.type or "completed").removeprefix("response.")
        self.stop((response.incomplete_details and response.incomplete_details.reason) or status)
        if event.type == "response.failed" or status == "failed":
            self.fail({"error": response.error or "the response failed"})
        elif event.type == "response.completed" and self.message.error is None:
            for output in self._outputs:
                if output.is_open and not output.implied:
                    seen = f"Item {output.index} ({clip(output.type)}) is still open at response.completed."
                    self.report("block-not-closed", seen)
        self._read_final_output(response.output or [])

    def _read_final_output(self, final: list[Json]) -> None:
        """The ending repeats the items; only those that never came, or never finished, are news."""
        all_came = len(self._outputs) >= len(final)
        for index, fields in enumerate(final):
            item: _Item = salvage(fields, _Item)
            output = self._find(item.id, index)
            if output is None and not all_came:
                output = self._add_output(item.type, item.id, index)
            if output and output.is_open and output.type == item.type:
                self._settle(output, item, fields)

    def _ignore(self, _event: _Event) -> None:
        """A known event that adds nothing: only its name and place are checked."""

    handlers: ClassVar[dict[str, Handler]] = {
        "response.created": _created,
        **dict.fromkeys(preludes, _progress),
        "response.output_item.added": _item_added,
        "response.output_item.done": _item_done,
        "response.content_part.added": _content_added,
        "response.content_part.done": _content_done,
        **dict.fromkeys(_DELTAS, _delta),
        **dict.fromkeys([kind.replace(".delta", ".done") for kind in _DELTAS], _deltas_done),
        **dict.fromkeys(["response.audio.delta", "response.audio.transcript.delta"], _audio),
        **dict.fromkeys(_SILENT_EVENTS, _ignore),
        **dict.fromkeys(["response.completed", "response.incomplete", "response.failed"], _end),
    }

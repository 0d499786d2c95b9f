"""OpenAI Chat Completions, as OpenAI and the compatible servers and gateways speak it."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from ssescope.dialects.base import Decoded, Dialect, Json, as_arguments
from ssescope.dialects.openai_usage import ReportedUsage, bill_for
from ssescope.findings import clip
from ssescope.message import Part, PartKind


class _Function(Struct, gc=False):
    name: str | None = None
    arguments: Any = None
    input: str | None = None  # of a custom tool


class _CallDelta(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    custom: _Function | None = None


class _Thought(Struct, gc=False):
    text: str | None = None


class _ContentPart(Struct, gc=False):
    type: str | None = None
    text: str | None = None
    thinking: str | list[_Thought] | None = None


class _Delta(Struct, gc=False):
    content: str | list[_ContentPart] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    refusal: str | None = None
    tool_calls: list[_CallDelta] | None = None
    function_call: _Function | None = None
    audio: Any = None
    images: Any = None
    reasoning_details: Any = None

    def has_content(self) -> bool:
        return any(msgspec.structs.astuple(self))


class _Choice(Struct, gc=False):
    index: int | None = None
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Groq(Struct, gc=False):
    usage: ReportedUsage | None = None


class _Chunk(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    choices: list[_Choice] | None = None
    usage: ReportedUsage | None = None
    x_groq: _Groq | None = None
    service_tier: str | None = None
    type: str | None = None
    error: Any = None


class _Answer(Struct):
    """One choice so far."""

    index: int
    parts: dict[PartKind, Part] = {}
    calls: dict[int | str | None, Part] = {}
    finished_at: int | None = None


class OpenAIChat(Dialect[_Chunk]):
    name = "openai-chat"
    path = re.compile(r"/chat/completions/?$")
    decoder = msgspec.json.Decoder(_Chunk)
    ending = "a finish_reason or [DONE]"
    calls_with_ids = ("function", "custom")

    def __init__(self, *context: Any) -> None:
        super().__init__(*context)
        self._answers: dict[int, _Answer] = {}
        self._usage: ReportedUsage | None = None
        self._service_tier: str | None = None

    @staticmethod
    def owns(payload: Json) -> bool:
        match payload:
            case {"object": "chat.completion.chunk"} | {"choices": [{"delta": _}, *_]}:
                return True
        return False

    def read_whole(self, answer: Json) -> None:
        choices = answer.get("choices")
        if isinstance(choices, list) and all(isinstance(choice, dict) for choice in choices):
            self.read_payload(answer | {"choices": [_as_streamed(choice) for choice in choices]})
            self.on_done(None)

    def on_done(self, name: bytes | None) -> None:
        if not self.closed:
            self.terminal, self.closed = self.at, True

    def consume(self, payloads: Decoded[_Chunk]) -> None:
        message, answers = self.message, self._answers
        for chunk, self.at, name, data in payloads:
            choices = chunk.choices
            if self.closed and (choices is not None or chunk.usage) and not chunk.error:
                self.report_late("A chunk", any(c.delta and c.delta.has_content() for c in choices or ()))
                continue
            if choices is None or chunk.error or name or chunk.type:
                self.pass_over(name, data)
                if choices is None and chunk.type not in (None, "error"):
                    continue  # its usage, if any, is not in this dialect's terms
            message.id = message.id or chunk.id
            message.model = chunk.model or message.model
            self._service_tier = chunk.service_tier or self._service_tier
            for choice in choices or ():
                index = choice.index or 0
                answer = answers.get(index) or answers.setdefault(index, _Answer(index))
                if choice.delta:
                    self._read_delta(answer, choice.delta)
                if choice.finish_reason:
                    self._finish_choice(answer, choice.finish_reason)
            usage = chunk.usage or (chunk.x_groq and chunk.x_groq.usage)
            if usage and usage.has_counts:
                self._usage = usage
                if len(answers) <= 1:  # some servers count each choice apart
                    self.note_output_count(usage.completion)

    def finish(self, failed: bool, ended_normally: bool) -> None:
        if self._usage:
            self.message.bill = bill_for(self._usage, self.message, self._service_tier)
        endings = [answer.finished_at or 0 for answer in self._answers.values()]
        finished = bool(endings) and all(endings)
        done_at = self.terminal
        self.terminal = max(endings) if finished else done_at
        if failed:
            return
        if done_at and not finished:
            self.findings.add("missing-stop-reason", "[DONE] comes with no finish_reason before it.", done_at)
        if finished and not done_at and ended_normally:
            self.findings.add("missing-done-marker", "No [DONE] follows the finish_reason.", self.terminal)
        match self.params.get("stream_options"):
            case {"include_usage": True}:
                self.require_usage()

    def _finish_choice(self, answer: _Answer, reason: str) -> None:
        answer.finished_at = self.at
        self.stop(reason)

    def _read_delta(self, answer: _Answer, delta: _Delta) -> None:
        if reasoning := delta.reasoning_content or delta.reasoning:
            self._part(answer, "reasoning").add(reasoning, self.at)
        elif delta.reasoning_details:  # encrypted
            self._part(answer, "reasoning")
        if content := delta.content:
            if isinstance(content, str):
                (answer.parts.get("text") or self._part(answer, "text")).add(content, self.at)
            else:
                self._read_content_parts(answer, content)
        if delta.refusal:
            self._part(answer, "refusal").add(delta.refusal, self.at)
        if delta.tool_calls:
            for call in delta.tool_calls:
                self._read_call(answer, call)
        if delta.function_call and (delta.function_call.name or delta.function_call.arguments):
            if "legacy" not in answer.calls:
                answer.calls["legacy"] = self.start_part("tool_call", "function_call", None, answer.index)
            self._read_function(answer.calls["legacy"], delta.function_call)
        if delta.audio or delta.images:
            self._part(answer, "other")

    def _part(self, answer: _Answer, kind: PartKind) -> Part:
        if kind not in answer.parts:
            answer.parts[kind] = self.start_part(kind, None, None, answer.index)
        return answer.parts[kind]

    def _read_content_parts(self, answer: _Answer, content: list[_ContentPart]) -> None:
        for item in content:
            if item.type == "text":
                self._part(answer, "text").add(item.text, self.at)
            elif isinstance(item.thinking, list):
                thought = "".join(piece.text or "" for piece in item.thinking)
                self._part(answer, "reasoning").add(thought, self.at)
            else:
                self._part(answer, "reasoning" if item.thinking else "other").add(item.thinking, self.at)

    def _read_call(self, answer: _Answer, call: _CallDelta) -> None:
        if call.index is None:
            self.report("tool-field-missing", "A tool call delta has no index.")
        part = answer.calls.get(call.index)
        if part and call.id and part.id and call.id != part.id:
            if call.index is not None and call.id not in answer.calls:
                seen = f"Call {clip(call.id)} takes index {call.index}, which {clip(part.id)} holds."
                self.report("tool-index-collision", seen)
            part = answer.calls.get(call.id)
        if part is None:
            part = self.start_part(
                "tool_call", "custom" if call.custom else "function", call.index, answer.index
            )
            part.free_form = call.custom is not None
        answer.calls[call.index] = part
        if call.id:
            answer.calls[call.id], part.id = part, call.id
        if function := call.function or call.custom:
            self._read_function(part, function)

    def _read_function(self, part: Part, function: _Function) -> None:
        if function.name and function.name == part.name:
            self.report("tool-name-repeated", f"The name {clip(part.name)} is sent again.")
        elif function.name:
            part.name = (part.name or "") + function.name
        part.add(as_arguments(function.arguments) or function.input, self.at)


def _as_streamed(choice: Json) -> Json:
    """A whole choice as one chunk's: its message is the delta, and its calls are numbered."""
    match choice.get("message"):
        case {"tool_calls": list(calls)}:
            numbered = [call | {"index": i} for i, call in enumerate(calls) if isinstance(call, dict)]
            return choice | {"delta": choice["message"] | {"tool_calls": numbered}}
        case message:
            return choice | {"delta": message}

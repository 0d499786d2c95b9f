"""A scenario as each dialect sends it, streamed or whole."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from ssescope.capture.chunks import Chunks
from ssescope.capture.records import End, Request, Response
from ssescope.capture.streams import RecordedStream
from ssescope.live.relay_check.scenarios import ERROR_MESSAGE, UNKNOWN_NAME, Scenario, Step
from ssescope.results import DialectName

Json = dict[str, Any]

_INPUT_TOKENS = 25
_APART_S = 0.1  # long enough for a relay to read two writes one by one


def _compact(payload: Json) -> str:
    return json.dumps(payload, ensure_ascii=False, separators=(",", ":"))


class _Writer(ABC):
    def __init__(self, scenario: Scenario, tag: str, asked: Json) -> None:
        self.tag, self.asked = tag, asked
        self.text, self.calls = scenario.text, scenario.calls
        self.output_tokens = len(scenario.steps)
        self.model = str(asked.get("model", "ssescope"))
        self.created = int(time.time())

    @abstractmethod
    def opening(self) -> str: ...
    @abstractmethod
    def step(self, step: Step) -> str: ...
    @abstractmethod
    def close_part(self, index: int) -> str: ...
    @abstractmethod
    def closing(self) -> str: ...
    @abstractmethod
    def error(self) -> str: ...
    @abstractmethod
    def whole(self) -> Json: ...

    def event(self, kind: str, **fields: Any) -> str:
        return f"event: {kind}\ndata: {_compact({'type': kind, **fields})}\n\n"


class _Anthropic(_Writer):
    def opening(self) -> str:
        usage = {"input_tokens": _INPUT_TOKENS, "output_tokens": 1}
        message: Json = self.whole() | {"content": [], "stop_reason": None, "usage": usage}
        text = self.event("content_block_start", index=0, content_block={"type": "text", "text": ""})
        return self.event("message_start", message=message) + (text if self.text else "")

    def step(self, step: Step) -> str:
        match step.kind:
            case "text":
                delta = {"type": "text_delta", "text": step.value}
            case "arguments":
                delta = {"type": "input_json_delta", "partial_json": step.value}
            case "call":
                block: Json = self._tool_use(step.call) | {"input": {}}
                return self.event("content_block_start", index=step.call, content_block=block)
            case "ping":
                return self.event("ping")
            case "unknown":
                return self.event(UNKNOWN_NAME)
        return self.event("content_block_delta", index=step.call, delta=delta)

    def closing(self) -> str:
        stop = {"stop_reason": self.whole()["stop_reason"], "stop_sequence": None}
        usage = {"output_tokens": self.output_tokens}
        return self.event("message_delta", delta=stop, usage=usage) + self.event("message_stop")

    def close_part(self, index: int) -> str:
        return self.event("content_block_stop", index=index)

    def error(self) -> str:
        return self.event("error", error={"type": "overloaded_error", "message": ERROR_MESSAGE})

    def whole(self) -> Json:
        calls = [self._tool_use(call) for call in range(len(self.calls))]
        return {
            "id": f"msg_{self.tag}",
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": calls or [{"type": "text", "text": self.text}],
            "stop_reason": "tool_use" if calls else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": _INPUT_TOKENS, "output_tokens": self.output_tokens},
        }

    def _tool_use(self, call: int) -> Json:
        name, arguments = self.calls[call]
        return {
            "type": "tool_use",
            "id": f"toolu_{self.tag}{call}",
            "name": name,
            "input": json.loads(arguments),
        }


class _Chat(_Writer):
    def opening(self) -> str:
        return self._delta({"role": "assistant", "content": ""})

    def step(self, step: Step) -> str:
        match step.kind:
            case "text":
                return self._delta({"content": step.value})
            case "arguments":
                return self._delta(
                    {"tool_calls": [{"index": step.call, "function": {"arguments": step.value}}]}
                )
            case "call":
                return self._delta(
                    {"tool_calls": [{"index": step.call} | self._call(step.call, step.value, "")]}
                )
            case "ping":
                return ": keep-alive\n\n"
            case "unknown":  # this dialect has one kind of event, and grows by new fields
                return self._delta({UNKNOWN_NAME: "new"})

    def close_part(self, index: int) -> str:
        return ""

    def closing(self) -> str:
        whole = self.whole()
        finish = self._delta({}, whole["choices"][0]["finish_reason"])
        match self.asked:
            case {"stream_options": {"include_usage": True}}:
                finish += self._chunk(choices=[], usage=whole["usage"])
        return finish + "data: [DONE]\n\n"

    def error(self) -> str:
        error = {"message": ERROR_MESSAGE, "type": "server_error", "param": None, "code": None}
        return f"data: {_compact({'error': error})}\n\n"

    def whole(self) -> Json:
        calls = [self._call(number, *call) for number, call in enumerate(self.calls)]
        message = {"role": "assistant", "content": self.text or None} | (
            {"tool_calls": calls} if calls else {}
        )
        return self._head("chat.completion") | {
            "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
            "usage": {
                "prompt_tokens": _INPUT_TOKENS,
                "completion_tokens": self.output_tokens,
                "total_tokens": _INPUT_TOKENS + self.output_tokens,
            },
        }

    def _head(self, kind: str) -> Json:
        return {"id": f"chatcmpl-{self.tag}", "object": kind, "created": self.created, "model": self.model}

    def _chunk(self, **fields: Any) -> str:
        return f"data: {_compact(self._head('chat.completion.chunk') | fields)}\n\n"

    def _delta(self, delta: Json, finish_reason: str | None = None) -> str:
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    def _call(self, number: int, name: str, arguments: str) -> Json:
        function = {"name": name, "arguments": arguments}
        return {"id": f"call_{self.tag}{number}", "type": "function", "function": function}


class _Responses(_Writer):
    _sequence = -1

    def event(self, kind: str, **fields: Any) -> str:
        self._sequence += 1
        return super().event(kind, sequence_number=self._sequence, **fields)

    def opening(self) -> str:
        response: Json = self.whole() | {"status": "in_progress", "output": [], "usage": None}
        events = self.event("response.created", response=response)
        events += self.event("response.in_progress", response=response)
        if self.text:
            events += self._add_item(0, content=[])
            events += self._in_item("content_part.added", 0, part=self._text_part(""))
        return events

    def step(self, step: Step) -> str:
        match step.kind:
            case "text":
                return self._in_item("output_text.delta", 0, delta=step.value, logprobs=[])
            case "arguments":
                return self._in_item("function_call_arguments.delta", step.call, delta=step.value)
            case "call":
                return self._add_item(step.call, arguments="")
            case "ping":
                return self.event("keepalive")
            case "unknown":
                return self.event(f"response.{UNKNOWN_NAME}")

    def close_part(self, index: int) -> str:
        if self.text:
            events = self._in_item("output_text.done", index, text=self.text, logprobs=[])
            events += self._in_item("content_part.done", index, part=self._text_part(self.text))
        else:
            name, arguments = self.calls[index]
            events = self._in_item("function_call_arguments.done", index, name=name, arguments=arguments)
        return events + self.event("response.output_item.done", output_index=index, item=self._item(index))

    def closing(self) -> str:
        return self.event("response.completed", response=self.whole())

    def error(self) -> str:
        error = {"code": "server_error", "message": ERROR_MESSAGE}
        failed: Json = self.whole() | {"status": "failed", "error": error, "output": [], "usage": None}
        return self.event("response.failed", response=failed)

    def whole(self) -> Json:
        return {
            "id": f"resp_{self.tag}",
            "object": "response",
            "created_at": self.created,
            "status": "completed",
            "model": self.model,
            "output": [self._item(index) for index in range(len(self.calls) or 1)],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": _INPUT_TOKENS,
                "input_tokens_details": {"cached_tokens": 0},
                "output_tokens": self.output_tokens,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": _INPUT_TOKENS + self.output_tokens,
            },
        }

    def _item(self, index: int) -> Json:
        item = {"id": f"{'msg' if self.text else 'fc'}_{self.tag}{index}", "status": "completed"}
        if self.text:
            return item | {"type": "message", "role": "assistant", "content": [self._text_part(self.text)]}
        name, arguments = self.calls[index]
        call_id = f"call_{self.tag}{index}"
        return item | {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}

    def _add_item(self, index: int, **emptied: Any) -> str:
        item = self._item(index) | {"status": "in_progress"} | emptied
        return self.event("response.output_item.added", output_index=index, item=item)

    def _in_item(self, kind: str, index: int, **fields: Any) -> str:
        place = {"item_id": self._item(index)["id"], "output_index": index}
        return self.event(
            f"response.{kind}", **place, **({"content_index": 0} if self.text else {}), **fields
        )

    @staticmethod
    def _text_part(text: str) -> Json:
        return {"type": "output_text", "text": text, "annotations": []}


_WRITERS: dict[DialectName, type[_Writer]] = {
    "anthropic": _Anthropic,
    "openai-chat": _Chat,
    "openai-responses": _Responses,
}
SPOKEN = tuple(_WRITERS)


def answer(scenario: Scenario, dialect: DialectName, tag: str, asked: Json) -> RecordedStream:
    """The answer to the request body `asked`, timed from 0. `tag` makes its ids and its text unique."""
    scenario = scenario.signed(tag)
    writer = _WRITERS[dialect](scenario, tag, asked)
    chunks, t = Chunks(), 0.0
    for after_s, data in _writes(scenario, writer):
        t += after_s
        chunks.add(t, data)
    response = Response(tag, 0, 200, [("Content-Type", "text/event-stream; charset=utf-8")])
    if not asked.get("stream"):
        failed = scenario.ending == "error"
        response = Response(tag, t, 500 if failed else 200, [("Content-Type", "application/json")])
        error = {"type": "error", "error": {"type": "api_error", "message": ERROR_MESSAGE}}
        body = _compact(error if failed else writer.whole()).encode()
        chunks = Chunks([(t, body[: len(body) // 2] if scenario.ending == "drop" else body)])
    end = End(tag, t + _APART_S, "upstream_closed") if scenario.ending == "drop" else End(tag, t, "complete")
    return RecordedStream("", tag, request=Request(tag, 0), response=response, chunks=chunks, end=end)


def _writes(scenario: Scenario, writer: _Writer) -> Iterator[tuple[float, bytes]]:
    """Each write, with the time since the one before."""
    yield 0, writer.opening().encode()
    finishes = scenario.ending == "finish"
    last_steps = {step.call: number for number, step in enumerate(scenario.steps)}
    for number, step in enumerate(scenario.steps):
        events = writer.step(step)
        if finishes and last_steps[step.call] == number:
            events += writer.close_part(step.call)
        data = events.encode()
        if scenario.cuts_characters and not step.value.isascii():
            cut = next(offset for offset, byte in enumerate(data) if byte > 0x7F) + 1
            yield from ((step.after_s, data[:cut]), (_APART_S, data[cut:]))
        else:
            yield step.after_s, data
    if finishes:
        yield 0, writer.closing().encode()
    elif scenario.ending == "error":
        yield _APART_S, writer.error().encode()

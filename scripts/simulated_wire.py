"""An invented answer as each of the four APIs would send it. Used by simulate_samples.py."""

import json
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

# An event's text, and how many tokens the model generated for it.
Events = Iterator[tuple[str, int]]


@dataclass
class Answer:
    model: str
    text: str = ""
    thinking: str = ""
    tool: str | None = None
    arguments: str = ""
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_lifetime: str = "5m"
    truncated: bool = False

    @property
    def reasoning(self) -> int:
        return len(tokens(self.thinking))

    @property
    def output(self) -> int:
        return self.reasoning + len(tokens(self.text)) + len(tokens(self.arguments))

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


def tokens(text: str) -> list[str]:
    return re.findall(r" ?\w{1,7}| ?[^\w ]{1,2}| ", text)


def pieces(text: str, rng: random.Random, fewest: int = 1, most: int = 1) -> Events:
    left = tokens(text)
    while left:
        count = rng.randint(fewest, most)
        yield "".join(left[:count]), len(left[:count])
        left = left[count:]


def made_up_id(prefix: str, rng: random.Random) -> str:
    return f"{prefix}sim{rng.getrandbits(64):016x}"


def compact(payload: Any) -> str:
    return json.dumps(payload, ensure_ascii=False, separators=(",", ":"))


def named(kind: str, generated: int = 0, **fields: Any) -> tuple[str, int]:
    return f"event: {kind}\ndata: {compact({'type': kind, **fields})}\n\n", generated


def anthropic_message(answer: Answer, rng: random.Random) -> dict[str, Any]:
    """The whole message, as a call without streaming returns it."""
    written = {f"ephemeral_{lifetime}_input_tokens": 0 for lifetime in ("5m", "1h")}
    written[f"ephemeral_{answer.cache_lifetime}_input_tokens"] = answer.cache_write
    return {
        "id": made_up_id("msg_", rng),
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": [{"type": "text", "text": answer.text}],
        "stop_reason": "max_tokens" if answer.truncated else "tool_use" if answer.tool else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": answer.input,
            "cache_read_input_tokens": answer.cache_read,
            "cache_creation_input_tokens": answer.cache_write,
            "cache_creation": written,
            "output_tokens": answer.output,
            "service_tier": "standard",
        },
    }


def anthropic(answer: Answer, rng: random.Random) -> Events:
    message = anthropic_message(answer, rng)
    opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield named("message_start", message=message | opening)
    yield named("ping")
    tool_use = {"type": "tool_use", "id": made_up_id("toolu_", rng), "name": answer.tool, "input": {}}
    blocks = [
        (
            answer.thinking,
            {"type": "thinking", "thinking": "", "signature": ""},
            "thinking_delta",
            "thinking",
        ),
        (answer.text, {"type": "text", "text": ""}, "text_delta", "text"),
        (answer.arguments, tool_use, "input_json_delta", "partial_json"),
    ]
    for index, (content, block, kind, key) in enumerate(block for block in blocks if block[0]):
        yield named("content_block_start", index=index, content_block=block)
        for piece, count in pieces(content, rng, most=3):
            yield named("content_block_delta", count, index=index, delta={"type": kind, key: piece})
        if key == "thinking":
            signature = {"type": "signature_delta", "signature": made_up_id("", rng)}
            yield named("content_block_delta", index=index, delta=signature)
        yield named("content_block_stop", index=index)
    usage: dict[str, Any] = {"output_tokens": answer.output}
    if answer.thinking:
        usage["output_tokens_details"] = {"thinking_tokens": answer.reasoning}
    yield named(
        "message_delta", delta={"stop_reason": message["stop_reason"], "stop_sequence": None}, usage=usage
    )
    yield named("message_stop")


def openai_chat(answer: Answer, rng: random.Random) -> Events:
    head = {"id": made_up_id("chatcmpl-", rng), "object": "chat.completion.chunk", "model": answer.model}

    def chunk(delta: dict[str, Any], generated: int = 0, finish_reason: str | None = None) -> tuple[str, int]:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        return f"data: {compact(head | {'choices': choices})}\n\n", generated

    yield chunk({"role": "assistant", "content": ""})
    for piece, count in pieces(answer.text, rng):
        yield chunk({"content": piece}, count)
    if answer.tool:
        call = {"index": 0, "id": made_up_id("call_", rng), "type": "function"}
        yield chunk({"tool_calls": [call | {"function": {"name": answer.tool, "arguments": ""}}]})
        for piece, count in pieces(answer.arguments, rng):
            yield chunk({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}, count)
    yield chunk({}, finish_reason="length" if answer.truncated else "tool_calls" if answer.tool else "stop")
    usage = {
        "prompt_tokens": answer.prompt,
        "completion_tokens": answer.output,
        "total_tokens": answer.prompt + answer.output,
        "prompt_tokens_details": {"cached_tokens": answer.cache_read},
    }
    yield f"data: {compact(head | {'choices': [], 'usage': usage})}\n\n", 0
    yield "data: [DONE]\n\n", 0


def openai_responses(answer: Answer, rng: random.Random) -> Events:
    """The reasoning is hidden: it takes time and is billed, and only an empty item shows it."""
    response = {"id": made_up_id("resp_", rng), "object": "response", "model": answer.model, "output": []}
    reasoning = {"id": made_up_id("rs_", rng), "type": "reasoning", "summary": []}
    opened = {"id": made_up_id("msg_", rng), "type": "message", "role": "assistant", "content": []}
    part = {"type": "output_text", "text": answer.text, "annotations": []}
    message = opened | {"status": "completed", "content": [part]}
    place = {"item_id": message["id"], "output_index": 1, "content_index": 0}
    usage = {
        "input_tokens": answer.prompt,
        "input_tokens_details": {"cached_tokens": answer.cache_read},
        "output_tokens": answer.output,
        "output_tokens_details": {"reasoning_tokens": answer.reasoning},
        "total_tokens": answer.prompt + answer.output,
    }
    finished = {
        "status": "completed",
        "service_tier": "default",
        "output": [reasoning, message],
        "usage": usage,
    }
    steps = [
        ("created", 0, {"response": response | {"status": "in_progress"}}),
        ("output_item.added", 0, {"output_index": 0, "item": reasoning}),
        ("output_item.done", answer.reasoning, {"output_index": 0, "item": reasoning}),
        ("output_item.added", 0, {"output_index": 1, "item": opened | {"status": "in_progress"}}),
        ("content_part.added", 0, place | {"part": part | {"text": ""}}),
        *(
            ("output_text.delta", count, place | {"delta": piece})
            for piece, count in pieces(answer.text, rng)
        ),
        ("output_text.done", 0, place | {"text": answer.text}),
        ("content_part.done", 0, place | {"part": part}),
        ("output_item.done", 0, {"output_index": 1, "item": message}),
        ("completed", 0, {"response": response | finished}),
    ]
    for number, (kind, generated, fields) in enumerate(steps):
        yield named(f"response.{kind}", generated, sequence_number=number, **fields)


def gemini(answer: Answer, rng: random.Random) -> Events:
    head = {"modelVersion": answer.model, "responseId": made_up_id("", rng)}
    texts = list(pieces(answer.text, rng, fewest=8, most=20))
    for number, (piece, count) in enumerate(texts, 1):
        candidate = {"content": {"role": "model", "parts": [{"text": piece}]}, "index": 0}
        usage = {"promptTokenCount": answer.prompt}
        if number == len(texts):
            candidate["finishReason"] = "MAX_TOKENS" if answer.truncated else "STOP"
            usage |= {
                "cachedContentTokenCount": answer.cache_read,
                "candidatesTokenCount": answer.output - answer.reasoning,
                "thoughtsTokenCount": answer.reasoning,
                "totalTokenCount": answer.prompt + answer.output,
            }
        event = compact({"candidates": [candidate], "usageMetadata": usage} | head)
        yield f"data: {event}\r\n\r\n", count + (answer.reasoning if number == 1 else 0)

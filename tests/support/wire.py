"""Events of each dialect, and recorded streams made of them, in as few words as a test needs."""

import json

import msgspec

from ssescope.capture.chunks import Chunks
from ssescope.capture.records import Chunk, End, Header, Request, Response
from ssescope.capture.streams import RecordedStream
from ssescope.pipeline import Options, analyze_stream

START = 1_798_900_000.0
MESSAGES = "/v1/messages"
CHAT = "/v1/chat/completions"
RESPONSES = "/v1/responses"
GEMINI = "/v1beta/models/gemini-2.5-flash:streamGenerateContent?alt=sse"
DONE = "data: [DONE]\n\n"


def data(payload):
    return f"data: {json.dumps(payload, ensure_ascii=False)}\n\n"


def named(kind, **fields):
    return f"event: {kind}\n" + data({"type": kind, **fields})


def message_start(model="claude-sonnet-4-5", **usage):
    usage = {"input_tokens": 10, "output_tokens": 1} | usage
    return named("message_start", message={"id": "msg_1", "model": model, "content": [], "usage": usage})


def block_start(index, kind="text", **fields):
    return named("content_block_start", index=index, content_block={"type": kind, **fields})


def block_delta(index, kind="text_delta", **fields):
    return named("content_block_delta", index=index, delta={"type": kind, **fields})


def block_stop(index, **fields):
    return named("content_block_stop", index=index, **fields)


def text_block(index, *texts):
    return [block_start(index), *(block_delta(index, text=text) for text in texts), block_stop(index)]


def tool_block(index, *fragments, kind="tool_use", **fields):
    start = block_start(index, kind, **{"id": f"toolu_{index}", "name": "look_up", "input": {}} | fields)
    deltas = [block_delta(index, "input_json_delta", partial_json=fragment) for fragment in fragments]
    return [start, *deltas, block_stop(index)]


def message_end(reason="end_turn", **usage):
    delta = named("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": 5} | usage)
    return [delta, named("message_stop")]


def anthropic(*blocks, reason="end_turn", **usage):
    """A whole message around the events of its blocks, or around a short text."""
    return [message_start(), *(blocks or text_block(0, "Hello", " there")), *message_end(reason, **usage)]


def chunk(finish_reason=None, index=0, **delta):
    choices = [{"index": index, "delta": delta, "finish_reason": finish_reason}]
    return data(
        {"id": "chatcmpl-1", "object": "chat.completion.chunk", "model": "gpt-4o", "choices": choices}
    )


def call_chunk(index=0, call_id=None, **function):
    return chunk(tool_calls=[{"index": index, "id": call_id, "function": function}])


def usage_chunk(**usage):
    return data({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5} | usage})


def chat(*chunks, reason="stop"):
    return [*(chunks or [chunk(content="Hello"), chunk(content=" there")]), chunk(reason), DONE]


def message_item(index, *texts, final=None):
    place = {"item_id": f"msg_{index}", "output_index": index, "content_index": 0}
    item = {"id": f"msg_{index}", "type": "message", "content": []}
    whole = {"type": "output_text", "text": final or "".join(texts)}
    return [
        named("response.output_item.added", output_index=index, item=item),
        named("response.content_part.added", **place, part={"type": "output_text", "text": ""}),
        *(named("response.output_text.delta", **place, delta=text) for text in texts),
        named("response.content_part.done", **place, part=whole),
        named("response.output_item.done", output_index=index, item=item | {"content": [whole]}),
    ]


def call_item(index, *fragments, **fields):
    item = {
        "id": f"fc_{index}",
        "type": "function_call",
        "call_id": f"call_{index}",
        "name": "look_up",
    } | fields
    place = {"item_id": item["id"], "output_index": index}
    return [
        named("response.output_item.added", output_index=index, item=item),
        *(named("response.function_call_arguments.delta", **place, delta=fragment) for fragment in fragments),
        named("response.output_item.done", output_index=index, item=item | {"arguments": "".join(fragments)}),
    ]


def responses(*items, status="completed", **final):
    response = {"id": "resp_1", "model": "gpt-4o", "output": []}
    final = {"status": status, "usage": {"input_tokens": 10, "output_tokens": 5}} | final
    return [
        named("response.created", response=response | {"status": "in_progress"}),
        *(items or message_item(0, "Hello", " there")),
        named(f"response.{status}", response=response | final),
    ]


def candidate(*parts, reason=None, index=0, **usage):
    content = {"parts": [{"text": part} if isinstance(part, str) else part for part in parts]}
    return data(
        {
            "candidates": [{"content": content, "index": index, "finishReason": reason}],
            "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5} | usage,
            "modelVersion": "gemini-2.5-flash",
        }
    )


def recorded(
    pieces,
    path=MESSAGES,
    *,
    stream_id="a1",
    start=START,
    times=None,
    status=200,
    headers=(),
    content_type="text/event-stream",
    end="complete",
    end_at=None,
    sha256=None,
    **params,
):
    """A chunk for each piece, at `times` seconds from the request: every 30 ms from 0.5 s unless given."""
    times = [0.5 + 0.03 * index for index in range(len(pieces))] if times is None else times
    encoded = [piece.encode() if isinstance(piece, str) else piece for piece in pieces]
    chunks = Chunks((start + time, piece) for piece, time in zip(encoded, times, strict=True))
    url = f"https://api.example{path}"
    request = Request(stream_id, start, "POST", url, params={"stream": True} | params, body_sha256=sha256)
    headers = [*([("Content-Type", content_type)] if content_type else []), *headers]
    response = Response(stream_id, start + 0.4, status, headers) if status else None
    ending = End(stream_id, start + (end_at or max(times, default=0.5)), end) if end else None
    return RecordedStream("test.jsonl", stream_id, Header(start, 1), request, response, chunks, ending)


def analyzed(pieces, path=MESSAGES, **how):
    return analyze_stream(recorded(pieces, path, **how), Options())


def found(analysis):
    return {finding.code: finding.severity for finding in analysis.result.findings}


def lines_of(*streams):
    """A capture's lines, the streams interleaved by time."""
    records = []
    for s in streams:
        chunks = [Chunk.of(s.id, *chunk) for chunk in s.chunks]
        records += filter(None, [s.request, s.response, *s.lags, *chunks, s.end])
    records = [Header(START, 1, "test"), *sorted(records, key=lambda record: record.t)]
    return [msgspec.json.encode(record) + b"\n" for record in records]

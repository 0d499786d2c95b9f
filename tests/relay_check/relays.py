"""Small relays, each with the habits of some real one."""

import asyncio
import json
import re
from contextlib import suppress

import aiohttp
from aiohttp import web

from tests.support import wire

RELAY_KEY = "made-up-relay-key-5f0c2a71"
UPSTREAM_KEY = "made-up-upstream-key-9b41d7e3"


class Faithful:
    def __init__(self, upstream):
        self.upstream = upstream

    async def handle(self, request):
        path, body = self.upstream_call(request.path, await request.json())
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        headers = {"Authorization": f"Bearer {UPSTREAM_KEY}", "X-Vendor-Credential": UPSTREAM_KEY}
        async with (
            aiohttp.ClientSession(headers=headers) as session,
            session.post(f"{self.upstream}{path}?key={UPSTREAM_KEY}", json=body) as answer,
        ):
            response.set_status(answer.status)
            await response.prepare(request)
            try:
                async for data in self.pieces(answer):
                    await self.write(response, data)
            except aiohttp.ClientPayloadError:
                await self.on_drop(request, response)
        return response

    def upstream_call(self, path, body):
        return path, body

    def pieces(self, answer):
        return answer.content.iter_any()

    async def write(self, response, data):
        await response.write(data if isinstance(data, bytes) else data.encode())

    async def on_drop(self, request, response):
        request.transport.close()


async def events(answer):
    rest = b""
    async for data in answer.content.iter_any():
        *whole, rest = (rest + data).split(b"\n\n")
        for event in whole:
            yield event.decode() + "\n\n"


class Careless(Faithful):
    """Gives every tool call index 0, decodes each read by itself, and ends cleanly after a drop."""

    async def pieces(self, answer):
        async for data in answer.content.iter_any():
            yield data.decode(errors="replace").replace('"index":1', '"index":0')

    async def on_drop(self, request, response):
        pass


class Filtering(Faithful):
    """Forwards only the lines that it knows, and so loses errors, pings and large events."""

    async def pieces(self, answer):
        async for event in events(answer):
            if len(event) < 65536 and not re.search(r'"error"|"ping"|^:|ssescope_future', event):
                yield "\n".join(event.splitlines()) + "\n"

    async def on_drop(self, request, response):
        await self.write(response, json.dumps({"error": {"message": "upstream failed"}}))


class Stubborn(Faithful):
    """Reads on after the client has left, and leaves the client waiting after a drop."""

    async def handle(self, request):
        return await asyncio.shield(super().handle(request))

    async def write(self, response, data):
        with suppress(ConnectionError):
            await super().write(response, data)

    async def on_drop(self, request, response):
        while request.transport:
            await asyncio.sleep(0.05)


class Recutting(Faithful):
    """Harmless: needs a key and a model, tries the origin twice, and writes in small pieces."""

    async def handle(self, request):
        body = await request.json()
        if request.headers.get("Authorization") != f"Bearer {RELAY_KEY}" or body["model"] != "routed":
            return web.json_response({"error": {"message": "Unknown key or model."}}, status=401)
        async with aiohttp.ClientSession() as session, session.post(self.upstream + request.path, json=body):
            pass
        return await super().handle(request)

    def pieces(self, answer):
        return answer.content.iter_chunked(97)


class ChatOnly(Faithful):
    async def handle(self, request):
        if request.path != "/chat/completions":
            raise web.HTTPNotFound
        return await super().handle(request)


class FakeStreaming(ChatOnly):
    def upstream_call(self, path, body):
        return path, body | {"stream": False}

    async def pieces(self, answer):
        whole = await answer.json()
        if "error" not in whole:
            (choice,) = whole["choices"]
            delta = choice["message"]
            for index, call in enumerate(delta.get("tool_calls", [])):
                call["index"] = index
            choices = [{"index": 0, "delta": delta, "finish_reason": choice["finish_reason"]}]
            whole |= {"object": "chat.completion.chunk", "choices": choices}
        yield wire.data(whole) + wire.DONE


class Translating(ChatOnly):
    """OpenAI chat to the client and Anthropic to the origin. It drops what chat has no word for."""

    def upstream_call(self, path, body):
        return "/v1/messages", {key: body[key] for key in ("model", "messages", "max_tokens", "stream")}

    def call_index(self, event, newest):
        return event["index"]

    async def pieces(self, answer):
        def chunk(delta, finish_reason=None, **fields):
            choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
            return wire.data({"id": "own", "object": "chat.completion.chunk", "choices": choices} | fields)

        newest = None
        async for text in events(answer):
            match event := json.loads(text.partition("data: ")[2]):
                case {"message": {"usage": {"input_tokens": prompt}}}:
                    yield chunk({"role": "assistant"})
                case {"content_block": {"type": "tool_use", "name": name}, "index": newest}:
                    yield chunk({"tool_calls": [{"index": newest, "id": name, "function": {"name": name}}]})
                case {"delta": {"text": piece}}:
                    yield chunk({"content": piece})
                case {"delta": {"partial_json": piece}}:
                    call = {"index": self.call_index(event, newest), "function": {"arguments": piece}}
                    yield chunk({"tool_calls": [call]})
                case {"delta": {"stop_reason": reason}, "usage": {"output_tokens": output}}:
                    usage = {"prompt_tokens": prompt, "completion_tokens": output}
                    yield chunk({}, "stop" if reason == "end_turn" else "tool_calls", usage=usage) + wire.DONE
                case {"error": error}:
                    yield wire.data({"error": error})

    async def on_drop(self, request, response):
        await self.write(response, wire.data({"error": {"message": "The upstream went away."}}))


class OneCurrentBlock(Translating):
    def call_index(self, event, newest):
        return newest

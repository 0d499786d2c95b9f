"""The upstream that the relay is pointed at. It answers in whichever dialect it is called in."""

import hashlib
import re
import secrets
import time
from dataclasses import dataclass, field

import msgspec
from aiohttp import web

from ssescope import dialects
from ssescope.capture.records import End, Request, Response
from ssescope.capture.streams import RecordedStream
from ssescope.live.relay_check import wire
from ssescope.live.relay_check.privacy import Mask, kept_headers
from ssescope.live.relay_check.recordings import Recording
from ssescope.live.relay_check.scenarios import Scenario
from ssescope.live.serving import send
from ssescope.results import DialectName

# A relay may rewrite the path, the headers and the body's shape, but it hands the prompt on.
_TAG = re.compile(rb"check([a-p]{12})")
_LETTERS = "abcdefghijklmnop"  # no digits, which a privacy filter could take for a phone number


@dataclass
class Order:
    """What to answer to one prompt, and each call that the relay has made with it."""

    scenario: Scenario | Recording
    dialect: DialectName  # of the client
    received: RecordedStream  # the client's side
    tag: str = field(default_factory=lambda: "".join(secrets.choice(_LETTERS) for _ in range(12)))
    attempts: list[RecordedStream] = field(default_factory=list)
    upstream_dialect: DialectName | None = None
    refusal: str | None = None  # why the origin could not answer
    hung_up_at: float | None = None  # when our client did

    @property
    def prompt(self) -> str:
        return f"This is a test of streaming. Its reference is check{self.tag}."


class Origin:
    def __init__(self, mask: Mask) -> None:
        self.orders: dict[str, Order] = {}
        self.strays = 0  # POSTs without a prompt of ours
        self._mask = mask

    async def answer(self, request: web.Request) -> web.StreamResponse:
        if request.method != "POST":  # a health check, or a look at the models
            return web.json_response({"object": "list", "data": []})
        body = await request.read()
        tags = (tag.decode() for tag in _TAG.findall(body))
        order = next(filter(None, map(self.orders.get, tags)), None)
        if order is None:
            self.strays += 1
            return _refusal("the request holds no prompt of this check")
        try:
            asked = msgspec.json.decode(body, type=wire.Json)
        except msgspec.DecodeError:
            asked = {}
        dialect, scenario = _dialect_of(request, asked, order), order.scenario
        if dialect is None or dialect not in wire.SPOKEN:
            order.refusal = f"it cannot answer a call to {self._mask.text(request.path)}"
        elif isinstance(scenario, Scenario):
            order.upstream_dialect = dialect
            return await self._send(
                wire.answer(scenario, dialect, order.tag, asked), 1, request, asked, order
            )
        elif dialect == scenario.dialect and asked.get("stream"):
            return await self._send(scenario.stream, scenario.speed, request, asked, order)
        else:
            order.refusal = f"it was not asked for a stream in {scenario.dialect}, as this recording is"
        return _refusal(order.refusal)

    async def _send(
        self, script: RecordedStream, speed: float, request: web.Request, asked: wire.Json, order: Order
    ) -> web.StreamResponse:
        body, began = await request.read(), time.time()
        name = order.received.id + (f"-retry-{len(order.attempts)}" if order.attempts else "")
        sent = RecordedStream("", name, order.received.run)
        sent.request = Request(
            name,
            began,
            "POST",
            f"http://{request.host}{request.path}",
            f"HTTP/{request.version.major}.{request.version.minor}",
            kept_headers(request.headers.items()),
            {key: asked[key] for key in ("model", "stream", "stream_options") if key in asked},
            hashlib.sha256(body).hexdigest(),
            len(body),
        )
        self._mask.stream(sent)
        order.attempts.append(sent)
        delivery = await send(script, request, speed)
        if delivery.response.prepared:
            headers = kept_headers(delivery.response.headers.items())
            answered = delivery.sent[0].t if delivery.sent else began
            sent.response = Response(name, answered, delivery.response.status, headers)
        sent.chunks = delivery.sent
        cut_short = delivery.hung_up and len(delivery.sent) < len(script.chunks)
        sent.end = End(name, time.time(), "client_closed" if cut_short else script.end_reason)
        self._mask.stream(sent)
        return delivery.response


def _dialect_of(request: web.Request, asked: wire.Json, order: Order) -> DialectName | None:
    if named := dialects.asked_for(request.path):
        return named.name
    if "input" in asked and "stream" in asked:
        return "openai-responses"
    if "messages" not in asked or request.path.endswith("count_tokens"):
        return None
    if "stream_options" in asked:
        return "openai-chat"
    return "anthropic" if "anthropic-version" in request.headers else order.dialect


def _refusal(reason: str) -> web.Response:
    error = {"type": "invalid_request_error", "message": f"ssescope's origin: {reason}"}
    return web.json_response({"type": "error", "error": error}, status=400)

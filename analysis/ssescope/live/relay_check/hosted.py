"""Checks a relay whose upstream cannot be changed, with a few real calls and, as a baseline, the provider."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from urllib.parse import urlsplit

from ssescope.analyzed import Analysis
from ssescope.capture.streams import RecordedStream
from ssescope.errors import SsescopeError
from ssescope.live.relay_check.client import Client
from ssescope.live.relay_check.endpoints import Endpoint, candidates
from ssescope.live.relay_check.grading import NO_SUCH_ENDPOINT, confirmed, obstacle
from ssescope.live.relay_check.hosted_judging import judge_delivery, judge_text, judge_tool_call
from ssescope.live.relay_check.privacy import Mask
from ssescope.live.relay_check.report import Check, Judgement, Report, Route
from ssescope.pipeline import Options, analyze_stream
from ssescope.results import DialectName

_PROMPTS = {
    "text": "In about 100 words, explain why the sky is blue.",
    "tool": "Call get_weather for Tokyo, in celsius. Say nothing else.",
}
_SCENARIOS: dict[str, tuple[str, Callable[[Analysis, Analysis | None], Judgement]]] = {
    "plain-text": ("text", judge_text),
    "delivery": ("text", judge_delivery),
    "tool-call": ("tool", judge_tool_call),
}
_TRIES = 2


async def check_hosted(
    url: str, model: str, key: str | None, direct_url: str | None, direct_key: str | None, mask: Mask
) -> Report:
    client, options = Client(mask), Options()
    relay_places = candidates(url, key)
    direct_places = candidates(direct_url, direct_key, is_relay=False) if direct_url else []
    if direct_url and urlsplit(direct_url).netloc.lower() == urlsplit(url).netloc.lower():
        raise SsescopeError("--direct names the relay's own host, which must not get the provider's key")
    relay = [_Caller(client, places, model, options) for places in relay_places]
    direct = [_Caller(client, places, model, options) for places in direct_places]
    async with client.watching_for_lag():
        checks = await asyncio.gather(*(_check(caller, direct) for caller in relay))
    report = Report(routes=[caller.route for caller in relay], checks=[c for each in checks for c in each])
    if direct and all(caller.route.problem for caller in direct):
        problems = dict.fromkeys(f"{caller.route.problem}" for caller in direct)
        report.notes.append(f"The provider gave no baseline. {' '.join(problems)}")
    for side, callers in (("direct", direct), ("relayed", relay)):
        if callers:
            report.captures[side] = [stream for caller in callers for stream in caller.streams]
    return report


class _Caller:
    """One side in one dialect. Each call is made once, however many checks read it."""

    def __init__(self, client: Client, places: Sequence[Endpoint], model: str, options: Options) -> None:
        self._client, self._places, self._model, self._options = client, places, model, options
        self._endpoint = places[0]
        self._calls: dict[tuple[str, int], asyncio.Task[Analysis]] = {}
        self.dialect: DialectName = self._endpoint.dialect
        self.route = Route(self.dialect, client.mask.text(self._endpoint.shown_url))
        self.streams: list[RecordedStream] = []

    async def is_served(self) -> bool:
        await self.answer("text", 0)
        return self.route.problem is None

    async def answer(self, prompt: str, number: int) -> Analysis:
        if (prompt, number) not in self._calls:
            call = self._call(self._endpoint, prompt) if self._calls else self._find_endpoint(prompt)
            self._calls[prompt, number] = asyncio.create_task(call)
        return await self._calls[prompt, number]

    def obstacle(self, call: Analysis) -> str | None:
        return obstacle(call, self._endpoint)

    async def _find_endpoint(self, prompt: str) -> Analysis:
        for endpoint in self._places:
            call = await self._call(endpoint, prompt)
            if call.result.status == 400 and b"max_completion_tokens" in call.reading.body.data:
                endpoint = endpoint._replace(limit_name="max_completion_tokens")
                call = await self._call(endpoint, prompt)
            problem = obstacle(call, endpoint)
            if not problem or endpoint.url == self._places[0].url:
                self._endpoint = endpoint
                self.route = Route(self.dialect, self._client.mask.text(endpoint.shown_url), problem=problem)
            if call.result.status not in NO_SUCH_ENDPOINT:
                break
        return call

    async def _call(self, endpoint: Endpoint, prompt: str) -> Analysis:
        stream = self._client.new_stream(
            f"{'relayed' if endpoint.is_relay else 'direct'}-{self.dialect}-{prompt}"
        )
        self.streams.append(stream)
        # A relay's cache would answer a repeated prompt at once, which looks like buffering.
        text = f"{_PROMPTS[prompt]} (Request {secrets.token_hex(3)}; do not mention this.)"
        await self._client.call(stream, endpoint, self._model, text, with_tools=prompt == "tool")
        return analyze_stream(stream, self._options)


async def _check(relay: _Caller, direct: Sequence[_Caller]) -> list[Check]:
    is_served, baseline = await asyncio.gather(relay.is_served(), _baseline(relay.dialect, direct))

    async def check(scenario: str) -> Check:
        prompt, judge = _SCENARIOS[scenario]
        numbers = iter(range(_TRIES))

        async def attempt() -> tuple[Judgement, str]:
            number = next(numbers)
            callers = (relay, baseline) if baseline else (relay,)
            relayed, *directly = await asyncio.gather(*(caller.answer(prompt, number) for caller in callers))
            problem = relay.obstacle(relayed)
            judgement = (
                Judgement("untested", problem) if problem else judge(relayed, next(iter(directly), None))
            )
            return judgement, relayed.result.id

        return await confirmed(scenario, relay.dialect, attempt, _TRIES)

    return list(await asyncio.gather(*map(check, _SCENARIOS))) if is_served else []


async def _baseline(dialect: DialectName, direct: Sequence[_Caller]) -> _Caller | None:
    """The provider in the same dialect or, where the relay translates, in another."""
    for caller in sorted(direct, key=lambda caller: caller.dialect != dialect):
        if await caller.is_served():
            return caller
    return None

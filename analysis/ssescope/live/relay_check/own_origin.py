"""Checks a relay that can be pointed at our origin: no key, no tokens, and both sides known exactly."""

import asyncio
import time
from collections.abc import Sequence
from urllib.parse import urlsplit

from msgspec import structs

from ssescope.live.relay_check import scenarios
from ssescope.live.relay_check.client import Client, stop
from ssescope.live.relay_check.endpoints import Endpoint, candidates
from ssescope.live.relay_check.grading import NO_SUCH_ENDPOINT, confirmed, foreign_answer
from ssescope.live.relay_check.judging import PATIENCE_S, judge, why_not_called
from ssescope.live.relay_check.origin import Order, Origin
from ssescope.live.relay_check.privacy import RELAY_KEY_VARIABLE, Mask
from ssescope.live.relay_check.recordings import MOST_STREAMS, Recording, read_recordings
from ssescope.live.relay_check.report import Check, Judgement, Report, Route
from ssescope.live.relay_check.scenarios import Scenario
from ssescope.live.serving import serving
from ssescope.pipeline import Options, analyze_stream

_NO_KEY = "no-key-needed"
_USUAL_MODELS = {
    "anthropic": "claude-haiku-4-5",
    "openai-chat": "gpt-4o-mini",
    "openai-responses": "gpt-4o-mini",
}
_CALL_S = 10.0  # so that one slow answer leaves time for the later rounds
_POLL_S = 0.02
_TIMED_TRIES = 3


async def check_with_origin(
    url: str, host: str, port: int, key: str | None, mask: Mask, model: str | None, scenario_file: str | None
) -> Report:
    options = Options()
    recordings = read_recordings(scenario_file, options) if scenario_file else []
    places = candidates(url, key or _NO_KEY, also={recording.dialect for recording in recordings})
    run = _Run(mask, model, options)
    async with serving(run.origin.answer, port, host), run.client.watching_for_lag():
        found = await asyncio.gather(*map(run.find_route, places))
        served = [(endpoint, route) for endpoint, route in found if not route.problem]
        report = Report(routes=[route for _, route in found], checks=[])
        if urlsplit(url).netloc in (f"{host}:{port}", f"localhost:{port}"):
            report.notes.append("The URL is the origin's own, so no relay took part.")
        if not served:
            report.notes.append(run.advice(host, port))
        elif recordings:
            await run.send_recordings(recordings, served, report)
        else:
            for together in scenarios.ROUNDS:
                checks = (run.check(scenario, endpoint) for scenario in together for endpoint, _ in served)
                report.checks += await asyncio.gather(*checks)
    orders = run.origin.orders.values()
    report.captures = {
        "origin": [attempt for order in orders for attempt in order.attempts],
        "client": [order.received for order in orders],
    }
    return report


class _Run:
    def __init__(self, mask: Mask, model: str | None, options: Options) -> None:
        self.client, self.origin = Client(mask), Origin(mask)
        self._model, self._options = model, options
        self._passes_plain_text: set[Endpoint] = set()

    async def find_route(self, places: Sequence[Endpoint]) -> tuple[Endpoint, Route]:
        """Also warms the relay up, so that its first call's start-up is never timed."""
        misses = []
        for endpoint in places:
            order = await self._exchange(scenarios.GREETING, endpoint)
            answer = analyze_stream(order.received, self._options)
            route = Route(endpoint.dialect, self.client.mask.text(endpoint.shown_url))
            if order.attempts:
                route.upstream_dialect = order.upstream_dialect
                route.problem = foreign_answer(answer, endpoint)
                if judge(order, endpoint, self._options).grade != "fail":
                    self._passes_plain_text.add(endpoint)
                return endpoint, route
            route.problem = why_not_called(order, answer, endpoint)
            misses.append((endpoint, route))
            if answer.result.status not in NO_SUCH_ENDPOINT:
                break
        return misses[0]

    def advice(self, host: str, port: int) -> str:
        if self.origin.strays:
            return "The origin was called without the check's prompt. The relay must pass the prompt on."
        return (
            f"The relay's upstream must be the origin, on {host}:{port}; a container needs --origin-host. "
            f"If the relay routes by model, give --model. If it needs a key, set {RELAY_KEY_VARIABLE}."
        )

    async def send_recordings(
        self, recordings: list[Recording], served: list[tuple[Endpoint, Route]], report: Report
    ) -> None:
        """Each goes by every route on which the relay asks the origin for the recording's dialect."""
        if len(recordings) > MOST_STREAMS:
            report.notes.append(f"Only the first {MOST_STREAMS} streams were sent; `extract` picks others.")
        checks = []
        for recording in recordings[:MOST_STREAMS]:
            endpoints = [
                endpoint for endpoint, route in served if route.upstream_dialect == recording.dialect
            ]
            checks += [self.check(recording, endpoint) for endpoint in endpoints]
            if not endpoints:
                report.notes.append(
                    f"Stream {recording.name} was not sent: no route asks the origin for {recording.dialect}."
                )
        report.checks += await asyncio.gather(*checks)

    async def check(self, scenario: Scenario | Recording, endpoint: Endpoint) -> Check:
        async def attempt() -> tuple[Judgement, str]:
            order = await self._exchange(scenario, endpoint)
            if not order.attempts and self.client.time_left <= 0:
                return Judgement("untested", "Slow answers used up the run's time."), order.received.id
            judgement = judge(order, endpoint, self._options)
            if judgement.grade == "fail" and isinstance(scenario, Scenario):
                if scenario.fix and endpoint in self._passes_plain_text:
                    judgement = structs.replace(judgement, fix=scenario.fix)
                if scenario is scenarios.TOOL_CALLS:
                    judgement = await self._excused(judgement, order, endpoint)
            return judgement, order.received.id

        return await confirmed(scenario.name, endpoint.dialect, attempt, _TIMED_TRIES)

    async def _excused(self, failure: Judgement, order: Order, endpoint: Endpoint) -> Judgement:
        """Only Chat Completions servers are known to interleave calls. The other grammars merely allow it."""
        if order.upstream_dialect != "openai-chat":
            in_turn = await self._exchange(scenarios.TOOL_CALLS.one_call_at_a_time(), endpoint)
            if judge(in_turn, endpoint, self._options).grade in ("pass", "warn"):
                detail = (
                    f"Calls that come one after the other pass, but not interleaved ones. {failure.detail}"
                )
                return structs.replace(failure, grade="warn", detail=detail)
        return failure

    async def _exchange(self, scenario: Scenario | Recording, endpoint: Endpoint) -> Order:
        """One call, until both of its sides have ended or there is no point in waiting."""
        order = Order(
            scenario, endpoint.dialect, self.client.new_stream(f"{endpoint.dialect}-{scenario.name}")
        )
        self.origin.orders[order.tag] = order
        model = self._model or _USUAL_MODELS[endpoint.dialect]
        call = asyncio.create_task(
            self.client.call(order.received, endpoint, model, order.prompt, scenario.has_tool_calls)
        )
        give_up_at = time.time() + _CALL_S
        while not (await asyncio.wait([call], timeout=_POLL_S))[0]:
            if scenario is scenarios.CLIENT_HANG_UP and _origin_ran_for(order) > scenarios.HANG_UP_AFTER_S:
                order.hung_up_at = time.time()
                break
            if _idle_for(order) > PATIENCE_S or time.time() > give_up_at:
                break
        await stop(call)
        if order.hung_up_at and order.received.end:
            order.received.end.reason = "client_closed"
        while self.client.time_left > 0 and not all(attempt.end for attempt in order.attempts):
            await asyncio.sleep(_POLL_S)
        for attempt in order.attempts:
            attempt.lags = self.client.lags_during(attempt)
        return order


def _origin_ran_for(order: Order) -> float:
    return time.time() - (order.attempts[0].started or 0) if order.attempts else 0


def _idle_for(order: Order) -> float:
    """How long neither side has stirred since the origin finished."""
    if not order.attempts or not (end := order.attempts[-1].end):
        return 0
    return time.time() - max([end.t or 0, *order.received.chunks.times[-1:]])

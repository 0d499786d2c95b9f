"""What both kinds of check share: why a call tested nothing, and when a failure is believed."""

from collections.abc import Awaitable, Callable

from msgspec import structs

from ssescope.analyzed import Analysis
from ssescope.checks.framing import error_in, is_html
from ssescope.findings import clip
from ssescope.live.relay_check.endpoints import Endpoint
from ssescope.live.relay_check.privacy import DIRECT_KEY_VARIABLE, RELAY_KEY_VARIABLE
from ssescope.live.relay_check.report import Check, Judgement
from ssescope.live.relay_check.wire import SPOKEN
from ssescope.results import DialectName

NO_SUCH_ENDPOINT = (404, 405, 501)
_CONFIRMATIONS = 2


def obstacle(call: Analysis, endpoint: Endpoint) -> str | None:
    """Why a call got no answer in the dialect that it asked for, if it got none."""
    stream, status, body = call.stream, call.result.status, call.reading.body.data
    if status is None:
        return f"No answer: {stream.end.error if stream.end and stream.end.error else 'none came in time'}."
    if 200 <= status < 300:
        is_page = not call.result.events and is_html(body)
        return (
            "It answered with a web page. Give the API's URL." if is_page else foreign_answer(call, endpoint)
        )
    error = error_in(body)
    said = f"{status} ({clip(error, 200)})" if error else str(status)
    if 300 <= status < 400:
        return f"It answered {status}, a redirect, which is never followed. Give the final URL."
    if status in (401, 403):
        variable = RELAY_KEY_VARIABLE if endpoint.is_relay else DIRECT_KEY_VARIABLE
        return f"It refused the call with {said}. Put a key that it accepts in {variable}."
    if status in NO_SUCH_ENDPOINT:
        return f"It does not serve this dialect or this model: it answered {said}."
    return f"It answered {said}."


def foreign_answer(call: Analysis, endpoint: Endpoint) -> str | None:
    """A relay with one dialect may take calls at any path."""
    dialect = call.result.dialect
    is_foreign = dialect != endpoint.dialect and dialect in SPOKEN
    return f"It does not serve this dialect: the answer is in {dialect}." if is_foreign else None


async def confirmed(
    scenario: str, dialect: DialectName, attempt: Callable[[], Awaitable[tuple[Judgement, str]]], tries: int
) -> Check:
    """Repeats an attempt whose result could be chance. It fails only if it failed twice and never passed.

    An attempt returns its judgement and the id of its stream.
    """
    doubts: list[tuple[Judgement, str]] = []
    for _ in range(tries):
        judgement, stream = await attempt()
        if not judgement.needs_confirming and not (doubts and judgement.grade == "untested"):
            break
        doubts.append((judgement, stream))
    else:
        failures = [doubt for doubt in doubts if doubt[0].grade == "fail"]
        judgement, stream = (failures or doubts)[0]
        if 0 < len(failures) < _CONFIRMATIONS:
            detail = f"Seen once, and no other try could confirm it: {judgement.detail}"
            judgement = structs.replace(judgement, grade="untested", detail=detail, fix=None)
    return Check(
        scenario=scenario,
        dialect=dialect,
        grade=judgement.grade,
        detail=judgement.detail,
        fix=judgement.fix,
        stream=stream,
    )

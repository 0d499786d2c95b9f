"""Anthropic's usage object, and the bill that it amounts to."""

from msgspec import Struct
from msgspec.structs import astuple

from ssescope.billing import Bill, Metered
from ssescope.dialects.base import Count, Dollars
from ssescope.results import Usage

# An attempt declined before any output is billed only when one of these triggered the fallback.
_BILLED_TRIGGERS = ("bio", "frontier_llm", "reasoning_extraction")


class _Details(Struct, gc=False):
    ephemeral_5m_input_tokens: Count | None = None
    ephemeral_1h_input_tokens: Count | None = None
    thinking_tokens: Count | None = None
    web_search_requests: Count | None = None


_NO_DETAILS = _Details()


class _Counts(Struct, gc=False):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: _Details | None = None
    output_tokens_details: _Details | None = None

    def as_usage(self) -> Usage:
        writes = self.cache_creation or _NO_DETAILS
        return Usage(
            input=self.input_tokens,
            cache_read=self.cache_read_input_tokens,
            cache_write=self.cache_creation_input_tokens,
            cache_write_5m=writes.ephemeral_5m_input_tokens,
            cache_write_1h=writes.ephemeral_1h_input_tokens,
            output=self.output_tokens,
            reasoning=(self.output_tokens_details or _NO_DETAILS).thinking_tokens,
        )


class _Iteration(_Counts):
    type: str | None = None
    model: str | None = None


class ReportedUsage(_Counts):
    server_tool_use: _Details | None = None
    iterations: list[_Iteration] | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None
    cost: Dollars | None = None

    def overwritten_by(self, later: "ReportedUsage") -> "ReportedUsage":
        """Counts are running totals; one that is null or absent keeps its earlier value."""
        pairs = zip(astuple(self), astuple(later), strict=True)
        return ReportedUsage(*[old if new is None else new for old, new in pairs])


class Decline(Struct):
    """A model that gave way to a fallback, and the category of the reason."""

    model: str | None = None
    trigger: str | None = None


def bill_for(reported: ReportedUsage, declines: list[Decline]) -> Bill:
    usage = reported.as_usage()
    items = [Metered(usage)] if usage != Usage() else []
    if reported.iterations:
        items = _billed(reported.iterations, declines)
        if all(item.usage.reasoning is None for item in items):
            _share_out(usage.reasoning, items)
    searches = (reported.server_tool_use or _NO_DETAILS).web_search_requests or 0
    return Bill(items, reported.service_tier, reported.speed, reported.inference_geo, searches, reported.cost)


def _billed(iterations: list[_Iteration], declines: list[Decline]) -> list[Metered]:
    """Leaves out the attempts that were declined, free of charge, before any output."""
    served = max((i for i, each in enumerate(iterations) if each.type == "fallback_message"), default=0)
    unexplained = iter(declines)
    items = []
    for index, iteration in enumerate(iterations):
        decline = next(unexplained, Decline()) if index < served and iteration.type == "message" else None
        if decline is None or decline.trigger in _BILLED_TRIGGERS or iteration.output_tokens:
            items.append(
                Metered(iteration.as_usage(), iteration.model or (decline.model if decline else None))
            )
    return items


def _share_out(reasoning: int | None, items: list[Metered]) -> None:
    """Only the top level counts reasoning. It is priced as output, so any split gives the same cost."""
    if reasoning is not None:
        for item in items:
            item.usage.reasoning = min(reasoning, item.usage.output or 0)
            reasoning -= item.usage.reasoning

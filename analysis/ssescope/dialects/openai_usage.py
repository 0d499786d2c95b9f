"""The usage object of both OpenAI dialects, with the departures of compatible servers."""

from msgspec import Struct

from ssescope.billing import Bill, Metered
from ssescope.dialects.base import Count, Dollars
from ssescope.message import Message
from ssescope.results import Usage

_USD_TICKS = 10**10  # xAI's unit


class _Lifetimes(Struct, gc=False):
    ttl_12h_tokens: Count | None = None


class _Details(Struct, gc=False):
    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cache_write_tokens_details: _Lifetimes | None = None
    audio_tokens: Count | None = None
    image_tokens: Count | None = None
    reasoning_tokens: Count | None = None


class _Cost(Struct, gc=False):
    total_cost: Dollars | None = None


_NO_DETAILS = _Details()


def _first(*counts: int | None) -> int | None:
    for count in counts:
        if count is not None:
            return count
    return None


class ReportedUsage(Struct, gc=False):
    prompt_tokens: Count | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens: Count | None = None
    completion_tokens_details: _Details | None = None
    input_tokens: Count | None = None
    input_tokens_details: _Details | None = None
    output_tokens: Count | None = None
    output_tokens_details: _Details | None = None
    total_tokens: Count | None = None
    prompt_cache_hit_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    num_cached_tokens: Count | None = None
    cached_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    service_tier: str | None = None
    cost: Dollars | _Cost | None = None
    cost_in_usd_ticks: int | None = None

    @property
    def prompt(self) -> int | None:
        return _first(self.prompt_tokens, self.input_tokens)

    @property
    def completion(self) -> int | None:
        return _first(self.completion_tokens, self.output_tokens)

    @property
    def has_counts(self) -> bool:
        return self.prompt is not None or self.completion is not None

    @property
    def stated_cost_usd(self) -> float | None:
        if self.cost_in_usd_ticks is not None and 0 <= self.cost_in_usd_ticks < 2**63:
            return self.cost_in_usd_ticks / _USD_TICKS
        return self.cost.total_cost if isinstance(self.cost, _Cost) else self.cost


def bill_for(reported: ReportedUsage, message: Message, service_tier: str | None) -> Bill:
    inputs = reported.prompt_tokens_details or reported.input_tokens_details or _NO_DETAILS
    outputs = reported.completion_tokens_details or reported.output_tokens_details or _NO_DETAILS
    reads = (
        inputs.cached_tokens,
        reported.prompt_cache_hit_tokens,
        reported.cache_read_input_tokens,
        reported.num_cached_tokens,
        reported.cached_tokens,
    )
    writes = inputs.cache_write_tokens, reported.cache_creation_input_tokens
    usage = Usage(
        input=reported.prompt,
        cache_read=_first(*filter(None, reads), *reads),
        cache_write=_first(*filter(None, writes), *writes),
        output=reported.completion,
        reasoning=outputs.reasoning_tokens,
    )
    # What the total has beyond prompt and completion shows which count was left out of them.
    surplus = (reported.total_tokens or 0) - (usage.input or 0) - (usage.output or 0)
    if usage.input is not None:
        cached = (usage.cache_read or 0) + (usage.cache_write or 0)
        usage.input -= cached if usage.input >= cached else 0
        usage.input += surplus if surplus == inputs.audio_tokens else 0
    if usage.output is not None and usage.reasoning:
        answered = any(part.pieces for part in message.parts if part.kind in ("text", "tool_call"))
        if surplus == usage.reasoning or (usage.reasoning > usage.output and answered):
            usage.output += usage.reasoning
    metered = Metered(
        usage,
        cache_write_12h=(inputs.cache_write_tokens_details or _Lifetimes()).ttl_12h_tokens or 0,
        input_audio=inputs.audio_tokens or 0,
        output_audio=outputs.audio_tokens or 0,
        output_image=outputs.image_tokens or 0,
    )
    return Bill([metered], service_tier or reported.service_tier, stated_cost_usd=reported.stated_cost_usd)

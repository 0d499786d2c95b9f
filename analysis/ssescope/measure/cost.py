"""The arithmetic of a bill. A charge whose rate is not known makes the whole cost None."""

from datetime import date
from typing import Annotated

from msgspec import Meta, Struct

from ssescope.billing import Bill, Metered

Price = Annotated[float, Meta(ge=0, le=1e9)]

STANDARD = "standard"
_TIER_SYNONYMS = {
    "": STANDARD,
    "auto": STANDARD,
    "default": STANDARD,
    "unspecified": STANDARD,
    "traffic_type_unspecified": STANDARD,
    "on_demand": STANDARD,
    "on_demand_flex": "flex",
    "on_demand_priority": "priority",
}
_REGION_FACTORS = {"": 1.0, "global": 1.0, "not_available": 1.0, "us": 1.1}
_MAX_COUNT = 2**53


class Rates(Struct, forbid_unknown_fields=True, omit_defaults=True, frozen=True, gc=False):
    """Dollars a million tokens, and the calls that they apply to."""

    input: Price
    output: Price
    cache_read: Price | None = None
    cache_write: Price | None = None
    cache_write_1h: Price | None = None
    cache_write_12h: Price | None = None
    input_audio: Price | None = None
    cache_read_audio: Price | None = None
    output_audio: Price | None = None
    output_image: Price | None = None
    web_search: Price | None = None  # dollars a thousand searches
    one_search_fee: bool = False  # a call that searches pays for one search, however many it makes

    tier: str = STANDARD
    since: date = date.min
    min_input: int = 0  # from this many input tokens, cached ones included, every token pays these rates


def cost_of(bill: Bill, rates_by_item: list[list[Rates]], day: date) -> float | None:
    """Price each of the bill's items from its own model's rates, which are ordered by `in_precedence`."""
    tier = _tier(bill)
    region_factor = _REGION_FACTORS.get((bill.region or "").lower())
    if tier is None or region_factor is None or not bill.items:
        return None
    total = 0.0
    searching = None
    for item, candidates in zip(bill.items, rates_by_item, strict=True):
        priced = _price_item(item, candidates, tier, day)
        if priced is None:
            return None
        rates, micro_dollars = priced
        total += micro_dollars * region_factor / 1e6
        searching = searching or rates
    if bill.web_searches:
        if not searching or searching.web_search is None or not 0 < bill.web_searches < _MAX_COUNT:
            return None
        total += (1 if searching.one_search_fee else bill.web_searches) * searching.web_search / 1e3
    return total


def in_precedence(rates: list[Rates]) -> list[Rates]:
    """Order a model's rates so that the first that applies to a call is the right one."""
    return sorted(rates, key=lambda each: (each.since, each.min_input), reverse=True)


def _tier(bill: Bill) -> str | None:
    """A speed is priced as a tier. No list has rates for a special speed on a special tier."""
    tier = (bill.service_tier or "").lower()
    tier = _TIER_SYNONYMS.get(tier, tier)
    if not bill.speed or bill.speed == STANDARD:
        return tier
    return bill.speed if tier == STANDARD else None


def _price_item(item: Metered, candidates: list[Rates], tier: str, day: date) -> tuple[Rates, float] | None:
    usage = item.usage
    if usage.input is usage.output is usage.cache_read is usage.cache_write is None:
        return None
    uncached, read, output = usage.input or 0, usage.cache_read or 0, usage.output or 0
    written_1h = usage.cache_write_1h or 0
    written = (usage.cache_write_5m or 0) + written_1h if usage.cache_write is None else usage.cache_write
    # The split by lifetime is sent once, at the start, and the total may change after it.
    written_1h = min(written_1h, written)

    all_input = uncached + read + written
    for rates in candidates:
        if rates.tier == tier and rates.since <= day and rates.min_input <= all_input:
            break
    else:
        return None

    micro_dollars = 0.0
    for count, rate in (
        (uncached - item.input_audio, rates.input),
        (read - item.cache_read_audio, rates.input if rates.cache_read is None else rates.cache_read),
        (
            written - written_1h - item.cache_write_12h,
            rates.input if rates.cache_write is None else rates.cache_write,
        ),
        (written_1h, rates.cache_write_1h),
        (item.cache_write_12h, rates.cache_write_12h),
        (output - item.output_audio - item.output_image, rates.output),
        (item.input_audio, rates.input_audio),
        (item.cache_read_audio, rates.cache_read_audio),
        (item.output_audio, rates.output_audio),
        (item.output_image, rates.output_image),
    ):
        if count:
            if rate is None or not 0 < count < _MAX_COUNT:
                return None
            micro_dollars += count * rate
    return rates, micro_dollars

"""What a response says it used, in the detail that a price list needs and in no dialect's terms."""

from msgspec import Struct, field
from msgspec.structs import astuple

from ssescope.results import Usage


class Metered(Struct, gc=False):
    """Tokens that are priced together. Each other count is a part of its count in `usage`."""

    usage: Usage
    model: str | None = None  # None: the message's own
    cache_write_12h: int = 0
    input_audio: int = 0
    cache_read_audio: int = 0
    output_audio: int = 0
    output_image: int = 0


class Bill(Struct):
    """One response's charges. Tier, speed and region are the provider's own words."""

    items: list[Metered] = field(default_factory=list)
    service_tier: str | None = None
    speed: str | None = None
    region: str | None = None
    web_searches: int = 0
    stated_cost_usd: float | None = None

    @property
    def usage(self) -> Usage | None:
        if len(self.items) <= 1:
            return self.items[0].usage if self.items else None
        return add_usage([item.usage for item in self.items])


def add_usage(usages: list[Usage]) -> Usage:
    """Sum each count over the usages that know it."""
    totals = []
    for counts in zip(*map(astuple, usages), strict=True):
        known = [count for count in counts if count is not None]
        totals.append(sum(known) if known else None)
    return Usage(*totals)

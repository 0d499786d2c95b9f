"""Check the bundled price list and its evaluator against genai-prices itself. See docs/cost.md."""

import math
import random
import sys
from collections import Counter
from datetime import UTC, datetime, time, timedelta
from importlib.metadata import version

import genai_prices
from export_prices import ONE_SEARCH_FEE, own_models, spellings, start_of
from genai_prices import types

from ssescope.billing import Bill, Metered
from ssescope.measure.prices import PriceList, bundled
from ssescope.results import Usage

CALLS_PER_MODEL = 120
RELEASES = ("", "", "", "-20260301", "-2026-03-01", "@20260301", "-002", "-latest", "-preview-06-05")
# What a bill says, and what the library calls it.
TIERS = (
    *[({"service_tier": word}, {}) for word in (None, "standard", "default", "auto", "ON_DEMAND")],
    *[({"service_tier": word}, {"service_tier": word}) for word in ("priority", "flex", "ultrafast")],
    ({"service_tier": "batch"}, {"processing": "batch"}),
)
FAST_SPEED = ({"speed": "fast"}, {"speed": "fast"})
FAST_TIER = ({"service_tier": "fast"}, {"service_tier": "fast"})


def random_moment(rng: random.Random, model: types.ModelInfo) -> datetime:
    """Often a second on either side of a change of price."""
    dated = [*(model.prices if isinstance(model.prices, list) else ()), *(model.price_variants or ())]
    changes = [start_of(each) for each in dated if each.constraint]
    if changes and rng.random() < 0.5:
        return datetime.combine(rng.choice(changes), time(), UTC) - timedelta(seconds=rng.randrange(2))
    return datetime.combine(bundled().date, time(), UTC) + timedelta(days=rng.uniform(-300, 300))


def random_item(rng: random.Random, provider: str, prices: types.ModelPrice) -> Metered:
    """Counts of each kind that the model has a rate for, often right at a long-context threshold."""

    def part(whole: int, is_priced: object = True) -> int:
        return rng.choice((0, rng.randint(0, whole))) if is_priced else 0

    edges = [step.start + extra for step in getattr(prices.input_mtok, "tiers", ()) for extra in (0, 1)]
    total = rng.choice([rng.randint(1, 5_000), rng.randint(1, 900_000), *edges])
    read = part(total)
    written = part(total - read, provider != "google")
    uncached, output = total - read - written, rng.randint(0, 60_000)
    written_1h = part(written, prices.cache_write_1h_mtok)
    any_medium = provider == "google"
    output_audio = part(output, any_medium or prices.output_audio_mtok)
    return Metered(
        Usage(uncached, read, written, part(written - written_1h), written_1h, output, part(output)),
        input_audio=part(uncached, any_medium or prices.input_audio_mtok),
        cache_read_audio=part(read, any_medium or prices.cache_audio_read_mtok),
        output_audio=output_audio,
        output_image=part(output - output_audio, any_medium or prices.output_image_mtok),
    )


def nested_usage(bill: Bill) -> genai_prices.Usage:
    """The library's counts include their parts."""
    (item,) = bill.items
    usage = item.usage
    return genai_prices.Usage(
        input_tokens=usage.input + usage.cache_read + usage.cache_write,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        cache_write_1h_tokens=usage.cache_write_1h,
        output_tokens=usage.output,
        input_audio_tokens=item.input_audio + item.cache_read_audio,
        cache_audio_read_tokens=item.cache_read_audio,
        output_audio_tokens=item.output_audio,
        output_image_tokens=item.output_image,
        web_searches=bill.web_searches,
    )


def has_tier(model: types.ModelInfo, context: dict[str, str], moment: datetime) -> bool:
    """Without a variant the library falls back to standard rates, where we must give no figure."""
    variants = model.price_variants or ()
    return not context or any(each.when == context and start_of(each) <= moment.date() for each in variants)


def main() -> int:
    if version("genai-prices") != bundled().version:
        sys.exit(f"The list was exported from genai-prices {bundled().version}: install that version.")
    rng, price_list, tally = random.Random(0), PriceList.load(), Counter()
    for provider, model in own_models():
        names = sorted({model.id, *spellings(model.match)})
        spelled = [name + release for name in names for release in RELEASES]
        spelled = [name for name in spelled if provider.find_model(name) is model]
        offered = [variant.when for variant in model.price_variants or ()]
        tiers = [*TIERS, FAST_SPEED if provider.id == "anthropic" else FAST_TIER]
        tiers += 2 * [each for each in tiers if each[1] in offered]
        for _ in range(CALLS_PER_MODEL):
            name, moment, (words, context) = rng.choice(spelled), random_moment(rng, model), rng.choice(tiers)
            prices = model.get_prices(moment, context)
            most_searches = 1 if model.id.startswith(ONE_SEARCH_FEE) else 3
            searches = rng.randint(0, most_searches) if prices.web_searches_kcount else 0
            bill = Bill([random_item(rng, provider.id, prices)], web_searches=searches, **words)
            ours = price_list.cost(bill, name, moment.timestamp())
            if has_tier(model, context, moment):
                theirs = genai_prices.calc_price(
                    nested_usage(bill),
                    name,
                    provider_id=provider.id,
                    genai_request_timestamp=moment,
                    price_context=context,
                ).total_price
                verdict = "equal" if ours is not None and math.isclose(ours, theirs) else "different"
            else:
                theirs = None
                verdict = "rightly unpriced" if ours is None else "different"
            tally[verdict] += 1
            if verdict == "different":
                print(f"{name} at {moment}: {ours} should be {theirs} for {bill}")
    print(f"{len(bundled().models)} models:", ", ".join(f"{n:,} {what}" for what, n in tally.most_common()))
    return 1 if tally["different"] else 0


if __name__ == "__main__":
    sys.exit(main())

"""Write the bundled price list from the installed genai-prices. See docs/cost.md.

The library's rules (dates, variants, long-context tiers, name patterns) are resolved here, by asking the
library, so that what ships is plain tables.
"""

import json
import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from importlib.metadata import version
from typing import Any

import msgspec
from genai_prices import types
from genai_prices.data import providers

from ssescope.measure.cost import STANDARD, Rates
from ssescope.measure.prices import EXPORT_PATH

# Open-weights models cost what their host asks, and other makers' models are not these providers' to price.
OWN_MODELS = {
    "anthropic": re.compile(r"claude"),
    "openai": re.compile(r"(?!gpt-oss|(ada|babbage|curie|davinci)$)"),
    "google": re.compile(r"gemini"),
}
RATE_NAMES = {
    "input_mtok": "input",
    "output_mtok": "output",
    "cache_read_mtok": "cache_read",
    "cache_write_mtok": "cache_write",
    "cache_write_1h_mtok": "cache_write_1h",
    "input_audio_mtok": "input_audio",
    "cache_audio_read_mtok": "cache_read_audio",
    "output_audio_mtok": "output_audio",
    "output_image_mtok": "output_image",
    "web_searches_kcount": "web_search",
}
# The library leaves it to its caller that these are billed by the grounded prompt, not by the query.
ONE_SEARCH_FEE = "gemini-2."
SAMPLE_RELEASES = ("-20250101", "-2024-01-01", "-001")


def own_models() -> Iterator[tuple[types.Provider, types.ModelInfo]]:
    """The models that are billed by the token, both ways."""
    for provider in providers:
        for model in provider.models if provider.id in OWN_MODELS else ():
            prices = model.get_prices(datetime.now(UTC))
            if OWN_MODELS[provider.id].match(model.id) and None not in (
                prices.input_mtok,
                prices.output_mtok,
            ):
                yield provider, model


def spellings(rule: Any) -> Iterator[str]:
    """The literal names in a matching rule."""
    ((kind, value),) = vars(rule).items()
    if isinstance(value, list):
        for part in value:
            yield from spellings(part)
    elif kind != "regex":
        yield value.lower().rstrip("-@")


def start_of(dated: types.ConditionalPrice | types.PriceVariant) -> date:
    return dated.constraint.start_date if dated.constraint else date.min


def rates_of(provider: types.Provider, model: types.ModelInfo) -> Iterator[Rates]:
    changes = {date.min, *map(start_of, model.prices if isinstance(model.prices, list) else ())}
    yield from rates_on_tier(provider, model, STANDARD, {}, changes)

    variants = [variant for variant in model.price_variants or () if "default" not in variant.when.values()]
    for ((key, tier),) in sorted({tuple(variant.when.items()) for variant in variants}):
        starts = {start_of(variant) for variant in variants if variant.when == {key: tier}}
        days = {day for day in changes | starts if day >= min(starts)}
        yield from rates_on_tier(provider, model, tier, {key: tier}, days)


def rates_on_tier(
    provider: types.Provider, model: types.ModelInfo, tier: str, context: dict[str, str], days: set[date]
) -> Iterator[Rates]:
    for day in sorted(days):
        listed = vars(model.get_prices(datetime.combine(day, time(), UTC), context))
        prices = {name: listed[key] for key, name in RATE_NAMES.items() if listed.get(key) is not None}
        thresholds = {step.start + 1 for price in prices.values() for step in getattr(price, "tiers", ())}
        for min_input in sorted({0, *thresholds}):
            rates = {name: price_at(price, min_input) for name, price in prices.items()}
            if provider.id == "google":
                rates = media_at_text_rates(rates) | rates
            once = model.id.startswith(ONE_SEARCH_FEE)
            yield Rates(**rates, one_search_fee=once, tier=tier, since=day, min_input=min_input)


def price_at(price: Any, input_tokens: int) -> float:
    return float(types.calc_unit_price(price, 1, input_tokens, 1))


def media_at_text_rates(rates: dict[str, float]) -> dict[str, float]:
    """Google lists a rate for a medium only where it differs. A gap in OpenAI's list is just a gap."""
    input_audio = rates.get("input_audio", rates["input"])
    return {
        "input_audio": input_audio,
        "cache_read_audio": rates.get("cache_read", input_audio),
        "output_audio": rates["output"],
        "output_image": rates["output"],
    }


def main() -> None:
    names, stems, models = {}, {}, {}
    for provider, model in own_models():
        models[model.id] = list(rates_of(provider, model))
        for name in sorted({model.id, *spellings(model.match)}):
            if provider.find_model(name) is model:
                names[name] = model.id
            if any(provider.find_model(name + release) is model for release in SAMPLE_RELEASES):
                stems[name] = model.id

    about = {
        "date": datetime.now(UTC).date().isoformat(),
        "source": "https://github.com/pydantic/genai-prices",
        "version": version("genai-prices"),
        "license": "MIT, copyright Pydantic Services Inc.; see NOTICE",
    }
    parts = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in about.items()]
    for key, table in {"names": names, "stems": stems, "models": models}.items():
        # A line an entry, so that the diff of a refresh can be read.
        lines = (f" {json.dumps(name)}: {msgspec.json.encode(row).decode()}" for name, row in table.items())
        parts.append(f'"{key}": {{\n' + ",\n".join(lines) + "\n}")
    EXPORT_PATH.write_text("{\n" + ",\n".join(parts) + "\n}\n", "utf-8")
    print(f"Wrote {len(models)} models under {len(names)} names to {EXPORT_PATH.name}")


if __name__ == "__main__":
    main()

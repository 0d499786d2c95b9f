"""Costs against figures worked by hand from the providers' price pages."""

import json
import pickle
import re
from datetime import datetime

import pytest

from ssescope.billing import Bill, Metered
from ssescope.errors import SsescopeError
from ssescope.measure.prices import PriceList
from ssescope.results import Usage
from tests.support.commands import ROOT

MILLION = 1_000_000
PRICES = PriceList.load()


def cost(model, *items, on="2026-11-01T12:00Z", prices=PRICES, **charges):
    metered = [Metered(item) if isinstance(item, Usage) else item for item in items]
    dollars = prices.cost(Bill(metered, **charges), model, datetime.fromisoformat(on).timestamp())
    return dollars if dollars is None else round(dollars, 10)


def load(tmp_path, models):
    path = tmp_path / "prices.json"
    path.write_text(json.dumps(models))
    return PriceList.load(path)


def test_each_kind_of_token_pays_its_own_rate():
    usage = Usage(1000, 20_000, 5000, cache_write_5m=2000, cache_write_1h=3000, output=400, reasoning=100)
    assert cost("claude-sonnet-4-5", usage) == pytest.approx(0.003 + 0.006 + 0.0075 + 0.018 + 0.006)


@pytest.mark.parametrize(
    ("total", "five_minutes", "one_hour", "dollars"),
    [
        (5000, None, None, 0.00625),
        (5000, 1000, 1000, 0.005 + 0.002),
        (1000, 0, 4000, 0.002),
        (None, 1000, 1000, 0.00125 + 0.002),
    ],
)
def test_the_total_of_cache_writes_outranks_its_split(total, five_minutes, one_hour, dollars):
    usage = Usage(0, 0, total, five_minutes, one_hour, 0)
    assert cost("claude-haiku-4-5", usage) == pytest.approx(dollars)


def test_long_context_is_a_cliff_that_counts_cached_tokens():
    assert cost("claude-sonnet-4-5", Usage(100_000, 100_000, output=1000)) == 0.345
    assert cost("claude-sonnet-4-5", Usage(100_001, 100_000, output=1000)) == 0.682506


def test_a_price_changes_at_midnight_utc():
    usage = Usage(MILLION, output=0)
    assert cost("claude-opus-4-6", usage, on="2026-03-12T23:59:59Z") == 10
    assert cost("claude-opus-4-6", usage, on="2026-03-13T00:00:00Z") == 5


def test_a_call_with_no_time_is_priced_at_the_date_of_the_list():
    usage = Usage(1000, output=1000)
    undated = PRICES.cost(Bill([Metered(usage)]), "gemini-2.5-pro", None)
    assert undated == pytest.approx(cost("gemini-2.5-pro", usage, on=f"{PRICES.date}T00:00Z"))


@pytest.mark.parametrize(
    ("model", "charges", "dollars"),
    [
        ("gpt-5", {"service_tier": "default"}, 1.25),
        ("gpt-5", {"service_tier": "auto"}, 1.25),
        ("gpt-5", {"service_tier": "flex"}, 0.625),
        ("gpt-5", {"service_tier": "priority"}, 2.5),
        ("gpt-5", {"service_tier": "scale"}, None),
        ("gpt-5", {"service_tier": "flex", "on": "2025-12-01T00:00Z"}, None),
        ("gemini-2.5-flash", {"service_tier": "ON_DEMAND"}, 0.3),
        ("gemini-2.5-flash", {"service_tier": "PROVISIONED_THROUGHPUT"}, None),
        ("claude-haiku-4-5", {"service_tier": "batch"}, 0.5),
        ("claude-haiku-4-5", {"service_tier": "priority"}, None),
        ("claude-haiku-4-5", {"speed": "fast"}, None),
        ("claude-opus-4-8", {"speed": "standard", "region": "global"}, 5),
        ("claude-opus-4-8", {"speed": "fast", "service_tier": "standard"}, 10),
        ("claude-opus-4-8", {"speed": "fast", "service_tier": "batch"}, None),
        ("claude-opus-4-8", {"region": "not_available"}, 5),
        ("claude-opus-4-8", {"region": "us", "web_searches": 3}, 5.5 + 0.03),
        ("claude-opus-4-8", {"region": "moon"}, None),
        ("gemini-2.5-flash", {"web_searches": 3}, 0.3 + 0.035),
        ("gemini-3-flash-preview", {"web_searches": 3}, 0.5 + 0.042),
        ("gpt-4", {"web_searches": 1}, None),
    ],
)
def test_tiers_regions_and_fees(model, charges, dollars):
    assert cost(model, Usage(MILLION), **charges) == pytest.approx(dollars)


def test_each_item_is_priced_at_its_own_model_and_context_length():
    own = Usage(150_000, output=0)
    assert cost("claude-sonnet-4-5", own, own, Metered(Usage(1000, output=100), "claude-opus-4-8")) == 0.9075
    assert cost("claude-sonnet-4-5", own, Metered(own, "unheard-of")) is None


def test_media_are_taken_out_of_their_counts():
    heard = Metered(Usage(1000, 2000, output=0), input_audio=400, cache_read_audio=1000)
    assert cost("gemini-2.5-flash", heard) == pytest.approx((600 * 0.3 + 400 + 30 + 100) / MILLION)
    drawn = Metered(Usage(0, output=1220), output_image=1120)
    assert cost("gemini-3-pro-image-preview", drawn) == pytest.approx(0.0012 + 0.1344)
    spoken = Metered(Usage(0, output=1000), output_audio=900)
    assert cost("gpt-audio", spoken) == pytest.approx(0.001 + 0.0576)
    assert cost("gpt-4o", spoken) is None


@pytest.mark.parametrize(
    "items",
    [[], [Usage()], [Usage(-1, output=5)], [Usage(10**400)], [Metered(Usage(5), input_audio=6)]],
    ids=["no items", "no counts", "negative", "absurd", "part above its whole"],
)
def test_counts_that_say_nothing_have_no_cost(items):
    assert cost("gemini-2.5-flash", *items) is None


def test_zero_tokens_cost_zero():
    assert cost("gpt-5", Usage(0, output=0)) == 0


@pytest.mark.parametrize("at", [float("nan"), float("inf"), 1.8e15])
def test_an_impossible_time_has_no_price(at):
    assert PRICES.cost(Bill([Metered(Usage(1))]), "gpt-5", at) is None


@pytest.mark.parametrize(
    ("model", "dollars"),
    [
        ("claude-haiku-4-5-20251001", 1),
        ("claude-haiku-4-5@20251001", 1),
        ("openrouter/anthropic/Claude-Haiku-4.5", 1),
        ("models/gemini-2.0-flash-001", 0.1),
        ("publishers/google/models/gemini-2.0-flash-thinking-exp-01-21", 0.1),
        ("gpt-4o-2024-08-06", 2.5),
        ("gpt-4o-2024-05-13", 5),
        ("openai/gpt-4o-20240513", 5),
        ("ft:gpt-4o-mini-2024-07-18:acme::7p4lURel", 0.3),
        (None, None),
        ("gpt-4o-2031-01-01", None),
        ("gpt-oss-20b", None),
        ("google/gemma-3-27b-it", None),
        ("claude-3-7-sonnet-distill-qwen-7b", None),
        ("qwen3-14b-gemini-1.5-pro-distill", None),
        ("someone/gpt-4", None),
        ("claude-opus-4-19", None),
        ("gemini-3.8-flash-nano", None),
        ("gpt-5" + "-123" * 1000, None),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_name_finds_its_own_model_or_none(model, dollars):
    assert cost(model, Usage(MILLION)) == dollars


def test_a_price_file_adds_and_overrides_models(tmp_path):
    prices = load(
        tmp_path, {"Acme/Big": {"input": 2, "output": 4}, "claude-haiku-4-5": {"input": 7, "output": 0}}
    )
    assert cost("acme/big", Usage(MILLION, MILLION, output=MILLION), prices=prices) == 8
    for alias in ("claude-haiku-4-5-20251001", "anthropic/claude-haiku-4.5"):
        assert cost(alias, Usage(MILLION), prices=prices) == 7
    assert cost("gpt-5", Usage(MILLION), prices=prices) == 1.25


def test_the_documented_price_file(tmp_path):
    page = (ROOT / "docs/cost.md").read_text("utf-8")
    path = tmp_path / "prices.json"
    path.write_text(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1], "utf-8-sig")
    prices = PriceList.load(path)
    assert cost("llama-3.3-70b", Usage(MILLION, output=MILLION), prices=prices) == 1.4
    assert cost("acme-large", Usage(100_000), prices=prices) == 0.2
    assert cost("acme-large", Usage(MILLION), prices=prices) == 4
    assert cost("acme-large", Usage(MILLION), prices=prices, service_tier="flex") == 1
    assert cost("acme-large", Usage(MILLION), prices=prices, on="2027-03-01T00:00Z") == 1.5


def test_a_price_list_travels_light(tmp_path):
    pickled = pickle.dumps(load(tmp_path, {"mine": {"input": 2, "output": 4}}))
    assert len(pickled) < 1000
    assert cost("mine", Usage(MILLION), prices=pickle.loads(pickled)) == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"mine: 3", "not a UTF-8 JSON object"),
        (b"[]", "not a UTF-8 JSON object"),
        ("{}".encode("utf-16"), "not a UTF-8 JSON object"),
        (b'{"mine": {"input": 1}}', "'mine'.*missing required field `output`"),
        (b'{"mine": {"input": 1, "output": 1, "cached": 1}}', "unknown field `cached`"),
        (b'{"mine": {"input": -1, "output": 1}}', ">= 0"),
    ],
)
def test_a_bad_price_file_is_named_with_the_cause(tmp_path, content, cause):
    path = tmp_path / "mine.json"
    if content:
        path.write_bytes(content)
    with pytest.raises(SsescopeError, match=f"mine.json.*{cause}"):
        PriceList.load(path)

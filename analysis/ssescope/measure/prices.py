"""Find a model's rates by its name, in the user's price file or in the bundled list."""

import re
from collections.abc import Iterator
from datetime import date
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Self

import msgspec

from ssescope.billing import Bill
from ssescope.errors import SsescopeError
from ssescope.measure.cost import Rates, cost_of, in_precedence

EXPORT_PATH = Path(__file__).with_name("prices.json")

_MAX_NAME_LENGTH = 256
_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()

# Only these are cut from a name. Any other word may mark another model, such as a distilled copy.
_GATEWAY_PREFIX = re.compile(
    r"^(?:(?:anthropic|openai|google|gemini|azure|openrouter|vertex_ai|publishers|models)/)+"
)
_FINE_TUNE_OWNER = re.compile(r"^(ft:[^:]+):.*")
_RELEASE_SUFFIX = re.compile(
    r"[-@](?:(?:\d{4}-)?\d\d-\d\d|\d\d-\d{4}|\d{3,8}|latest|preview|exp|thinking|customtools)$"
)
_COMPACT_DATE = re.compile(r"-(20\d\d)(\d\d)(\d\d)$")


class Export(msgspec.Struct):
    """The bundled list, as `scripts/export_prices.py` writes it."""

    date: date
    source: str
    version: str
    names: dict[str, str]  # each name that a model goes by, and its key in `models`
    stems: dict[str, str]  # the same, for names that keep their price under any release suffix
    models: dict[str, msgspec.Raw]  # lists of Rates, decoded when first needed


@cache
def bundled() -> Export:
    return msgspec.json.decode(EXPORT_PATH.read_bytes(), type=Export)


class PriceList:
    def __init__(self, overrides: dict[str, list[Rates]]) -> None:
        self._overrides = overrides
        self._rates = lru_cache(maxsize=1024)(self._find_rates)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._overrides,)

    @classmethod
    def load(cls, overrides: Path | None = None) -> Self:
        return cls(_read_overrides(overrides) if overrides else {})

    @property
    def date(self) -> date:
        return bundled().date

    def cost(self, bill: Bill, model: str | None, at: float | None) -> float | None:
        """Dollars at the prices of Unix time `at`, or None if any part of the bill has no known price."""
        try:
            day = self.date if at is None else date.fromordinal(_EPOCH_ORDINAL + int(at // 86_400))
        except (ValueError, OverflowError):
            return None
        return cost_of(bill, [self._rates(item.model or model) for item in bill.items], day)

    def _find_rates(self, model: str | None) -> list[Rates]:
        if not model or len(model) > _MAX_NAME_LENGTH:
            return []
        export = bundled()
        name = _FINE_TUNE_OWNER.sub(r"\1", _GATEWAY_PREFIX.sub("", model.lower()))
        stems = list(_stems(name))
        listed = (
            export.names.get(name)
            or export.names.get(_COMPACT_DATE.sub(r"-\1-\2-\3", name))
            or next((export.stems[stem] for stem in stems if stem in export.stems), None)
        )
        for spelling in (model.lower(), name, *stems, listed):
            if spelling in self._overrides:
                return in_precedence(self._overrides[spelling])
        return in_precedence(msgspec.json.decode(export.models[listed], type=list[Rates])) if listed else []


def _stems(name: str) -> Iterator[str]:
    """The name with one release suffix after another cut off."""
    while suffix := _RELEASE_SUFFIX.search(name):
        name = name[: suffix.start()]
        yield name


def _read_overrides(path: Path) -> dict[str, list[Rates]]:
    try:
        entries = msgspec.json.decode(path.read_text("utf-8-sig"), type=dict[str, msgspec.Raw])
    except OSError as error:
        raise SsescopeError(f"Cannot read the price file {path}: {error.strerror}") from error
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise SsescopeError(f"{path} is not a UTF-8 JSON object of models and rates: {error}") from error
    overrides = {}
    for name, entry in entries.items():
        try:
            rates = msgspec.json.decode(entry, type=Rates | list[Rates])
        except msgspec.DecodeError as error:
            raise SsescopeError(f"{path}: the rates of {name!r} are not valid: {error}") from error
        overrides[name.lower()] = rates if isinstance(rates, list) else [rates]
    return overrides

"""JSON as it really arrives: with fields of the wrong type, values run together, absurd nesting."""

import json
import re
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin

import msgspec
import numpy as np

from ssescope import limits

# What msgspec raises for input that is not the JSON it was told to expect.
DECODE_ERRORS = (msgspec.DecodeError, UnicodeError, RecursionError)

_STRING = re.compile(rb'"[^"]*"')
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_BETWEEN_VALUES = re.compile(r"\s*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_fields = cache(msgspec.structs.fields)


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


_standard_decoder = json.JSONDecoder(parse_constant=_refuse_constant)


def is_too_nested(data: bytes) -> bool:
    """Whether decoding would go past the limit on nesting or on the number of objects and arrays."""
    if len(data) <= limits.JSON_DEPTH or data.count(b"[") + data.count(b"{") <= limits.JSON_DEPTH:
        return False
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    outside_strings = _STRING.sub(b"", unescaped).partition(b'"')[0]
    brackets = np.frombuffer(outside_strings.translate(None, _ALL_BUT_BRACKETS), np.uint8)
    if len(brackets) > 2 * limits.JSON_CONTAINERS:
        return True
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), 1, -1)
    return bool(steps.cumsum().max(initial=0) > limits.JSON_DEPTH)


def json_values(data: bytes) -> list[Any]:
    """The JSON values that make up `data`: one as a rule, and none if any of it is not JSON.

    Invalid UTF-8 and unpaired surrogates become U+FFFD.
    """
    try:
        return [msgspec.json.decode(data)]
    except DECODE_ERRORS:
        text = data.decode(errors="replace").strip()
    values: list[Any] = []
    position = 0
    try:
        while position < len(text):
            value, position = _standard_decoder.raw_decode(text, position)
            values.append(value)
            position = _BETWEEN_VALUES.match(text, position).end()  # type: ignore[union-attr]
        return list(json.loads(_SURROGATE.sub("\ufffd", json.dumps(values, ensure_ascii=False))))
    except (ValueError, RecursionError):
        return []


def salvage(value: Any, expected: Any) -> Any:
    """`value` as the type `expected`, less the fields and items that do not fit; None if nothing does."""
    try:
        return msgspec.convert(value, expected, strict=False)
    except (msgspec.ValidationError, OverflowError):
        options = get_args(expected) if get_origin(expected) in (Union, UnionType) else (expected,)
    for option in options:
        if isinstance(value, list) and get_origin(option) is list:
            items = (salvage(item, get_args(option)[0]) for item in value)
            return [item for item in items if item is not None]
        if isinstance(value, dict) and isinstance(option, type) and issubclass(option, msgspec.Struct):
            return _salvage_struct(value, option)
    return None


def _salvage_struct(value: dict[str, Any], struct: type[msgspec.Struct]) -> msgspec.Struct | None:
    kept = {}
    for field in _fields(struct):
        found = value.get(field.encode_name)
        if found is not None and (fitting := salvage(found, field.type)) is not None:
            kept[field.name] = fitting
        elif field.required:
            return None
    return struct(**kept)

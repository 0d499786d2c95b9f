"""The outline of a request equals a full parse, less arrays and long strings, however it is cut."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

texts = st.text('ab"\\[]{}:,%\n京', max_size=12)
long_texts = st.builds(lambda text, tail: (text + "x") * 600 + tail, texts, texts)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | texts | long_texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


def outlined(value):
    if isinstance(value, dict):
        return {name: outlined(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return None
    return "" if isinstance(value, str) and len(value) >= 600 else value


def outline_of(addon, data, size):
    outline = addon.Outline()
    for start in range(0, len(data), size):
        outline.feed(data[start : start + size])
    return outline.parse()


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.dictionaries(texts, values, max_size=5), st.sampled_from([1, 2, 3, 7, 700, 1 << 20]), st.booleans())
def test_any_object_cut_anywhere(addon, body, size, is_ascii):
    data = json.dumps(body, ensure_ascii=is_ascii, indent=None if is_ascii else 1).encode()
    assert outline_of(addon, data, size) == outlined(body)


@pytest.mark.parametrize(
    "data",
    [b"", b"[1]", b'"a"', b'{"a":[', b'{"a":"b', b"{]]]", b"a=b", b"{\xff}", b'{"a":' * 100_000],
    ids=len,
)
def test_anything_else_has_no_outline(addon, data):
    assert outline_of(addon, data, 4096) is None

import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ssescope.sse import Parser, parse

FRAGMENTS = [
    *(b"\n", b"\n", b"\r", b"\r\n", b"\n\n", b":", b" ", b"\t", b"\0", b"\xef\xbb\xbf", b"\xff", b"x", b"{}"),
    *(
        b"data",
        b"data: ",
        b"data:",
        b"event: ",
        b"event:",
        b"id: ",
        b"retry: 5",
        b"Data: ",
        "é\u2028".encode(),
    ),
]
bodies = st.lists(st.sampled_from(FRAGMENTS), max_size=40).map(b"".join)


def by_the_standard(body):
    """The WHATWG algorithm, a line at a time."""
    events, name, data, last_id = [], "", "", ""
    for line in re.split("\r\n|\n|\r", body.decode("utf-8-sig", errors="replace"))[:-1]:
        field, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if not line:
            events += [(name or None, data[:-1], last_id)] if data else []
            name, data = "", ""
        elif field == "event":
            name = value
        elif field == "data":
            data += value + "\n"
        elif field == "id" and "\0" not in value:
            last_id = value
    return events


def fed(body, cuts, **options):
    parser = Parser(**options)
    edges = [0, *sorted(cuts), len(body)]
    return [parser.feed(body[start:stop]) for start, stop in itertools.pairwise(edges)]


def contents(batches):
    return [
        [item for batch in batches for item in items(batch)]
        for items in (list, lambda batch: batch.strays, lambda batch: batch.comment_offsets)
    ]


@settings(max_examples=1000, derandomize=True, deadline=None)
@given(bodies)
def test_agrees_with_the_standard(body):
    assert [(event.name, event.data, event.id) for event in parse(body)] == by_the_standard(body)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(bodies)
def test_nothing_depends_on_where_the_bytes_are_cut(body):
    whole = contents(fed(body, []))
    assert contents(fed(body, range(len(body)))) == whole
    for cut in range(len(body)):
        assert contents(fed(body, [cut])) == whole


@settings(max_examples=300, derandomize=True, deadline=None)
@given(bodies)
def test_an_event_ends_at_the_byte_that_dispatches_it(body):
    for position, batch in enumerate(fed(body, range(1, len(body))), 1):
        assert [event.end for event in batch] in ([], [position])


@pytest.mark.parametrize("line_end", [b"\n", b"\r", b"\r\n"])
def test_offsets_count_the_bytes_as_they_came(line_end):
    body = b"\xef\xbb\xbfdata: \xc3\xa9\n\n\n\nevent: b\ndata: 2\n\n".replace(b"\n", line_end)
    assert [event.offset for event in parse(body)] == [3, body.index(b"event")]


def test_reports_what_the_standard_ignores():
    events = Parser().feed(b': hi\n\n{"error": 1}\n\nretry: 20\nretry: -1\nretry: 1_0\ndata\n\n')
    assert events.comment_offsets == [0]
    assert [(stray.offset, stray.text) for stray in events.strays] == [(6, b'{"error": 1}')]
    assert events.retry_ms == 20
    assert [event.data for event in events] == [""]


def test_holds_back_an_unfinished_event():
    parser = Parser()
    assert not parser.feed(b"data: 1\n")
    assert [(event.data, event.end) for event in parser.unfinished()] == [("1", 8)]
    assert [event.data for event in parser.feed(b"data: 2\n\n")] == ["1\n2"]


@pytest.mark.parametrize("step", [1, 7, 1000])
def test_an_oversized_event_is_skipped_alone(step):
    body = b"data: 1\n\ndata: " + b"x" * 100 + b"\ndata: y\n\ndata: 3\n\n"
    batches = fed(body, range(0, len(body), step), max_event_bytes=50)
    assert [(event.data, event.offset) for batch in batches for event in batch] == [("1", 0), ("3", 125)]
    assert [offset for batch in batches for offset in batch.oversized] == [9]

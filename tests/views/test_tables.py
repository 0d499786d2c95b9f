import numpy as np
import pandas as pd
import pytest
from msgspec.structs import fields

import ssescope
from ssescope.results import Buffering, StreamResult, Timing, Usage
from ssescope.views import columns, tables
from tests.support import wire
from tests.support.commands import ROOT, SAMPLE, analyze_json

DAY = ROOT / "samples" / "agent-day.jsonl.gz"
KEYS = ["file", "id"]


@pytest.fixture(scope="module")
def day():
    return ssescope.load(DAY)


def test_streams_holds_what_the_json_holds(day):
    for row, stream in zip(day.streams.to_dict("records"), analyze_json(DAY)["streams"], strict=True):
        usage = {f"{name}_tokens": count for name, count in (stream.pop("usage") or {}).items()}
        expected = stream | usage | (stream["timing"] or {}) | (stream["buffering"] or {})
        expected |= {name: pd.Timestamp(stream[name]) for name in ("started_at", "ended_at")}
        assert {name: None if pd.isna(value) else value for name, value in row.items()} == {
            name: expected.get(name) for name in row
        }


def test_every_field_of_a_result_has_a_column():
    nested = {"usage": Usage, "timing": Timing, "buffering": Buffering}
    expected = {field.name for field in fields(StreamResult)} - {*nested, "findings"}
    expected |= {f"{name}.{field.name}" for name, struct in nested.items() for field in fields(struct)}
    assert {column.path or column.name for column in columns.STREAMS.columns} == expected


def test_the_tables_join_and_agree(day):
    streams = day.streams.set_index(KEYS)
    events = day.events.merge(
        day.chunks, on=[*KEYS, "chunk"], validate="many_to_one", suffixes=("", "_chunk")
    )
    assert len(events) == len(day.events) == streams.events.sum() == day.chunks.events.sum()
    assert events.time_s.equals(events.time_s_chunk)
    content = day.events.dropna(subset="kind").groupby(KEYS, observed=True)
    figures = content.agg(first=("time_s", "min"), longest=("gap_s", "max")).join(streams)
    assert len(figures) == streams.ttft_s.count() > 50
    np.testing.assert_allclose(figures["first"].astype(float), figures.ttft_s.astype(float), atol=2e-6)
    np.testing.assert_allclose(figures.longest.astype(float), figures.gap_max_s.astype(float), atol=2e-6)
    located = day.findings.dropna(subset="event")
    assert len(located.merge(day.events, on=[*KEYS, "event"])) == len(located) > 0


def test_events_and_chunks_of_a_stream_cut_anywhere(write):
    first, second = wire.chunk(content="Hé").encode(), wire.chunk(content="llo").encode()
    pieces = [first[:10], first[10:], second + wire.chunk("stop").encode(), wire.DONE]
    capture = ssescope.load(write(wire.recorded(pieces, wire.CHAT, times=[0.5, 0.6, 1.0, 1.25])))
    events, chunks = capture.events, capture.chunks
    assert events.time_s.tolist() == [0.6, 1.0, 1.0, 1.25]
    assert events.gap_s.tolist() == [pd.NA, 0.4, pd.NA, pd.NA]
    assert events.chunk.tolist() == [2, 3, 3, 4]
    assert events.characters.tolist() == [2, 3, 0, 0]
    assert (events.offset[1], events.size_bytes[1]) == (len(first), len(second))
    assert events.name.isna().all()
    assert events.arrived_at[3] == pd.Timestamp(wire.START + 1.25, unit="s", tz="UTC")
    assert chunks.events.tolist() == [0, 1, 2, 1]
    assert chunks.gap_s.tolist() == [pd.NA, 0.1, 0.4, 0.25]
    assert capture["a1"].events.text.tolist() == ["Hé", "llo", pd.NA, pd.NA]
    assert capture["a1"].events.data[3] == "[DONE]"


def test_compressed_chunks_have_both_sizes():
    stream = ssescope.load(SAMPLE)["77b0"]
    assert stream.chunks.size_bytes.sum() < stream.chunks.decoded_bytes.sum() == len(stream.body)


@pytest.mark.parametrize("name", columns.TABLES)
def test_the_types_are_the_documented_ones_whatever_the_capture(name, day, write, untimed):
    documented = {
        column.name: "datetime64[us, UTC]" if column.type == "datetime" else column.type
        for column in columns.TABLES[name].columns
    }
    no_response = write(wire.recorded([], status=None, end="error"), name="refused.jsonl")
    for capture in (day, ssescope.load(write()), ssescope.load(untimed), ssescope.load(no_response)):
        frame = getattr(capture, name)
        assert {column: str(dtype) for column, dtype in frame.dtypes.items()} == documented
        assert len(frame.merge(capture.streams, on=KEYS)) == len(frame)


def test_unknown_times_are_na(untimed):
    capture = ssescope.load(untimed)
    assert len(capture.events) == 7
    assert capture.events[["arrived_at", "time_s", "gap_s"]].isna().all(axis=None)
    assert capture.streams[["started_at", "ttft_s", "reasoning_tokens"]].isna().all(axis=None)


def test_a_fault_of_the_file_is_a_finding_with_a_line(write):
    path = write(wire.recorded(wire.anthropic()))
    lines = path.read_bytes().count(b"\n")
    path.write_bytes(path.read_bytes() + b'{"type": "chu')
    [finding] = ssescope.load(path).findings.itertuples()
    assert (finding.file, finding.code, finding.line) == (str(path), "damaged-line", lines + 1)
    assert pd.isna(finding.id)


def test_batching_changes_nothing(day, monkeypatch):
    expected = {name: getattr(day, name) for name in columns.TABLES}
    monkeypatch.setattr(tables, "_BATCH_ROWS", 100)
    monkeypatch.setattr(tables, "_BATCH_STREAMS", 4)
    again = ssescope.load(DAY)
    for name, frame in expected.items():
        pd.testing.assert_frame_equal(getattr(again, name), frame)


def test_the_documented_columns_are_current():
    assert (ROOT / "docs" / "python.md").read_text("utf-8").endswith(columns.reference()), "run `make docs`"

import csv
import tracemalloc

import pandas as pd
import pyarrow.parquet
import pytest

import ssescope
from ssescope.errors import SsescopeError
from ssescope.scan import Scan
from ssescope.views import tables
from ssescope.views.columns import TABLES
from ssescope.views.export import export
from tests.support import wire
from tests.support.commands import ROOT, SAMPLE, run

DAY = ROOT / "samples" / "agent-day.jsonl.gz"


@pytest.mark.parametrize("name", TABLES)
def test_both_formats_hold_the_data_frame(name, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_BATCH_STREAMS", 25)
    expected = getattr(ssescope.load(DAY, SAMPLE), name)
    for suffix in ("parquet", "csv"):
        assert export(Scan([str(DAY), str(SAMPLE)]), TABLES[name], tmp_path / f"t.{suffix}") == len(expected)
    assert pyarrow.parquet.ParquetFile(tmp_path / "t.parquet").num_row_groups == 3
    types = {column: str(dtype).replace("category", "string") for column, dtype in expected.dtypes.items()}
    texts = {column: str for column, dtype in types.items() if dtype == "string"}
    for read in (pd.read_parquet(tmp_path / "t.parquet"), pd.read_csv(tmp_path / "t.csv", dtype=texts)):
        pd.testing.assert_frame_equal(read.astype(types), expected.astype(types))


@pytest.mark.parametrize("name", TABLES)
def test_an_empty_table_keeps_its_columns(name, write, tmp_path):
    for suffix in ("parquet", "csv"):
        assert export(Scan([str(write())]), TABLES[name], tmp_path / f"t.{suffix}") == 0
    assert pyarrow.parquet.read_schema(tmp_path / "t.parquet") == tables.schema(TABLES[name])
    assert list(pd.read_csv(tmp_path / "t.csv")) == tables.schema(TABLES[name]).names


@pytest.mark.parametrize("name", TABLES)
def test_a_csv_cell_is_never_a_formula_or_an_escape(name, hostile, tmp_path):
    export(Scan([str(hostile)]), TABLES[name], tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert any(cell.startswith("'=_<img") for cell in cells)
    assert not any(cell.startswith("=") or "\x1b" in cell for cell in cells)


@pytest.mark.parametrize("model", ["+1", "-1+1", "@SUM(1)", "\t=1", "\r=1", "  =1"])
def test_each_start_of_a_formula_is_quoted(model, write, tmp_path):
    export(
        Scan([str(write(wire.recorded([wire.message_start(model)])))]), TABLES["streams"], tmp_path / "t.csv"
    )
    assert pd.read_csv(tmp_path / "t.csv").model[0] == f"'{model}"


def test_parquet_keeps_text_exactly(hostile, hostile_text, tmp_path):
    export(Scan([str(hostile)]), TABLES["streams"], tmp_path / "t.parquet")
    assert pd.read_parquet(tmp_path / "t.parquet").model[0] == hostile_text


def test_memory_does_not_grow_with_the_capture(write, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_BATCH_ROWS", 1000)
    events, peaks = wire.anthropic(*wire.text_block(0, *["word"] * 100)), []
    for count in (1, 60, 300):
        path = write(
            *(wire.recorded(events, stream_id=str(n), start=wire.START + 9 * n) for n in range(count))
        )
        tracemalloc.start()
        export(Scan([str(path)]), TABLES["events"], tmp_path / "t.parquet")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_a_failure_leaves_the_earlier_export(write, tmp_path):
    capture = write(wire.recorded(wire.anthropic()))
    capture.write_bytes(capture.read_bytes() + b'{"type":"header","version":99}\n')
    (tmp_path / "t.csv").write_text("earlier")
    with pytest.raises(SsescopeError, match="version 99"):
        export(Scan([str(capture)]), TABLES["streams"], tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"capture.jsonl", "t.csv"}


def test_the_command(tmp_path):
    done = run("ssescope", "export", SAMPLE, "--table", "events", "-o", "events.parquet", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, b"Wrote 218 rows of events to events.parquet\n")
    assert len(pd.read_parquet(tmp_path / "events.parquet")) == 218


@pytest.mark.parametrize(
    ("output", "cause"),
    [("t.xlsx", ".parquet or .csv"), ("in.csv", "one of the inputs"), ("no/t.csv", "no folder")],
)
def test_a_wrong_output_is_refused(output, cause, write, tmp_path):
    before = write(name="in.csv").read_bytes()
    done = run("ssescope", "export", "in.csv", "-o", output, cwd=tmp_path)
    assert done.returncode == 2
    assert cause in done.stderr.decode()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pandas as pd
import pytest

import ssescope
from ssescope import snapshot
from tests.support import wire
from tests.support.commands import ROOT, SAMPLE

DAY = ROOT / "samples" / "agent-day.jsonl.gz"
TABLES = ("streams", "events", "chunks", "findings")


def write(path, *stream_ids):
    streams = [
        wire.recorded(wire.anthropic(*wire.text_block(0, each)), stream_id=each) for each in stream_ids
    ]
    path.write_bytes(b"".join(wire.lines_of(*streams)))
    return path


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, text=True).stdout


def test_importing_costs_nothing_and_pandas_waits_for_a_table():
    loaded = "print(sorted({'numpy', 'pandas', 'pyarrow', 'matplotlib', 'jinja2'} & sys.modules.keys()))"
    code = f"import sys, ssescope; {loaded}; ssescope.load({str(SAMPLE)!r})['3f9a'].text; {loaded}"
    assert python(code) == "[]\n['numpy']\n"


def test_every_public_name_exists():
    assert all(getattr(ssescope, name) for name in ssescope.__all__)
    assert set(ssescope.__all__) <= set(dir(ssescope))
    assert not hasattr(ssescope, "nothing")
    assert python("import ssescope; print(ssescope.plots.timeline.__module__)") == "ssescope.plots\n"


def test_a_stream_has_its_answer():
    capture = ssescope.load(SAMPLE)
    assert capture["3f9a"].text.startswith("Sunlight holds every colour")
    assert capture["3f9a"].usage.output == 101
    [call] = capture["5d21"].tool_calls
    assert (call.name, call.input["city"]) == ("get_weather", "Tokyo")
    assert capture["5d21"].message.stop_reason == "tool_use"
    assert [finding.code for finding in capture["c41d"].findings] == ["tool-json-invalid"]


def test_a_path_several_or_a_glob(tmp_path):
    a, b = write(tmp_path / "a.jsonl", "1"), write(tmp_path / "b[1].jsonl", "2")
    both = [str(a), str(b)]
    assert ssescope.load(b).paths == [str(b)]
    assert ssescope.load([a, str(b)]).paths == ssescope.load(a, b).paths == both
    assert ssescope.load(tmp_path / "*.jsonl").paths == ssescope.load(tmp_path / "**", a).paths == both
    for wrong, cause in [(tmp_path / "*.gz", "no such file"), (tmp_path, "glob"), ([], "no file")]:
        with pytest.raises(ssescope.SsescopeError, match=cause):
            ssescope.load(wrong)


def test_ids_are_prefixes_and_belong_to_their_file(tmp_path):
    a, b = write(tmp_path / "a.jsonl", "ab", "abc", "abd", "same"), write(tmp_path / "b.jsonl", "same", "z1")
    capture = ssescope.load(a, b)
    assert [capture[prefix].text for prefix in ("ab", "abc", "z")] == ["ab", "abc", "z1"]
    assert capture[b, "s"].file == str(b)
    assert "z" in capture
    assert "y" not in capture
    for key, cause in [("a", "several"), ("y", "no stream"), ("same", "2 files"), ((a, "z"), "no stream")]:
        with pytest.raises(KeyError, match=cause):
            capture[key]
    with pytest.raises(TypeError, match="id"):
        capture[0]


def test_many_look_ups_read_the_file_once(monkeypatch):
    reads, read_streams = [], snapshot.read_streams
    monkeypatch.setattr(snapshot, "read_streams", lambda path: reads.append(path) or read_streams(path))
    capture = ssescope.load(DAY)
    assert sum(stream.result.retry_of is not None for stream in capture) == 2
    assert reads == []
    assert [capture[stream.id].text for stream in capture] == [stream.text for stream in capture]
    assert reads == [str(DAY)]


@pytest.mark.parametrize("share", [0.1, 0.37, 0.5, 0.83, 0.999])
def test_a_capture_that_grows_stays_as_it_was_loaded(share, tmp_path):
    events = wire.anthropic(*wire.text_block(0, *"abcdefgh"))
    streams = [wire.recorded(events, stream_id=f"s{n}", start=wire.START + n / 5) for n in range(6)]
    whole, path = b"".join(wire.lines_of(*streams)), tmp_path / "growing.jsonl"
    path.write_bytes(whole[: int(len(whole) * share)])
    at_once, late = ssescope.load(path), ssescope.load(path)
    expected, texts = [getattr(at_once, name) for name in TABLES], [stream.text for stream in at_once]
    path.write_bytes(whole)
    for name, frame in zip(TABLES, expected, strict=True):
        pd.testing.assert_frame_equal(getattr(late, name), frame)
    assert [stream.text for stream in late] == texts
    assert len(late.events) == late.streams.events.sum()


def test_a_rewritten_file_is_refused(tmp_path):
    capture = ssescope.load(write(tmp_path / "a.jsonl", "1"))
    write(tmp_path / "a.jsonl", "2")
    for read_again in (lambda: capture.events, lambda: capture["1"].text):
        with pytest.raises(ssescope.SsescopeError, match="load it again"):
            read_again()


def test_a_change_of_folder_is_harmless(tmp_path, monkeypatch):
    shutil.copy(SAMPLE, tmp_path / "a.jsonl")
    monkeypatch.chdir(tmp_path)
    capture = ssescope.load("a.jsonl")
    monkeypatch.chdir(tmp_path.parent)
    assert set(capture.events.file) == {"a.jsonl"}
    assert capture["3f9a"].text


def test_the_options_of_analyze(tmp_path):
    assert "stall" not in set(ssescope.load(DAY, stall_after=60).findings.code)
    assert set(ssescope.load(SAMPLE, ignore="error-event").findings.code) == {"tool-json-invalid"}
    (tmp_path / "prices.json").write_text('{"qwen3-coder-30b": {"input": 1, "output": 2}}')
    assert ssescope.load(DAY, prices=tmp_path / "prices.json").totals.unpriced_streams == 0
    noon = ssescope.load(DAY, since="2026-12-16T12:00", until=datetime(2026, 12, 16, 14, tzinfo=UTC))
    assert set(noon.streams.started_at.dt.hour) == {12, 13}
    assert len(noon.events) == noon.streams.events.sum()
    with pytest.raises(ssescope.SsescopeError, match="did you mean stall"):
        ssescope.load(SAMPLE, ignore=["stal"])


def test_workers_change_nothing():
    alone = ssescope.load(DAY, SAMPLE, jobs=1)
    with ThreadPoolExecutor(2) as executor:
        for capture in (ssescope.load(DAY, SAMPLE, jobs=2), ssescope.load(DAY, SAMPLE, executor=executor)):
            pd.testing.assert_frame_equal(capture.streams, alone.streams)
            pd.testing.assert_frame_equal(capture.events, alone.events)


def test_check_takes_a_body_whole_or_in_chunks():
    body = "".join(
        wire.anthropic(*wire.text_block(0, "東京"), *wire.tool_block(1, '{"a":', "1}"), reason="tool_use")
    )
    for given in (body, body.encode(), (bytes([byte]) for byte in body.encode())):
        stream = ssescope.check(given)
        assert (stream.findings, stream.text, stream.tool_calls[0].input) == ([], "東京", {"a": 1})
        assert stream.timing is None
        assert stream.events.time_s.isna().all()


@pytest.mark.parametrize("body", [b'{"choices": [{"message": {}}]}', "".join(wire.anthropic()[:-2])])
def test_check_never_passes_what_is_no_whole_stream(body):
    stream = ssescope.check(body)
    assert [finding.severity for finding in stream.findings] == ["error"]
    assert ssescope.check(body, ignore=stream.findings[0].code).findings == []


@pytest.mark.parametrize("body", [b"", b": ping\n\n", iter(())])
def test_check_never_passes_on_nothing(body):
    with pytest.raises(ssescope.SsescopeError, match="no events"):
        ssescope.check(body)
    assert ssescope.check(body, path=wire.MESSAGES).outcome == "incomplete"


def test_check_holds_a_body_to_the_dialect_of_its_path():
    assert ssescope.check(wire.anthropic(), path=wire.MESSAGES).findings == []
    assert [f.code for f in ssescope.check(wire.anthropic(), path=wire.CHAT).findings] == ["foreign-event"]

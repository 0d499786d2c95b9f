import pytest

from ssescope.capture.sources import read_streams
from tests.support.commands import SAMPLE, analyze_json, run


def test_the_chosen_streams_give_the_same_results(tmp_path):
    output = tmp_path / "bug.jsonl"
    assert run("ssescope", "extract", SAMPLE, "77b0", "c41d", "c41d09", "-o", output).returncode == 0
    chosen = [s for s in analyze_json(SAMPLE, "--messages")["streams"] if s["id"][:4] in ("77b0", "c41d")]
    assert analyze_json(output, "--messages")["streams"] == [s | {"file": str(output)} for s in chosen]
    originals = {stream.id: list(stream.chunks) for stream in read_streams(str(SAMPLE))}
    assert all(list(stream.chunks) == originals[stream.id] for stream in read_streams(str(output)))


def test_raw_sse_becomes_a_capture_with_no_id_given(untimed, tmp_path):
    assert run("ssescope", "extract", untimed, "-o", tmp_path / "bug.jsonl").returncode == 0
    [stream] = analyze_json(tmp_path / "bug.jsonl", "--messages")["streams"]
    assert (stream["text"], stream["timing"], stream["findings"]) == ("Hello there", None, [])


@pytest.mark.parametrize(
    ("ids", "output", "cause"),
    [
        (["3f9a", "zz"], "bug.jsonl", "no stream"),
        ([], "bug.jsonl", "name one of its streams"),
        (["3f9a"], "in.jsonl", "inputs"),
    ],
)
def test_a_refusal_writes_nothing(ids, output, cause, tmp_path):
    (tmp_path / "in.jsonl").write_bytes(SAMPLE.read_bytes())
    done = run("ssescope", "extract", "in.jsonl", *ids, "-o", output, cwd=tmp_path)
    assert done.returncode == 2
    assert cause in done.stderr.decode()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [SAMPLE.read_bytes()]

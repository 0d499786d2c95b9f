import pytest

from ssescope.results import Usage
from tests.support.commands import analyze_json, run
from tests.support.wire import CHAT, START, anthropic, chat, lines_of, message_start, recorded

CUT = anthropic()[:3]
CALL_USD = (10 * 3 + 5 * 15) / 1e6
CUT_USD = (10 * 3 + 1 * 15) / 1e6


def call(stream_id, after, events=None, **how):
    return recorded(
        anthropic() if events is None else events, stream_id=stream_id, start=START + after, **how
    )


@pytest.fixture
def capture(tmp_path):
    path = tmp_path / "capture.jsonl"
    streams = [
        call("cached", 0, anthropic(cache_read_input_tokens=60)),
        call("dropped", 10, CUT, end="upstream_closed", sha256="a"),
        call("retry", 15, sha256="a"),
        call("same-again", 20, sha256="a"),
        call("refused", 30, [], status=529, sha256="b"),
        call("much-later", 4000, sha256="b"),
        call("unpriced", 4010, [message_start("own-model"), *anthropic()[1:]], model="alias"),
        call("uncounted", 4020, chat(), path=CHAT),
        call("running", 4030, CUT, end=None),
    ]
    path.write_bytes(b"".join(lines_of(*streams)))
    return path


def test_totals_say_what_they_leave_out(capture):
    totals = analyze_json(capture)["totals"]
    assert Usage(**totals["usage"]) == Usage(input=70, cache_read=60, output=27)
    assert totals["cache_hit_rate"] == pytest.approx(60 / 130, abs=1e-6)
    assert totals["cost_usd"] == pytest.approx(4 * CALL_USD + 2 * CUT_USD + 60 * 0.3e-6)
    assert (totals["unpriced_streams"], totals["unpriced_models"]) == (1, ["own-model"])
    assert (totals["streams_without_usage"], totals["lower_bound_streams"]) == (1, 2)
    report = " ".join(run("analyze", capture).stdout.decode().split())
    assert "Leaves out 1 call with no known price (own-model) and 1 call that reported no usage." in report
    assert "own-model (asked alias)" in report


def test_waste_is_unfinished_calls_and_their_prompt_retries(capture):
    document = analyze_json(capture)
    assert {s["id"]: s["retry_of"] for s in document["streams"] if s["retry_of"]} == {"retry": "dropped"}
    waste = {
        kind: (spend["streams"], spend["cost_usd"]) for kind, spend in document["totals"]["waste"].items()
    }
    assert waste == {
        "failed": (1, None),
        "incomplete": (1, pytest.approx(CUT_USD)),
        "cancelled": (0, None),
        "retries": (1, pytest.approx(CALL_USD)),
    }


def test_the_same_request_sent_in_parallel_is_no_retry(tmp_path):
    failing = call("failing", 0, CUT, end="error", end_at=5, sha256="a")
    (tmp_path / "c").write_bytes(b"".join(lines_of(failing, call("twin", 0.1, end_at=9, sha256="a"))))
    assert [stream["retry_of"] for stream in analyze_json(tmp_path / "c")["streams"]] == [None, None]


def test_groups_split_the_totals_and_percentiles(capture):
    groups = analyze_json(capture, "--by", "hour")["groups"]
    assert [(group["key"], group["totals"]["streams"]) for group in groups] == [
        ({"hour": "2027-01-02T14:00Z"}, 5),
        ({"hour": "2027-01-02T15:00Z"}, 4),
    ]
    assert groups[0]["totals"]["timing"]["ttft_s"]["p50"] == pytest.approx(0.56)
    assert groups[0]["totals"]["timing"]["duration_s"]["count"] == 3
    assert b"2027-01-02T15:00Z  own-model" in run("analyze", capture, "--by", "hour,model").stdout.replace(
        b"   ", b" "
    )


def test_since_and_until_select_by_the_start(capture):
    period = "--since", "2027-01-02T14:26:50", "--until", "2027-01-02T15:27:00+01:00"
    assert [stream["id"] for stream in analyze_json(capture, *period)["streams"]] == ["dropped", "retry"]


def test_a_price_file_prices_an_unknown_model(capture, tmp_path):
    (tmp_path / "prices.json").write_text('{"own-model": {"input": 1, "output": 2}}')
    streams = analyze_json(capture, "--prices", tmp_path / "prices.json")["streams"]
    assert next(s["cost_usd"] for s in streams if s["id"] == "unpriced") == pytest.approx(20e-6)

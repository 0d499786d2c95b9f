import json
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

import ssescope
from ssescope.capture.chunks import Chunks
from ssescope.capture.writer import write_capture
from ssescope.comparison import compare
from ssescope.measure.pair import compare_pair
from tests.support import relay_simulator as sim
from tests.support.commands import ROOT, run
from tests.support.relay_simulator import PING, TEXT, TOOL, Answer, Call

CLOCK_OFFSET = -4000.25
DIRECT, NGINX = (ROOT / "samples" / f"model-{side}.jsonl" for side in ("direct", "nginx"))


def answer(seed=1, count=100, **fields):
    return Answer(sim.tokens(random.Random(seed), 0.5, count, 40), **{"id": f"msg_{seed:020}"} | fields)


def with_tool_call():
    steps = [*answer(count=10).steps, (0.9, PING, ""), (1.0, TOOL, '{"city": '), (1.1, TOOL, '"Tokyo"}')]
    return Answer(steps)


def delayed(call, seconds):
    return replace(call, chunks=[(time + seconds, data) for time, data in call.chunks])


def paired(origin, client, **how):
    return compare_pair(origin.analyzed(), client.analyzed(start=CLOCK_OFFSET, **how))


def changes(pair):
    return {(change.kind, change.severity) for change in pair.changes}


@pytest.fixture
def compared(tmp_path):
    def write_and_compare(a, b):
        for name, streams in (("a", a), ("b", b)):
            write_capture(tmp_path / name, streams)
        return compare(tmp_path / "a", tmp_path / "b")

    return write_and_compare


def recorded(call, name, **how):
    return replace(call, id=name).recorded(**how)


def ids(comparison):
    return [(pair.a, pair.b) for pair in comparison.pairs]


@pytest.mark.parametrize(
    ("relay", "verdict", "cause", "held"),
    [
        (lambda call: call, "streamed", None, 0),
        (lambda call: sim.timer(call, 0.5), "batched", "timer", 0.47),
        (lambda call: sim.size_buffer(call, 4096), "batched", "size", 0.85),
        (sim.whole, "buffered", "whole-response", 2.45),
        (lambda call: sim.gzipped(call, flush=False), "buffered", "compression", 2.45),
        (lambda _: sim.fake_stream(answer(), 8, 0.02), "buffered", "fake-streaming", 2.5),
    ],
)
@pytest.mark.parametrize("transit", [0, 0.15, 3])
def test_hold_times_leave_out_the_clocks_and_the_transit(relay, verdict, cause, held, transit):
    pair = paired(answer().sent(), delayed(relay(answer().sent()), transit))
    assert (pair.verdict, pair.cause, pair.content_equal) == (verdict, cause, True)
    assert pair.held_p95_s == pytest.approx(held, rel=0.1, abs=0.001)
    assert pair.transit_s == pytest.approx(transit, abs=0.001)


def test_a_timer_that_looks_like_a_bursty_provider_is_exposed_by_the_other_side():
    call = sim.generate(random.Random(5), "bursty").sent()
    client = sim.timer(call, 0.25, free_running=False)
    assert client.analyzed().result.buffering.cause is None
    assert (paired(call, client).verdict, paired(call, client).cause) == ("batched", "timer")


def test_a_late_answer_too_short_to_show_a_pace_is_inconclusive():
    call = answer(count=3).sent()
    assert paired(call, delayed(call, 2)).verdict == "inconclusive"


def test_a_copy_that_runs_ahead_of_its_origin_is_no_evidence():
    assert paired(answer().sent(), delayed(sim.whole(answer().sent()), -2)).verdict == "inconclusive"


def test_a_whole_answer_that_tcp_spreads_out_is_still_buffered():
    call = answer(count=300, dialect="openai").sent()
    pair = paired(call, sim.network(sim.whole(call), random.Random(1), round_trip=0.1))
    assert (pair.verdict, pair.cause) == ("buffered", "whole-response")


def test_a_lag_of_either_recorder_is_no_hold():
    call = answer().sent()
    blocked, lag = sim.blocked(call, 1, 1.2)
    assert paired(call, blocked).verdict == "batched"
    assert paired(call, blocked, lags=[lag]).verdict == "streamed"
    assert compare_pair(blocked.analyzed(lags=[lag]), call.analyzed()).verdict == "streamed"


def test_only_headers_that_the_relay_added_choose_the_fix():
    call = replace(answer().sent(), headers={"server": "nginx"})
    assert "nginx" not in paired(call, sim.whole(call)).fix
    assert "nginx" in paired(answer().sent(), sim.whole(call)).fix


@pytest.mark.parametrize(
    ("old", "new", "expected", "content_equal"),
    [
        (b"Tokyo", b"Kyoto", {("tool-arguments", "error")}, False),
        (b'\\": "', b'\\":"', {("tool-arguments", "info")}, True),
        (b'"write"', b'"read"', {("tool-call", "error")}, False),
        (b"call_1", b"call_2", {("ids", "info")}, True),
        (b'"output_tokens":12', b'"output_tokens":24', {("usage", "warning")}, True),
        (b'event: ping\ndata: {"type":"ping"}\n\n', b"", {("events-dropped", "warning")}, True),
        (b'"stop_reason":"tool_use"', b'"stop_reason":"end_turn"', {("stop-reason", "error")}, True),
        (b'"index":1', b'"index":5', {("block-indices", "warning")}, True),
    ],
)
def test_each_edit_is_reported_as_what_it_is(old, new, expected, content_equal):
    call = with_tool_call().sent()
    pair = paired(call, call.edited(old, new))
    assert {change for change in changes(pair) if change[0] != "finding"} == expected
    assert (pair.content_equal, pair.verdict) == (content_equal, "streamed")


def test_dropped_deltas_are_a_change_and_no_hold():
    whole = answer()
    pair = paired(whole.sent(), replace(whole, steps=whole.steps[:30] + whole.steps[50:]).sent())
    assert changes(pair) == {("content", "error"), ("events-dropped", "error")}
    assert "20 of 100" in pair.changes[1].message
    assert pair.verdict == "streamed"


def test_reordered_merged_and_recut_deltas():
    def sent(*pieces):
        return Answer(
            [(0.5 + index / 50, TEXT, piece) for index, piece in enumerate(pieces)], tokens=3
        ).sent()

    origin = sent("one", " two", " three")
    assert changes(paired(origin, origin)) == set()
    assert changes(paired(origin, sent("one two", " three"))) == {("deltas-merged", "info")}
    assert changes(paired(origin, sent("on", "e tw", "o three"))) == {("deltas-recut", "info")}
    assert ("events-reordered", "error") in changes(paired(origin, sent("one", " three", " two")))


def test_a_translation_is_judged_on_content():
    origin = with_tool_call()
    pair = paired(origin.sent(), replace(origin, dialect="openai", id="chatcmpl-1").sent())
    assert pair.content_equal
    assert changes(pair) == {("dialect", "info"), ("ids", "info")}


def test_a_drop_passed_off_as_a_clean_end():
    cut = Call(answer().sent().chunks[:40])
    pair = compare_pair(cut.analyzed(reason="upstream_closed"), cut.analyzed())
    assert ("outcome", "error") in changes(pair)


def test_a_client_that_hangs_up_is_not_the_relays_doing():
    call = answer().sent()
    pair = paired(call, Call(call.chunks[:40]), reason="client_closed")
    assert (pair.verdict, pair.changes) == ("streamed", [])


@pytest.mark.parametrize("relay", [lambda call: call, sim.whole, lambda call: sim.size_buffer(call, 4096)])
@pytest.mark.parametrize("keeps_request", [True, False])
def test_pairs_a_relay_that_translates_and_rewrites_ids(compared, relay, keeps_request):
    answers = [answer(seed) for seed in range(5)]
    a = [recorded(each.sent(), f"a{n}", start=n, request=f"r{n}") for n, each in enumerate(answers)]
    b = [
        recorded(
            delayed(relay(replace(each, dialect="openai", id=f"chatcmpl-{n}").sent()), 0.02),
            f"b{n}",
            start=n + CLOCK_OFFSET,
            request=f"r{n}" if keeps_request else f"other{n}",
        )
        for n, each in enumerate(answers)
    ]
    comparison = compared(a, b[::-1])
    assert sorted(ids(comparison)) == [(f"a{n}", f"b{n}") for n in range(5)]
    assert comparison.models == []


def test_a_relay_that_asks_its_upstream_for_no_stream_fakes_one(compared):
    text = "".join(piece for _, _, piece in answer().steps)
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    body = json.dumps({"id": "chatcmpl-1", "object": "chat.completion", "choices": [choice]}).encode()
    origin = recorded(Call([(3.0, body)]), "a")
    origin.request.params, origin.response.headers = {}, [("content-type", "application/json")]
    client = Answer([(time + 2.52, *rest) for time, *rest in answer().steps], "openai").sent()
    (pair,) = compared([recorded(client, "b", start=CLOCK_OFFSET)], [origin]).pairs
    assert (pair.a, pair.verdict, pair.cause, pair.content_equal) == ("a", "buffered", "fake-streaming", True)


def test_pairs_a_mangled_stream_with_a_rewritten_id(compared):
    origin = answer()
    mangled = replace(origin, steps=origin.steps[:3] + origin.steps[4:], id="msg_of_the_relay")
    comparison = compared([recorded(origin.sent(), "a")], [recorded(mangled.sent(), "b", start=CLOCK_OFFSET)])
    assert ids(comparison) == [("a", "b")]
    assert not comparison.pairs[0].content_equal


def test_pairs_a_translated_stream_whose_tool_call_is_garbled(compared):
    def sent(arguments, **fields):
        return Answer([(0.5, TOOL, arguments)], **fields).sent().edited(b"call_1", b"call_0123456789abcdef")

    a = recorded(sent('{"city": "Tokyo"}', dialect="openai", id="chatcmpl-1"), "a")
    (pair,) = compared([a], [recorded(sent('"}Tok{"ci'), "b", start=CLOCK_OFFSET, request="other")]).pairs
    assert ("tool-arguments", "error") in changes(pair)


@pytest.mark.parametrize("later", [0.01, 60])
@pytest.mark.parametrize("same_words", [False, True])
def test_the_same_prompt_sent_twice_is_not_one_stream(compared, later, same_words):
    a, b = [], []
    for n in range(6):
        direct, relayed = answer(n), answer(n + 100)
        if same_words:
            relayed.steps = [
                (own[0], *step[1:]) for own, step in zip(relayed.steps, direct.steps, strict=True)
            ]
        a.append(recorded(direct.sent(), f"a{n}", start=5 * n, request=f"r{n}"))
        b.append(recorded(sim.timer(relayed.sent(), 0.01), f"b{n}", start=5 * n + later, request=f"r{n}"))
    comparison = compared(a, b)
    assert comparison.pairs == []
    assert [(row.a.streams, row.b.streams, row.remark) for row in comparison.models] == [(6, 6, None)]


def test_separate_calls_show_buffering_as_a_first_token_at_the_others_last(compared):
    direct = [recorded(answer(n).sent(), f"a{n}", start=5 * n) for n in range(4)]
    relayed = [recorded(sim.whole(answer(n + 9).sent()), f"b{n}", start=99 + 5 * n) for n in range(3)]
    (row,) = compared(direct, relayed).models
    assert (row.a.verdicts, row.b.verdicts) == ({"streamed": 4}, {"buffered": 3})
    assert (row.a.timing["ttft_s"].count, row.b.timing["tokens_per_s"]) == (4, None)
    assert row.remark.startswith("B's first token")
    assert "buffering" in row.remark
    assert compared(relayed, direct).models[0].remark.startswith("A's first token")


def test_retries_and_identical_requests_pair_with_their_own_attempts(compared):
    def refused(name, start):
        stream = recorded(Call([(0.1, b'{"type":"error","error":{"type":"overloaded"}}')]), name, start=start)
        stream.response.status = 529
        return stream

    same = answer(id="1", count=5).sent()
    a = [
        recorded(answer(7).sent(), "a-anchor", request="other"),
        refused("a-hidden", 9),
        refused("a-refused", 20),
    ]
    b = [recorded(answer(7).sent(), "b-anchor", start=CLOCK_OFFSET), refused("b-refused", 20 + CLOCK_OFFSET)]
    a += [recorded(same, f"a{n}", start=30 + n) for n in range(4)]
    b += [recorded(same, f"b{n}", start=30 + n + CLOCK_OFFSET) for n in (0, 2, 3)]
    comparison = compared(a, b)
    assert ids(comparison) == [(f"a{name}", f"b{name}") for name in ("-anchor", "-refused", 0, 2, 3)]
    assert (comparison.a.unpaired, comparison.b.unpaired) == (["a-hidden", "a1"], [])


def test_inputs_without_times_still_show_what_changed(compared):
    def untimed(call, name):
        stream = recorded(call, name)
        stream.request.t = stream.response.t = stream.end.t = None
        stream.chunks = Chunks([(None, stream.raw_body())])
        return stream

    call = with_tool_call().sent()
    (pair,) = compared([untimed(call, "a")], [untimed(call.edited(b"Tokyo", b"Kyoto"), "b")]).pairs
    assert (pair.verdict, pair.held_p95_s, pair.content_equal) == ("inconclusive", None, False)
    assert "'Toky' became 'Kyot'" in pair.changes[0].message


def test_the_side_nearer_the_model_is_a_whichever_comes_first():
    forward, backward = compare(DIRECT, NGINX), compare(SimpleNamespace(paths=[str(NGINX)]), DIRECT)
    assert (forward.swapped, backward.swapped) == (False, True)
    assert forward.pairs == backward.pairs
    assert [(pair.verdict, pair.cause) for pair in forward.pairs] == [("buffered", "compression")] * 6


def test_a_loaded_capture_keeps_its_selection():
    assert len(ssescope.compare(ssescope.load(DIRECT), NGINX).pairs) == 6
    assert ssescope.compare(ssescope.load(DIRECT, until="2000-01-01"), NGINX).a.streams == 0


def test_the_command_answers_first_and_prints_json():
    report = run("ssescope", "compare", DIRECT, NGINX).stdout.decode()
    assert report.startswith("6 streams seen on both sides of a relay: 6 buffered. The content is unchanged.")
    assert "gzip_types" in report
    pairs = json.loads(run("ssescope", "compare", DIRECT, NGINX, "--json").stdout)["pairs"]
    assert pairs[0].keys() >= {"a", "b", "verdict", "cause", "held_p95_s", "content_equal"}


def test_the_command_shows_separate_calls_and_captured_text_stays_text(compared, tmp_path):
    hostile = answer(2).sent().edited(b'"model":"m"', b'"model":"[red]\\u001b[2J"')
    compared([recorded(answer(1).sent(), "a")], [recorded(sim.whole(hostile), "b", start=60)])
    report = run("ssescope", "compare", tmp_path / "a", tmp_path / "b").stdout.decode()
    assert "[red]\\x1b[2J" in report
    assert "0.50 s (n=1)" in report


def test_the_command_refuses_a_missing_file():
    done = run("ssescope", "compare", DIRECT, "missing.jsonl")
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (2, b"", 1)

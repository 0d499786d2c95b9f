import random
from dataclasses import replace

import pytest

from ssescope.capture.chunks import Chunks
from ssescope.capture.sources import read_streams
from ssescope.measure.fixes import fix_for
from ssescope.pipeline import analyze_stream
from tests.support import relay_simulator as sim
from tests.support.commands import ROOT
from tests.support.relay_simulator import OPENING, TEXT, TOOL, Answer, Call


def steady(count=150, rate=40, start=0.5, spread=0.25, **fields):
    return Answer(sim.tokens(random.Random(1), start, count, rate, spread), **fields)


def judged(call, **how):
    buffering = call.analyzed(**how).result.buffering
    assert (buffering.cause is not None) == (buffering.verdict in ("batched", "buffered"))
    assert (buffering.fix is None) == (buffering.verdict == "streamed")
    return buffering


def delivery(call, **how):
    buffering = judged(call, **how)
    return buffering.verdict, buffering.cause


@pytest.mark.parametrize("dialect", ["anthropic", "openai"])
@pytest.mark.parametrize(
    ("relay", "verdict", "cause", "evidence"),
    [
        (lambda call: call, "streamed", None, "150 deltas arrived over"),
        (sim.gzipped, "streamed", None, "150 deltas"),
        (lambda call: sim.size_buffer(call, 64), "streamed", None, "150 deltas"),
        (lambda call: sim.gzipped(call, keep_tail=9), "streamed", None, "150 deltas"),
        (sim.whole, "buffered", "whole-response", "All 150 deltas arrived within 1 ms"),
        (lambda call: sim.whole(call, content_length=True), "buffered", "whole-response", "Content-Length"),
        (lambda call: sim.size_buffer(call, 65536), "buffered", "whole-response", "All 150"),
        (lambda call: sim.gzipped(call, flush=False), "buffered", "compression", "gzip-encoded"),
        (lambda call: sim.size_buffer(call, 3000), "batched", "size", "exactly 3,000 bytes"),
        (lambda call: sim.size_buffer(call, 16384, used=148), "batched", "size", "inside an event"),
        (lambda call: sim.timer(call, 0.25), "batched", "timer", "one every 0.25 s"),
        (lambda call: sim.timer(call, 0.45), "batched", "timer", "one every 0.45 s"),
        (lambda call: sim.timer(call, 0.2, free_running=False), "batched", "timer", "one every 0.2"),
        (lambda call: sim.timer(call, 2), "batched", "timer", "of the model's output"),
        (lambda call: sim.gzipped(sim.timer(call, 0.25), keep_tail=9), "batched", "timer", "every 0.25 s"),
    ],
)
def test_each_relay_gets_its_verdict_cause_and_evidence(dialect, relay, verdict, cause, evidence):
    buffering = judged(relay(steady(dialect=dialect).sent()))
    assert (buffering.verdict, buffering.cause) == (verdict, cause)
    assert evidence in buffering.evidence


def test_a_compressor_that_keeps_each_writes_tail_holds_a_bursty_provider():
    call = sim.generate(random.Random(3), "bursty").sent()
    assert delivery(call) == ("streamed", None)
    assert delivery(sim.gzipped(call, keep_tail=9)) == ("batched", "compression")


@pytest.mark.parametrize(("characters", "pace"), [(1, 0.004), (3, 0.05), (6, 0.01), (20, 0.1)])
def test_equal_slices_after_a_wait_are_fake_streaming(characters, pace):
    buffering = judged(sim.fake_stream(steady(), characters, pace))
    assert (buffering.verdict, buffering.cause) == ("buffered", "fake-streaming")
    assert f"{characters}-character slices, one every {pace * 1000:.0f} ms" in buffering.evidence


@pytest.mark.parametrize(
    "vocabulary",
    [
        sim.WORDS,
        list("東京大阪名古屋札幌福岡仙台広島"),
        [f"{n:03}" for n in range(99)],
        [f" w{n:03}" for n in range(99)],
    ],
)
def test_a_queue_and_then_tokens_at_a_perfectly_even_pace_are_healthy(vocabulary):
    pieces = random.Random(1).choices(vocabulary, k=200)
    steps = [(5 + index * 0.02, TEXT, piece) for index, piece in enumerate(pieces)]
    assert delivery(Answer(steps, tokens=200).sent()) == ("streamed", None)


def test_equal_slices_that_follow_the_models_pace_are_not_called_fake():
    steps, held = [], ""
    for time, _, piece in steady(start=3).steps:
        held += piece
        while len(held) >= 8:
            steps.append((time, TEXT, held[:8]))
            held = held[8:]
    assert delivery(Answer(steps, tokens=150).sent()) == ("inconclusive", None)


@pytest.mark.parametrize("profile", sim.PROFILES)
def test_no_healthy_origin_is_accused_across_a_network_or_when_cut(profile):
    for seed in range(60 if profile == "fast" else 12):
        rng = random.Random(f"{profile} {seed}")
        call = sim.generate(rng, profile).sent()
        far = sim.network(call, rng, rng.uniform(0.01, 0.3), rng.choice([0, 0.004]), rng.choice([0, 0.03]))
        cut = replace(far, chunks=far.chunks[: rng.randint(1, len(far.chunks))])
        assert (judged(call).cause, judged(far).cause, judged(cut, reason="client_closed").cause) == (
            None,
        ) * 3


@pytest.mark.parametrize("size", [1400, 16384])
@pytest.mark.parametrize("rate", [1000, 3000])
def test_a_fast_provider_cut_into_segments_or_records_is_not_accused(size, rate):
    assert judged(sim.size_buffer(steady(600, rate, start=1.5).sent(), size)).cause is None


def test_a_short_fast_answer_after_silent_thinking_may_fit_one_read():
    thinking = steady(60, 2000, start=6, dialect="openai", hidden_tokens=900)
    assert delivery(sim.whole(thinking.sent())) == ("inconclusive", None)
    announced = Answer([(0.3, OPENING, ""), *thinking.steps]).sent()
    rest = sim.whole(Call(announced.chunks[1:]))
    assert delivery(Call(announced.chunks[:1] + rest.chunks)) == ("inconclusive", None)


def test_a_very_short_answer_in_one_read_is_inconclusive_and_says_what_to_do():
    for count in (1, 4, 12):
        buffering = judged(sim.whole(steady(count, start=3).sent()))
        assert buffering.verdict == "inconclusive"
        assert "few hundred tokens" in buffering.fix


def test_tool_input_in_one_burst_is_no_evidence():
    arguments = '{"content": "%s"}' % ("some words " * 400)
    steps = [(8.0, TOOL, arguments[at : at + 12]) for at in range(0, len(arguments), 12)]
    assert delivery(Answer(steps, "openai").sent()) == ("inconclusive", None)


def test_a_few_big_gemini_chunks_are_healthy():
    rng = random.Random(1)
    steps = [(2 + index * 0.7, TEXT, sim.words(rng, 300)) for index in range(4)]
    assert delivery(sim.network(Answer(steps, "gemini").sent(), rng)) == ("streamed", None)
    assert delivery(sim.whole(Answer(steps, "gemini").sent())) == ("inconclusive", None)


def test_events_that_are_not_a_models_are_never_accused():
    call = Call([(3 + index * 0.02, b"data: notification %d\n\n" % index) for index in range(400)])
    assert delivery(call) == ("streamed", None)
    for relayed in (sim.whole(call), sim.timer(call, 0.5), sim.size_buffer(call, 1000)):
        assert delivery(relayed) == ("inconclusive", None)


@pytest.mark.parametrize("lags", [[(0.2, 5)], [(0.2, 2.5)], [(index, 0.99) for index in range(5)]])
def test_the_recorders_own_lags_are_nobody_elses_fault(lags):
    call, records = steady().sent(), []
    for start, seconds in lags:
        call, record = sim.blocked(call, start, seconds)
        records.append(record)
    assert judged(call, lags=records).cause is None


def test_a_brief_lag_excuses_no_relay():
    call = steady(400).sent()
    end = call.chunks[-1][0]
    assert delivery(sim.whole(call), lags=[(end, 0.03)]) == ("buffered", "whole-response")
    assert delivery(sim.timer(call, 0.25), lags=[(2.0, 0.3)]) == ("batched", "timer")


def test_a_stream_that_stopped_early_needs_more_evidence():
    call = steady(60, start=2).sent()
    unfinished = replace(call, chunks=call.chunks[:-1])
    assert delivery(sim.whole(call)) == ("buffered", "whole-response")
    assert delivery(sim.whole(unfinished), reason="upstream_closed") == ("inconclusive", None)


def test_a_whole_answer_that_tcp_spreads_out_is_not_called_streamed():
    for content_length, verdict in ((False, "inconclusive"), (True, "buffered")):
        call = sim.whole(steady(300, dialect="openai").sent(), content_length)
        assert judged(sim.network(call, random.Random(1), round_trip=0.1)).verdict == verdict


def test_input_without_times_is_inconclusive():
    stream = steady().sent().recorded()
    stream.chunks = Chunks([(None, stream.raw_body())])
    buffering = analyze_stream(stream, sim.OPTIONS).result.buffering
    assert buffering.verdict == "inconclusive"
    assert "ssescope record" in buffering.fix


@pytest.mark.parametrize(
    ("cause", "headers", "advice"),
    [
        ("size", {"server": "nginx/1.22.1"}, "proxy_buffering off"),
        ("compression", {"server": "openresty"}, "gzip_types"),
        ("whole-response", {"x-varnish": "32770"}, "do_stream"),
        ("compression", {"x-powered-by": "Express"}, "res.flush()"),
        ("compression", {"server": "Caddy"}, "encode"),
        ("fake-streaming", {"server": "nginx"}, "simulated streaming"),
        ("timer", {}, "http-no-delay"),
    ],
)
def test_the_fix_names_a_relay_only_for_what_it_is_known_to_do(cause, headers, advice):
    assert advice in fix_for(cause, headers)


@pytest.mark.parametrize(("sample", "verdict"), [("model-direct", "streamed"), ("model-nginx", "buffered")])
def test_a_real_model_on_both_sides_of_nginx(sample, verdict):
    streams = read_streams(str(ROOT / "samples" / f"{sample}.jsonl"))
    assert {analyze_stream(stream, sim.OPTIONS).result.buffering.verdict for stream in streams} == {verdict}


def test_accuracy_over_simulated_relays():
    figures = {
        name: right / total
        for name, (right, total) in sim.accuracy(map(sim.seeded_trial, range(400))).items()
    }
    assert figures["no false alarm"] == figures["no paired false alarm"] == 1
    assert min(figures["verdict"], figures["paired verdict"]) >= 0.98
    assert min(figures["cause"], figures["paired cause"]) >= 0.93

import random

import pytest

from ssescope.measure.hosts import HostTally
from tests.support import relay_simulator as sim
from tests.support.relay_simulator import Answer


def answers(count, fewest, most, rate=40, start=(0.4, 0.5)):
    rng = random.Random(count)
    return [
        Answer(sim.tokens(rng, rng.uniform(*start), rng.randint(fewest, most), rate), "openai")
        for _ in range(count)
    ]


def host_of(calls):
    tally = HostTally()
    for call in calls:
        tally.add(call.analyzed().result)
    (host,) = tally.verdicts()
    return host


def test_hosts_are_judged_apart():
    tally = HostTally()
    for answer in answers(3, 80, 120):
        tally.add(answer.sent().analyzed(host="direct.test").result)
        tally.add(sim.whole(answer.sent()).analyzed(host="relay.test").result)
    found = {host.host: (host.streams, host.verdicts, host.buffering.cause) for host in tally.verdicts()}
    assert found == {
        "direct.test": (3, {"streamed": 3}, None),
        "relay.test": (3, {"buffered": 3}, "whole-response"),
    }


@pytest.mark.parametrize(
    ("held", "healthy", "verdict"), [(4, 8, "buffered"), (1, 30, "streamed"), (1, 2, "inconclusive")]
)
def test_a_host_is_accused_when_enough_of_its_streams_are(held, healthy, verdict):
    calls = [answer.sent() for answer in answers(held + healthy, 80, 120)]
    host = host_of([sim.gzipped(call, flush=False) for call in calls[:held]] + calls[held:])
    assert host.buffering.verdict == verdict
    assert f"{held} buffered" in host.buffering.evidence


def test_many_short_answers_settle_that_a_host_buffers():
    host = host_of(sim.whole(answer.sent()) for answer in answers(30, 2, 14, rate=30))
    assert host.verdicts == {"inconclusive": 30}
    assert (host.buffering.verdict, host.buffering.cause) == ("buffered", "whole-response")


def test_short_answers_that_come_at_once_from_a_fast_model_settle_nothing():
    host = host_of(sim.whole(answer.sent()) for answer in answers(60, 2, 18, rate=2000, start=(0.3, 3)))
    assert (host.buffering.verdict, host.buffering.cause) == ("inconclusive", None)
    assert host.buffering.fix


def test_many_short_answers_settle_that_a_host_streams():
    host = host_of(answer.sent() for answer in answers(20, 2, 2))
    assert (host.verdicts, host.buffering.verdict) == ({"inconclusive": 20}, "streamed")


def test_a_replay_of_the_models_own_tokens_shows_over_many_streams():
    def replayed(answer):
        end = answer.steps[-1][0]
        steps = [(end + index * 0.02, kind, piece) for index, (_, kind, piece) in enumerate(answer.steps)]
        return Answer(steps, "openai").sent()

    host = host_of(map(replayed, answers(25, 30, 200)))
    assert (host.verdicts, host.buffering.cause) == ({"streamed": 25}, "fake-streaming")


def test_a_host_that_queues_is_not_accused():
    assert host_of(a.sent() for a in answers(40, 30, 200, start=(1, 8))).buffering.verdict == "streamed"

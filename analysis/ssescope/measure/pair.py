"""One stream seen before and after a relay: the exact verdict, and what the relay changed."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ssescope.analyzed import Analysis
from ssescope.measure.buffering import ASK_FOR_MORE
from ssescope.measure.changes import Change, changes_between
from ssescope.measure.digest import Digest, digest
from ssescope.measure.fixes import fix_for
from ssescope.measure.holds import SLACK_S, Holds, measure_holds
from ssescope.measure.lumps import HELD_S
from ssescope.results import Cause, StreamResult, Verdict

_BUFFERED_SHARE = 0.9  # of the content, arriving only after the origin's last write
_SLOW_TRANSIT_S = 0.5  # more than any network takes
_RECORD_ONE_CALL = "Record one call on both sides of the relay, with ssescope record."


class Side(NamedTuple):
    result: StreamResult
    digest: Digest


class Pair(Struct, kw_only=True):
    """`a` is the id of the stream nearer the model."""

    a: str
    b: str
    verdict: Verdict = "inconclusive"
    cause: Cause | None = None
    evidence: str
    fix: str | None = None
    held_p50_s: float | None = None
    held_p95_s: float | None = None
    held_max_s: float | None = None
    transit_s: float | None = None  # what every piece took alike, left out of the held times
    content_equal: bool
    changes: list[Change]


def compare_pair(origin: Analysis, client: Analysis) -> Pair:
    return compare_sides(Side(origin.result, digest(origin)), Side(client.result, digest(client)))


def compare_sides(origin: Side, client: Side) -> Pair:
    pair = Pair(
        a=origin.result.id,
        b=client.result.id,
        evidence="The two sides share no content whose times are known.",
        content_equal=origin.digest.content == client.digest.content,
        changes=changes_between(*origin, *client),
    )
    if not client.result.streaming:
        pair.evidence = "The client asked for no stream."
    elif not origin.result.streaming and origin.digest.channels and client.result.events:
        pair.verdict, pair.cause = "buffered", "fake-streaming"
        pair.evidence = "The relay fetched the answer whole, with no stream, and made the events itself."
        pair.fix = fix_for(pair.cause, {})
    elif holds := measure_holds(origin.digest, client.digest):
        _judge(pair, holds, origin.digest, client)
    else:
        pair.fix = _RECORD_ONE_CALL
    return pair


def _judge(pair: Pair, holds: Holds, origin: Digest, client: Side) -> None:
    transit = holds.transit
    if transit < -HELD_S and client.result.timing and client.result.timing.duration_s is not None:
        pair.evidence = "Content arrived before it was sent, so one side is a cached or replayed copy."
        pair.fix = _RECORD_ONE_CALL
        return
    median, p95, longest = np.percentile(holds.delays - transit, [50, 95, 100]).round(6).tolist()
    pair.held_p50_s, pair.held_p95_s, pair.held_max_s = median, p95, longest
    pair.transit_s = round(transit, 6)
    late = holds.received - transit > holds.origin_ended - SLACK_S
    late_share = holds.characters[late].sum() / holds.characters.sum()
    pair.evidence = f"Deltas were held for {_duration(median)} at the median and {_duration(p95)} at p95."
    pair.verdict = "streamed" if p95 <= HELD_S else "buffered" if late_share >= _BUFFERED_SHARE else "batched"
    if pair.verdict == "buffered":
        pair.evidence += f" {late_share:.0%} of the content arrived after the origin's last write."
    if transit > _SLOW_TRANSIT_S:
        pair.evidence += (
            f" Everything also came {transit:.2f} s later, as when a relay queues or retries a call."
        )
        if pair.verdict == "streamed" and np.ptp(holds.sent) < 2 * HELD_S:  # no pace to show which it was
            pair.verdict, pair.fix = "inconclusive", ASK_FOR_MORE
    if p95 <= HELD_S:
        return
    pair.cause = _cause(pair.verdict, holds, client)
    if pair.cause:
        own_headers = dict(client.digest.naming_headers.items() - origin.naming_headers.items())
        pair.fix = fix_for(pair.cause, own_headers)
    elif client.digest.waited_for_tcp:
        pair.fix = "The waits look like TCP's slow start, not a relay's doing: reuse connections."
    else:
        pair.fix = (
            "The holds follow no size or clock. Look for a filter that gathers sentences or tool calls."
        )


def _cause(verdict: Verdict, holds: Holds, client: Side) -> Cause | None:
    seen, alone = client.digest, client.result.buffering
    if alone and alone.cause and alone.verdict == verdict:
        return alone.cause
    if holds.replayed and np.ptp(holds.received) > HELD_S and not seen.waited_for_tcp:
        return "fake-streaming"
    if verdict == "buffered":
        return "compression" if seen.encoding else "whole-response"
    if seen.cut_by or seen.waited_for_tcp:
        return seen.cut_by
    return "timer" if holds.keeps_own_time else "compression" if seen.encoding else None


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"

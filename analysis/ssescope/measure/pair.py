"""One stream seen before and after a relay: the exact verdict, and what the relay changed."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ssescope.measure.changes import Change, changes_between
from ssescope.measure.digest import Digest, digest
from ssescope.measure.holds import HELD_S, SLACK_S, Holds, measure_holds
from ssescope.pipeline import Analysis
from ssescope.results import Cause, StreamResult, Verdict

_BUFFERED_SHARE = 0.9  # of the content, arriving only after the origin's last write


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
    if holds := measure_holds(origin.digest, client.digest):
        _judge(pair, holds, client)
    return pair


def _judge(pair: Pair, holds: Holds, client: Side) -> None:
    transit = holds.transit
    median, p95, longest = np.percentile(holds.delays - transit, [50, 95, 100]).round(6).tolist()
    pair.held_p50_s, pair.held_p95_s, pair.held_max_s = median, p95, longest
    pair.transit_s = round(transit, 6)
    late = holds.received - transit > holds.origin_ended - SLACK_S
    late_share = holds.characters[late].sum() / holds.characters.sum()
    pair.evidence = f"Deltas were held for {p95:.2f} s at p95."
    if p95 <= HELD_S:
        pair.verdict = "streamed"
        return
    pair.verdict = "buffered" if late_share >= _BUFFERED_SHARE else "batched"
    alone = client.result.buffering
    pair.cause = "fake-streaming" if holds.replayed else (alone and alone.cause) or "whole-response"

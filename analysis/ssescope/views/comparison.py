"""The report of `compare`: the answer first, then the pairs, what changed, and the separate calls."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import BinaryIO

import msgspec

from ssescope.comparison import ComparedCapture, Comparison
from ssescope.findings import clip
from ssescope.measure.buffering import named_verdict
from ssescope.measure.changes import Change
from ssescope.measure.pair import Pair
from ssescope.measure.side_by_side import Calls, SideBySide
from ssescope.measure.summary import SEVERITY_RANKS
from ssescope.views import words
from ssescope.views.screen import STYLES, Column, Screen, Span
from ssescope.views.terminal import print_file_findings

_LISTED_PAIRS = 20
_LISTED_IDS = 5
_LISTED_CHANGES = 5
_ID_CHARACTERS = 40
_LABEL_WIDTH = 9

_PAIR_COLUMNS = (
    Column("A", drop_order=3),
    Column("B"),
    Column("delivery"),
    Column("held p50", True, 4),
    Column("p95", True),
    Column("max", True, 2),
    Column("content"),
    Column("changes", drop_order=1),
)
_FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "ttft_s": ("first token", words.seconds),
    "last_token_s": ("last token", words.seconds),
    "tokens_per_s": ("tok/s", words.number),
    "gap_p50_s": ("gap p50", words.milliseconds),
    "gap_p99_s": ("gap p99", words.milliseconds),
}


def write_json(comparison: Comparison, output: BinaryIO) -> None:
    output.write(msgspec.json.encode(comparison) + b"\n")


def print_comparison(screen: Screen, comparison: Comparison, list_all: bool = False) -> None:
    screen.paragraph((_headline(comparison), "bold"))
    screen.blank_line()
    roles = (", before the relay", ", after it") if comparison.pairs else ("", "")
    for name, side, role in zip("AB", (comparison.a, comparison.b), roles, strict=True):
        size = words.counted(side.streams, "stream")
        unpaired = _unpaired(side) if comparison.pairs else ""
        screen.paragraph(f"{', '.join(side.files)}{role}: {size}{unpaired}", lead=name, indent=3)
    if comparison.swapped:
        screen.paragraph(
            ("The second file's streams are the earlier ones, so it is A here.", "dim"), indent=3
        )
    if comparison.pairs:
        _print_pairs(screen, comparison.pairs, list_all)
        _print_verdicts(screen, comparison.pairs)
        _print_changes(screen, comparison.pairs)
    for row in comparison.models:
        _print_side_by_side(screen, row)
    print_file_findings(screen, comparison.findings)


def _headline(comparison: Comparison) -> str:
    pairs = comparison.pairs
    if not pairs:
        if not comparison.models:
            return "Nothing to compare: a capture holds no streams."
        return "No stream is in both captures, so they are compared as separate calls."
    mangled = sum(_worst_change(pair) == SEVERITY_RANKS["error"] for pair in pairs)
    verdicts = _counts(Counter(pair.verdict for pair in pairs))
    content = f"The relay mangled {mangled:,}." if mangled else "The content is unchanged."
    if not mangled and not all(pair.content_equal for pair in pairs):
        content = "What the client stayed for is unchanged."
    return f"{words.counted(len(pairs), 'stream')} seen on both sides of a relay: {verdicts}. {content}"


def _unpaired(side: ComparedCapture) -> str:
    ids = [clip(stream_id, _ID_CHARACTERS) for stream_id in side.unpaired[:_LISTED_IDS]]
    listed = ", ".join(ids + ["..."] * (len(side.unpaired) > _LISTED_IDS))
    return f", {len(side.unpaired):,} only here ({listed})" if ids else ""


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in Counter(counts).most_common()) or "none"


def _worst_change(pair: Pair) -> int:
    return SEVERITY_RANKS[pair.changes[0].severity] if pair.changes else 0


def _badness(pair: Pair) -> tuple[bool, float]:
    return _worst_change(pair) == SEVERITY_RANKS["error"], pair.held_p95_s or 0.0


def _delivery(pair: Pair) -> Span:
    return named_verdict(pair.verdict, pair.cause), STYLES[pair.verdict]


def _print_pairs(screen: Screen, pairs: Sequence[Pair], list_all: bool) -> None:
    shown = pairs
    if len(pairs) > _LISTED_PAIRS and not list_all:
        shown = sorted(pairs, key=_badness, reverse=True)[: _LISTED_PAIRS // 2]
    screen.long_table(_PAIR_COLUMNS, map(_pair_row, shown))
    if len(shown) < len(pairs):
        screen.paragraph(
            (f"The worst {len(shown)} of {len(pairs):,}: --all lists every one.", "dim"), indent=2
        )


def _pair_row(pair: Pair) -> list[Span]:
    return [
        clip(pair.a, _ID_CHARACTERS),
        clip(pair.b, _ID_CHARACTERS),
        _delivery(pair),
        *map(words.milliseconds, (pair.held_p50_s, pair.held_p95_s, pair.held_max_s)),
        "same" if pair.content_equal else ("differs", "red"),
        clip(", ".join(dict.fromkeys(change.kind for change in pair.changes)), 40),
    ]


def _print_verdicts(screen: Screen, pairs: Sequence[Pair]) -> None:
    """The evidence and the fix, once for each kind of bad verdict."""
    worst = {
        (pair.verdict, pair.cause): pair for pair in sorted(pairs, key=lambda pair: pair.held_p95_s or 0)
    }
    for pair in reversed(worst.values()):
        if pair.verdict != "streamed" or len(pairs) == 1:
            screen.blank_line()
            lead = clip(pair.b, _ID_CHARACTERS)
            screen.paragraph(
                _delivery(pair), f": {pair.evidence} {pair.fix or ''}", lead=lead, indent=len(lead) + 2
            )


def _print_changes(screen: Screen, pairs: Sequence[Pair]) -> None:
    """Each kind of change once, with how many streams have it."""
    counts: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], tuple[Pair, list[Change]]] = {}
    for pair in pairs:
        for kind in dict.fromkeys((change.severity, change.kind) for change in pair.changes):
            counts[kind] += 1
            if kind not in examples:
                alike = [change for change in pair.changes if (change.severity, change.kind) == kind]
                examples[kind] = pair, alike[:_LISTED_CHANGES]
    if examples:
        screen.blank_line()
    for (severity, name), count in sorted(counts.items(), key=lambda entry: -SEVERITY_RANKS[entry[0][0]]):
        pair, changes = examples[severity, name]
        where = f" in {count:,} streams, such as " if count > 1 else " in "
        example = f"{where}{clip(pair.b, _ID_CHARACTERS)}: {' '.join(change.message for change in changes)}"
        screen.paragraph((name, STYLES[severity]), example, lead=severity, indent=_LABEL_WIDTH)


def _print_side_by_side(screen: Screen, row: SideBySide) -> None:
    sides = row.a, row.b
    names = dict.fromkeys(clip(calls.model or "unknown model") for calls in sides if calls)
    screen.blank_line()
    screen.paragraph((" and ".join(names), "bold"), (": medians, with ranges and sample sizes", "dim"))
    columns = [
        ["calls", "events", *(title for title, _ in _FIGURES.values()), "delivery", "outcomes", "findings"]
    ]
    columns += [_cells(calls) if calls else [words.UNKNOWN] * len(columns[0]) for calls in sides]
    screen.table([Column(""), Column("A"), Column("B")], zip(*columns, strict=True))
    if row.remark:
        screen.paragraph(row.remark, indent=2)


def _cells(calls: Calls) -> list[str]:
    cells = [words.number(calls.streams), words.number(calls.median_events)]
    for name, (_, say) in _FIGURES.items():
        if spread := calls.timing[name]:
            extent = f"{say(spread.min)} to {say(spread.max)}, " * (spread.count > 1)
            cells.append(f"{say(spread.p50)} ({extent}n={spread.count:,})")
        else:
            cells.append(words.UNKNOWN)
    return [*cells, *map(_counts, (calls.verdicts, calls.outcomes, calls.findings))]

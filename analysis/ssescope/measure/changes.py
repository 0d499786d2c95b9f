"""What a relay changed in a stream that was recorded on both of its sides."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from ssescope.findings import clip
from ssescope.measure.digest import Channel, Digest, shared_ends
from ssescope.measure.summary import SEVERITY_RANKS
from ssescope.results import Severity, StreamResult

ChangeKind = Literal[
    "status",
    "outcome",
    "content",
    "tool-call",
    "tool-arguments",
    "stop-reason",
    "usage",
    "block-indices",
    "events-dropped",
    "events-added",
    "events-reordered",
    "deltas-merged",
    "deltas-recut",
    "dialect",
    "model",
    "ids",
    "encoding",
    "finding",
]

_EXCERPT_CHARACTERS = 24
_LISTED_EVENTS = 4
# The dialects' words for the same reason to stop. The outcome already tells a token limit from the rest.
_SAME_REASONS = (
    {"end_turn", "stop_sequence", "stop", "STOP", "completed"},
    {"tool_use", "tool_calls", "function_call", "STOP", "completed"},
    {"max_tokens", "model_context_window_exceeded", "length", "MAX_TOKENS", "max_output_tokens"},
    {"refusal", "content_filter", "SAFETY"},
)


class Change(Struct):
    """`error`: the client gets another answer. `warning`: it may be misled. `info`: harmless."""

    kind: ChangeKind
    severity: Severity
    message: str


def changes_between(a: StreamResult, origin: Digest, b: StreamResult, client: Digest) -> list[Change]:
    """The worst first."""
    changes = [*_ending(a, b), *_names(a, b)]
    # A client that hung up, or a recording that stopped, misses the rest through no fault of the relay.
    left_early = b.outcome in ("cancelled", "incomplete") and b.end_reason in (
        "client_closed",
        "shutdown",
        None,
    )
    for name in origin.channels | client.channels:
        changes += _content(name, origin.channels.get(name), client.channels.get(name), left_early)
    if left_early:
        changes = [change for change in changes if change.kind not in ("outcome", "stop-reason")]
    else:
        changes += _usage(a, b)
        if (a.dialect, a.status, a.streaming) == (b.dialect, b.status, b.streaming):
            changes += _events(origin, client)
        known = {finding.code for finding in a.findings}
        changes += [
            Change("finding", finding.severity, f"{finding.code}, only after the relay: {finding.message}")
            for finding in b.findings
            if finding.code not in known and finding.severity != "info"
        ]
    if origin.encoding != client.encoding:
        encodings = _from_to(origin.encoding, client.encoding)
        changes.append(Change("encoding", "info", f"Content-Encoding went {encodings}."))
    return sorted(changes, key=lambda change: -SEVERITY_RANKS[change.severity])


def _from_to(before: object, after: object) -> str:
    return "from {} to {}".format(*("none" if value is None else clip(value) for value in (before, after)))


def _ending(a: StreamResult, b: StreamResult) -> Iterator[Change]:
    if a.status != b.status and a.status and b.status:
        yield Change("status", "error", f"The status went {_from_to(a.status, b.status)}.")
    if a.outcome != b.outcome:
        yield Change("outcome", "error", f"The outcome went {_from_to(a.outcome, b.outcome)}.")
    elif a.outcome == "incomplete" and (a.end_reason, b.end_reason) == ("upstream_closed", "complete"):
        yield Change("outcome", "error", "The origin's connection dropped, and the client saw a clean end.")
    reasons = {a.stop_reason, b.stop_reason}
    translated = a.dialect != b.dialect and any(reasons <= same for same in _SAME_REASONS)
    if len(reasons) > 1 and not translated:
        yield Change(
            "stop-reason", "error", f"The stop reason went {_from_to(a.stop_reason, b.stop_reason)}."
        )


def _names(a: StreamResult, b: StreamResult) -> Iterator[Change]:
    if a.dialect != b.dialect:
        yield Change("dialect", "info", f"Translated {_from_to(a.dialect, b.dialect)}.")
    if a.model != b.model and a.model and b.model:
        yield Change("model", "info", f"The model's name went {_from_to(a.model, b.model)}.")
    if a.message_id != b.message_id and a.message_id and b.events:
        yield Change("ids", "info", f"The message id went {_from_to(a.message_id, b.message_id)}.")


def _usage(a: StreamResult, b: StreamResult) -> Iterator[Change]:
    if a.usage is None or b.usage is None:
        if a.usage:
            yield Change("usage", "warning", "The usage was dropped.")
        elif b.usage:
            yield Change("usage", "info", "The relay added usage that the origin did not report.")
        return
    before, after = asdict(a.usage), asdict(b.usage)
    # A dialect with no word for a count leaves it out, which misstates nothing.
    counts = [
        f"{name} {_from_to(before[name], after[name])}"
        for name in before
        if (before[name] or 0) != (after[name] or 0)
        and (a.dialect == b.dialect or name in ("input", "cache_read", "output"))
    ]
    if counts:
        yield Change("usage", "warning", f"Token counts changed: {', '.join(counts)}.")


def _content(name: str, sent: Channel | None, got: Channel | None, left_early: bool) -> Iterator[Change]:
    is_call = any(channel and channel.call for channel in (sent, got))
    title = name.capitalize() if is_call else f"The {name}"
    if sent is None or got is None:
        if got or not left_early:
            fate = "was dropped" if sent else "was added"
            yield Change("tool-call" if is_call else "content", "error", f"{title} {fate}.")
        return
    if sent.call and got.call:
        if sent.call.name != got.call.name:
            yield Change(
                "tool-call", "error", f"{title} was renamed {_from_to(sent.call.name, got.call.name)}."
            )
        if sent.call.id != got.call.id and sent.call.id:
            severity: Severity = "info" if got.call.id else "error"
            yield Change("ids", severity, f"The id of {name} went {_from_to(sent.call.id, got.call.id)}.")
    if sent.text == got.text:
        yield from _cuts(name, sent, got)
    elif sent.call and got.call and sent.call.input is not None and sent.call.input == got.call.input:
        yield Change("tool-arguments", "info", f"The arguments of {name} were rewritten as equal JSON.")
    elif not (left_early and sent.text.startswith(got.text)):
        title = f"The input of {name}" if is_call else title
        yield Change(
            "tool-arguments" if is_call else "content", "error", f"{title} {_difference(sent, got)}."
        )
        yield from _lost_deltas(name, sent, got)


def _difference(sent: Channel, got: Channel) -> str:
    start, end = shared_ends(sent.text, got.text)
    was, now = (clip(text[start : len(text) - end], _EXCERPT_CHARACTERS) for text in (sent.text, got.text))
    if start == len(got.text):
        return f"stops after {start:,} of {len(sent.text):,} characters"
    edit = (
        f"{was!r} became {now!r}" if was and now else f"{was!r} is missing" if was else f"{now!r} was added"
    )
    return f"differs at character {start + 1:,}: {edit}"


def _lost_deltas(name: str, sent: Channel, got: Channel) -> Iterator[Change]:
    """Explains changed content where whole deltas account for it."""
    before, after = Counter(sent.deltas), Counter(got.deltas)
    if before == after:
        yield Change("events-reordered", "error", f"The deltas of {name} came in another order.")
    elif after < before:
        lost = f"{(before - after).total():,} of {before.total():,}"
        yield Change("events-dropped", "error", f"Deltas of {name} were dropped: {lost}.")
    elif before < after:
        yield Change("events-added", "error", f"Deltas of {name} were added: {(after - before).total():,}.")


def _cuts(name: str, sent: Channel, got: Channel) -> Iterator[Change]:
    before, after = set(sent.ends.tolist()), set(got.ends.tolist())
    counts = f"{len(before):,} deltas of {name} were"
    if after < before:
        yield Change("deltas-merged", "info", f"{counts} merged into {len(after):,}.")
    elif after != before:
        yield Change("deltas-recut", "info", f"{counts} re-cut into {len(after):,}.")


def _events(origin: Digest, client: Digest) -> Iterator[Change]:
    """The events around the content. Where losing one does harm, a rule's finding says so."""
    channels = origin.channels | client.channels
    before, after = Counter(comment=origin.comments), Counter(comment=client.comments)
    for counts, side in ((before, origin), (after, client)):
        for label, count in side.outline:
            counts[label] += count * (label not in channels)
    if dropped := before - after:
        yield Change("events-dropped", "warning", f"Events were dropped: {_listed(dropped)}.")
    if added := after - before:
        yield Change("events-added", "info", f"Events were added: {_listed(added)}.")
    same_events = not dropped and not added and origin.channels.keys() == client.channels.keys()
    if same_events and [label for label, _ in origin.outline] != [label for label, _ in client.outline]:
        yield Change("events-reordered", "warning", "The same events came in another order.")
    if origin.block_indices != client.block_indices and origin.channels.keys() == client.channels.keys():
        indices = _from_to(origin.block_indices, client.block_indices)
        yield Change("block-indices", "warning", f"Block indices went {indices}.")


def _listed(counts: Counter[str]) -> str:
    named = [f"{count:,} {clip(label, 40)}" for label, count in counts.most_common(_LISTED_EVENTS)]
    return ", ".join(named + ["others"] * (len(counts) > _LISTED_EVENTS))

"""`ssescope show`: one stream event by event, with its chunk boundaries and findings in place."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec
import numpy as np

from ssescope.analyzed import Analysis
from ssescope.findings import clip
from ssescope.message import Message, Part
from ssescope.results import Finding
from ssescope.sse import Event
from ssescope.views import words
from ssescope.views.screen import Screen
from ssescope.views.terminal import print_finding, print_stream_line

_HEADING = f"{'event':>6} {'time':>9} {'gap':>9} {'chunk':>9}  "
_INDENT = 7
_NARROWEST_DATA = 40
_LINES_AT_ONCE = 1000


def print_transcript(screen: Screen, analysis: Analysis, whole_events: bool) -> None:
    _print_call(screen, analysis)
    at_event: defaultdict[int | None, list[Finding]] = defaultdict(list)
    for finding in analysis.result.findings:
        at_event[finding.event].append(finding)
    if analysis.result.events:
        screen.blank_line()
        screen.line((f"{_HEADING}name and data", "dim"))
    room = None if whole_events else max(screen.console.width - len(_HEADING), _NARROWEST_DATA)
    lines = []
    for number, line in enumerate(_event_lines(analysis, room), 1):
        lines.append(line)
        if number in at_event or number == analysis.result.events or len(lines) == _LINES_AT_ONCE:
            screen.plain_lines(lines)
            lines = []
        for finding in at_event.pop(number, ()):
            print_finding(screen, msgspec.structs.replace(finding, excerpt=None), "", _INDENT)
    for finding in (finding for findings in at_event.values() for finding in findings):
        print_finding(screen, finding, "", _INDENT)
    _print_message(screen, analysis.message)


def _print_call(screen: Screen, analysis: Analysis) -> None:
    result, stream = analysis.result, analysis.stream
    print_stream_line(screen, result)
    method = (stream.request and stream.request.method) or ""
    ending = stream.end_reason or "not recorded"
    facts = {
        "Call": f"{method} {result.host or ''}{result.path or ''} {result.started_at or ''}".strip(),
        "Answer": f"status {result.status or 'unknown'}, {result.dialect}, {len(stream.chunks):,} chunks, "
        f"{len(analysis.reading.body.data):,} bytes, transport end {ending}",
        "Ids": ", ".join(filter(None, [result.request_id, result.message_id])),
        "Tokens": words.usage_line(result.usage) if result.usage else None,
        "Arrival": result.buffering and f"{result.buffering.evidence} {result.buffering.fix or ''}",
    }
    for label, fact in facts.items():
        if fact:
            screen.paragraph(fact, lead=label, indent=9)


def _event_lines(analysis: Analysis, room: int | None) -> Iterator[str]:
    """`chunk` is the chunks that an event came in: a range if it was cut, a ditto mark if it shared one."""
    reading, timeline = analysis.reading, analysis.timeline
    firsts = (reading.body.chunk_ends.searchsorted(reading.event_offsets, "right") + 1).tolist()
    lasts = (reading.body.chunk_ends.searchsorted(reading.event_ends) + 1).tolist()
    times = (timeline.event_times - timeline.origin).tolist() if timeline else None
    gaps = np.diff(times or [0], prepend=0).tolist()
    pieces = {
        n: piece for part in analysis.message.parts for n, piece in zip(part.events, part.pieces, strict=True)
    }
    events = (event for batch in reading.events() for event in batch)
    for index, event in enumerate(events):
        first, last = firsts[index], lasts[index]
        chunks = (
            f"{first}-{last}" if first < last else '"' if index and last == lasts[index - 1] else str(last)
        )
        when = (
            f"{times[index]:7.3f} s {words.milliseconds(gaps[index]):>9}" if times else f"{'-':>9} {'-':>9}"
        )
        yield f"{index + 1:>6} {when} {chunks:>9}  {_describe(event, pieces.get(index + 1), room)}"


def _describe(event: Event, piece: str | None, room: int | None) -> str:
    data = event.data
    # The type that only repeats the name would push the rest off the screen.
    if room and event.name and data.startswith(repeated := f'{{"type":"{event.name}",'):
        data = "{…" + data.removeprefix(repeated)
    text = f"{event.name} {data}" if event.name else data
    if room and len(text) > room and piece:
        return clip(words.printable(f"{event.name or 'content'} … {piece[:room]!r}"), room)
    if room and len(text) > room:  # what differs from one chat chunk to the next is near its end
        start = max(text.find('"choices"'), 0)
        return clip(words.printable(("…" if start else "") + text[start : start + room + 1]), room)
    return text


def _print_message(screen: Screen, message: Message) -> None:
    for part in message.parts:
        screen.blank_line()
        screen.line((_part_title(part), "bold"))
        screen.plain_lines(f"  {line}" for line in part.text.split("\n") if part.text)
    if message.stop_reason or message.error:
        screen.blank_line()
        screen.line(
            ("error " if message.error else "stop reason ", "bold"),
            message.error or message.stop_reason or "",
        )


def _part_title(part: Part) -> str:
    notes = [part.id, part.choice and f"choice {part.choice}", part.withdrawn and "withdrawn"]
    noted = ", ".join(note for note in notes if isinstance(note, str))
    kind = part.type if part.kind == "other" and part.type else part.kind.replace("_", " ")
    return " ".join(filter(None, [kind, part.name, noted and f"({noted})"]))

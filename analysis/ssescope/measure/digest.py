"""What a comparison needs of one stream: its content and when each piece came, without its body."""

import itertools
import sys
from collections import defaultdict

import numpy as np
from msgspec import Struct

from ssescope.analyzed import Analysis
from ssescope.arrays import Floats, Ints
from ssescope.dialects import PlainSse
from ssescope.dialects.base import DONE
from ssescope.measure.buffering import cause_of_tears
from ssescope.measure.fixes import NAMING_HEADERS
from ssescope.measure.lumps import Lumps
from ssescope.message import Part
from ssescope.results import Cause, ToolCall


class Channel(Struct):
    """One run of content: the text, the reasoning, or one tool call's arguments."""

    text: str
    ends: Ints  # of each delta, in characters
    times: Floats | None  # of each delta, from the request; NaN where the recorder lagged
    call: ToolCall | None = None

    @property
    def deltas(self) -> list[str]:
        return [self.text[start:end] for start, end in itertools.pairwise([0, *self.ends.tolist()])]

    @property
    def meaning(self) -> object:
        """What a client makes of it. How arguments are spaced does not matter."""
        if self.call is None:
            return self.text
        return self.call.name, self.text if self.call.input is None else self.call.input


class Digest(Struct):
    channels: dict[str, Channel]
    outline: list[tuple[str, int]]  # runs of events: a channel's name or another event's, and how many
    block_indices: list[int | None]
    comments: int
    started: float | None  # Unix time
    last_chunk_s: float | None
    encoding: str | None
    naming_headers: dict[str, str]
    cut_by: Cause | None  # if most of its lumps end inside events
    waited_for_tcp: bool
    in_one_lump: bool

    @property
    def content(self) -> dict[str, object]:
        return {name: channel.meaning for name, channel in self.channels.items()}


def digest(analysis: Analysis) -> Digest:
    reading, timeline = analysis.reading, analysis.timeline
    times = last_chunk_s = None
    if timeline and len(timeline.chunk_times):
        times = timeline.event_times - timeline.origin
        times[timeline.in_lag(timeline.event_times)] = np.nan
        if not timeline.in_lag(timeline.chunk_times)[-1]:
            last_chunk_s = float(timeline.chunk_times[-1] - timeline.origin)

    labels = [
        sys.intern(name.decode(errors="replace")) if name else "[DONE]" if data == DONE else "data"
        for events in reading.events()
        for name, data in zip(events.names, events.data, strict=True)
    ]
    channels = {}
    for name, parts in _parts_by_channel(analysis).items():
        pieces = [piece for part in parts for piece in part.pieces]
        events = [event - 1 for part in parts for event in part.events]
        first = parts[0]
        call = ToolCall(first.id, first.name, first.input, "") if first.kind == "tool_call" else None
        ends = np.fromiter(map(len, pieces), np.int64, len(pieces)).cumsum()
        if labels:
            arrivals = None if times is None else times[events]
        else:  # an answer that was not streamed
            arrivals = None if last_chunk_s is None else np.full(len(ends), last_chunk_s)
        channels[name] = Channel("".join(part.text for part in parts), ends, arrivals, call)
        for event in events if labels else ():
            labels[event] = name
    lumps = Lumps(reading, timeline) if timeline and len(timeline.content) else None
    return Digest(
        channels=channels,
        outline=[(label, len(list(run))) for label, run in itertools.groupby(labels)],
        block_indices=[part.index for part in analysis.message.parts if part.index is not None],
        comments=len(reading.comment_offsets),
        started=timeline.origin if timeline else None,
        last_chunk_s=last_chunk_s,
        encoding=reading.body.encoding,
        naming_headers={name: reading.headers[name] for name in NAMING_HEADERS if name in reading.headers},
        cut_by=cause_of_tears(reading, lumps) if lumps else None,
        waited_for_tcp=bool(lumps and lumps.waited_for_tcp),
        in_one_lump=bool(lumps and np.count_nonzero(lumps.deltas) == 1),
    )


def _parts_by_channel(analysis: Analysis) -> dict[str, list[Part]]:
    """Named in no dialect's terms, so that a translated stream has the same channels."""
    channels: defaultdict[str, list[Part]] = defaultdict(list)
    if isinstance(analysis.reading.reader, PlainSse):
        whole = Part("text")
        for number, event in enumerate(itertools.chain.from_iterable(analysis.reading.events()), 1):
            whole.add(f"{event.data}\n", number)
        return {"event data": [whole]} if whole.pieces else {}
    calls: defaultdict[int, int] = defaultdict(int)
    for part in analysis.message.parts:
        choice = f" of choice {part.choice}" if part.choice else ""
        if part.withdrawn:
            continue
        if part.kind == "tool_call":
            calls[part.choice] += 1
            channels[f"tool call {calls[part.choice]}{choice}"].append(part)
        elif part.kind in ("text", "reasoning", "refusal") and part.text:
            channels[f"{part.kind}{choice}"].append(part)
    return channels


def shared_ends(a: str, b: str) -> tuple[int, int]:
    """How many characters two texts have in common at their start, and then at their end."""
    if a == b:
        return len(a), 0
    size = min(len(a), len(b))
    first, second = (np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32) for text in (a, b))
    start = int(np.append(first[:size] == second[:size], False).argmin())
    end = int(np.append(first[::-1][: size - start] == second[::-1][: size - start], False).argmin())
    return start, end

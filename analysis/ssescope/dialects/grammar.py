"""Dialects whose events are typed and named, and run from one start event to one ending."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, TypeVar

from msgspec import Struct

from ssescope.dialects.base import Decoded, Dialect
from ssescope.findings import clip
from ssescope.message import Part
from ssescope.results import Severity


class TypedEvent(Struct, gc=False):
    type: str | None = None
    error: Any = None

    def has_content(self) -> bool:
        raise NotImplementedError


Event = TypeVar("Event", bound=TypedEvent)
Handler = Callable[[Any, Any], None]


class GrammarDialect(Dialect[Event]):
    start_type: ClassVar[str]
    handlers: ClassVar[Mapping[str, Handler]]  # by event type
    preludes: ClassVar[tuple[str, ...]] = ()  # may come before the start event
    name_severity: ClassVar[Severity]
    _grammar: ClassVar[dict[str | None, tuple[bytes, Handler]]]

    started = False  # the start event has come
    running = False  # events are in order: after the start, or its absence has been dealt with

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._grammar = {kind: (kind.encode(), handler) for kind, handler in cls.handlers.items()}

    def consume(self, payloads: Decoded[Event]) -> None:
        for event, self.at, name, data in payloads:
            self.apply(event, name, data)

    def apply(self, event: Event, name: bytes | None, data: bytes) -> bool:
        """Returns whether the event was known, rightly named and in its place."""
        if (rule := self._grammar.get(event.type)) is None:
            self.pass_over(name, data)
            return False
        expected_name, handle = rule
        in_order = self.running and name == expected_name and not event.error
        if in_order or self._admit(event, name, data):
            handle(self, event)
        return in_order

    def _admit(self, event: Event, name: bytes | None, data: bytes) -> bool:
        """Report what is out of order about an event, and say whether to read it all the same."""
        if self.closed:
            self.report_late(f"{event.type}", event.has_content())
            return False
        if event.error or name == b"error":
            self.pass_over(name, data)
        elif not name:
            self.report("missing-event-name", f"{event.type} has no event: line.", self.name_severity)
        elif (sent_as := name.decode(errors="replace")) != event.type:
            seen = f"{event.type} is sent under the name {clip(sent_as)!r}."
            self.report("event-name-mismatch", seen, self.name_severity)
        if event.type in self.preludes:
            return True
        if not self.running and event.type != self.start_type and not self.is_resumed():
            self.report("missing-start-event", f"{event.type} comes before any {self.start_type}.")
        self.running = True
        return True

    def is_resumed(self) -> bool:
        """Whether the client asked for a stream from its middle."""
        return False

    def start(self) -> bool:
        """Note the start event; True if it is a second one."""
        again, self.started = self.started, True
        if again:
            self.report("duplicate-start-event", f"A second {self.start_type} comes in mid-stream.")
            self._output_tokens = 0
        return again

    def abandon(self, open_parts: Iterable[Part]) -> None:
        """A stream that starts again never finishes the calls that it had begun."""
        for part in open_parts:
            part.withdrawn |= part.kind == "tool_call"

    def close(self) -> None:
        self.terminal, self.closed, self.running = self.at, True, False

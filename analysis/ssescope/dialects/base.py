"""What every dialect shares: decoding payloads, and the events that belong to no grammar."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, ClassVar, Generic, TypeVar

import msgspec

from ssescope import limits
from ssescope.dialects import stop_reasons
from ssescope.findings import Findings, clip
from ssescope.lenient import DECODE_ERRORS, is_too_nested, json_values, salvage
from ssescope.message import Message, Part, PartKind
from ssescope.results import DialectName, Severity
from ssescope.sse import Events

Json = dict[str, Any]
Count = Annotated[int, msgspec.Meta(ge=0, le=10**12)]
Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
Payload = TypeVar("Payload")
# A decoded payload with its event's number, name and data.
Decoded = Iterable[tuple[Payload, int, bytes | None, bytes]]
Recognise = Callable[[Json], "type[Dialect[Any]] | None"]

DONE = b"[DONE]"
_DONE_MARKER = re.compile(rb"(?:^|(?<=\})) *\[DONE\] *$", re.MULTILINE)
_PING_TYPES = ("ping", "keepalive")
_PINGS = tuple(kind.encode() for kind in _PING_TYPES)


def is_error(payload: Json) -> bool:
    return payload.get("type") == "error" or bool(payload.get("error"))


def is_ping(payload: Json) -> bool:
    return payload.get("type") in _PING_TYPES


def describe_error(payload: Json) -> str:
    """An error's kind and message, wherever in the payload the server put them."""
    error = payload.get("error") or payload
    if not isinstance(error, dict):
        return clip(error, 120)
    kinds = [error.get(key) for key in ("status", "type", "code")]
    words = [next((kind for kind in kinds if kind and kind != "error"), None), error.get("message")]
    return clip(": ".join(str(word) for word in words if word) or "no details", 120).rstrip(".")


def split_payloads(data: bytes) -> tuple[list[Any], bool]:
    """The JSON values in an event's data, and whether they are all of it."""
    values = json_values(data)
    if len(values) == 1 or (values and all(isinstance(value, dict) for value in values)):
        return values, True
    if b"\n" not in data:
        return [], False
    lines = [line for line in data.split(b"\n") if line.startswith(b"{")]
    return [value for line in lines for value in json_values(line) if isinstance(value, dict)], False


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def as_arguments(arguments: object) -> str | None:
    """A call's arguments as JSON text, which some servers send already parsed."""
    return arguments if arguments is None or isinstance(arguments, str) else as_json(arguments)


class Dialect(Generic[Payload]):
    """One pass over a stream's events that rebuilds its message and reports what is out of order."""

    name: ClassVar[DialectName]
    path: ClassVar[re.Pattern[str]]  # of the URLs that ask for it
    decoder: ClassVar[msgspec.json.Decoder[Any]]
    ending: ClassVar[str]  # the terminal state, for messages
    calls_with_ids: ClassVar[tuple[str, ...]] = ()  # the types of call that need one

    def __init__(
        self, findings: Findings, recognise: Recognise, params: Mapping[str, object], query: str
    ) -> None:
        self.findings = findings
        self.params = params
        self.query = query
        self.message = Message()
        self.events = 0
        self.at = 0  # the number of the event being read
        self.terminal: int | None = None  # the event that reached the terminal state
        self.closed = False  # nothing may follow
        self.truncated_by: str | None = None  # a stop reason that is a token limit
        self.refused = False  # a refusal, filter or stop sequence explains an empty answer
        self.lost_content = False  # some payload was skipped, so what is absent proves nothing
        self.pings: list[int] = []
        self._recognise = recognise
        self._output_tokens = 0

    @staticmethod
    def owns(payload: Json) -> bool:
        """Whether this payload can only be of this dialect."""
        raise NotImplementedError

    def consume(self, payloads: Decoded[Payload]) -> None:
        """Apply a run of payloads, keeping `at` current. This is the analyzer's inner loop."""
        raise NotImplementedError

    def read_whole(self, answer: Json) -> None:
        """Read the answer to a call that was not streamed; reaches the terminal state if it is one."""
        raise NotImplementedError

    def on_done(self, name: bytes | None) -> None:
        """OpenAI's `[DONE]` marker has come."""

    def finish(self, failed: bool, ended_normally: bool) -> None:
        """Settle the message, and make the checks that only the whole stream allows."""

    def read(self, events: Events) -> None:
        data = self.without_too_nested(events)
        numbers, names, raws = itertools.count(self.events + 1), iter(events.names), iter(data)
        payloads = map(self.decoder.decode, data)  # one at a time, so that each is used while it is in cache
        self.events += len(data)
        while True:
            try:
                return self.consume(zip(payloads, numbers, names, raws, strict=False))
            except DECODE_ERRORS:  # `zip` has not yet taken the rest of that event
                self.at = next(numbers)
                self._read_unusual(next(names), next(raws))

    def without_too_nested(self, events: Events) -> list[bytes]:
        """The events' data, with that of each one past the limits emptied."""
        data = events.data
        long_enough = (events.ends - events.offsets > 2 * limits.JSON_DEPTH).nonzero()[0].tolist()
        for index in long_enough:
            if not is_too_nested(data[index]):
                continue
            data[index] = b""
            seen = (
                f"The event's JSON is nested over {limits.JSON_DEPTH} deep, "
                f"or holds over {limits.JSON_CONTAINERS:,} objects and arrays."
            )
            self.findings.add("limit-exceeded", seen, self.events + index + 1)
        return data

    def _read_unusual(self, name: bytes | None, data: bytes) -> None:
        """Data that is not one payload of the expected shape."""
        data, dones = _DONE_MARKER.subn(b"", data.strip())
        data = data.strip()
        values, whole = split_payloads(data)
        merged = len(values) + dones > 1
        if merged and not self.closed:
            self.report("events-merged", f"One event holds {len(values) + dones} payloads.")
        if name == b"error" and not merged and not (values and isinstance(values[0], dict)):
            self.fail({"error": data.decode(errors="replace")})
        elif not values and (name in _PINGS or data in _PINGS):
            self.pings.append(self.at)
        elif data and not whole and not self.closed:
            self.lost_content = True
            twice = data.startswith(b"data:")
            self.report("invalid-json", "The data: prefix is doubled." if twice else "The data is not JSON.")
        for value in values:
            if isinstance(value, dict):
                # Of merged events only the last name is left, and it says nothing about the others.
                self.read_payload(value, str(value.get("type")).encode() if merged and name else name)
        if dones:
            self.on_done(None if merged else name)

    def read_payload(self, value: Json, name: bytes | None = None) -> None:
        payload = salvage(value, self.decoder.type)
        self.consume([(payload, self.at, name, msgspec.json.encode(value))])

    def pass_over(self, name: bytes | None, data: bytes) -> None:
        """A payload outside the grammar: an error, a ping, another dialect's, or of a type yet unknown."""
        payload: Json = next(iter(json_values(data)), {})
        if name == b"error" or is_error(payload):
            self.fail(payload)
        elif is_ping(payload) or name in _PINGS:
            self.pings.append(self.at)
        elif (owner := self._recognise(payload)) and owner is not type(self):
            self.lost_content = True
            self.report("foreign-event", f"An event of {owner.name} comes in a stream of {self.name}.")

    def report(self, code: str, seen: str, severity: Severity | None = None) -> None:
        self.findings.add(code, seen, self.at, severity=severity)

    def report_late(self, what: str, has_content: bool) -> None:
        seen = f"{what} comes after the stream's ending at event {self.terminal}."
        self.report("event-after-terminal", seen, "error" if has_content else "warning")

    def fail(self, payload: Json) -> None:
        error = describe_error(payload)
        self.message.error = self.message.error or error
        self.report("error-event", f"The server reported an error ({error}).")

    def stop(self, reason: str) -> None:
        self.message.stop_reason = reason
        self.truncated_by = reason if reason in stop_reasons.TOKEN_LIMITS else self.truncated_by
        self.refused |= reason in stop_reasons.EXPLAIN_SILENCE
        if reason in stop_reasons.FAILURES and self.message.error is None:
            self.fail({"error": f"the stop reason is {reason}"})

    def start_part(
        self, kind: PartKind, type_name: str | None, index: int | None = None, choice: int = 0
    ) -> Part:
        part = Part(kind, type_name, index, choice, first_event=self.at)
        self.message.parts.append(part)
        return part

    def note_output_count(self, output_tokens: int | None) -> None:
        """Counts are running totals, so none may be below an earlier one."""
        if output_tokens is not None:
            if output_tokens < self._output_tokens:
                seen = f"The output count falls from {self._output_tokens:,} to {output_tokens:,}."
                self.report("usage-implausible", seen)
            self._output_tokens = output_tokens

    def require_usage(self) -> None:
        if self.terminal and not self.message.bill.items:
            self.findings.add("usage-missing", "The answer ends and no usage came.", self.terminal)

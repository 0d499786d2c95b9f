"""The tables' columns. The DataFrames, the exports and their reference in the docs all come from here."""

from collections.abc import Callable
from typing import Literal, NamedTuple, get_args

from ssescope.analyzed import Analysis
from ssescope.results import Cause, DialectName, Outcome, Severity, Verdict
from ssescope.views.arrays import Arrays, chunk_arrays, event_arrays, event_arrays_with_content
from ssescope.views.trace import CONTENT_KINDS

Type = Literal["category", "string", "Int64", "Float64", "boolean", "datetime"]


class Column(NamedTuple):
    name: str
    type: Type
    meaning: str
    path: str | None = None  # in a stream's result, where that is not the name
    categories: tuple[str, ...] = ()  # where they are fixed


class Table(NamedTuple):
    name: str
    columns: tuple[Column, ...]
    extract: Callable[[Analysis], Arrays] | None = None  # None where the results hold all that it shows


def _one_of(name: str, choices: object, meaning: str, path: str | None = None) -> Column:
    return Column(name, "category", meaning, path, get_args(choices))


def _tokens(name: str, meaning: str) -> Column:
    return Column(f"{name}_tokens", "Int64", meaning, f"usage.{name}")


def _timing(name: str, meaning: str) -> Column:
    return Column(name, "Float64", meaning, f"timing.{name}")


KEYS = (
    Column("file", "category", "The path, as it was given."),
    Column("id", "category", "The stream's whole id, which is scoped to its file."),
)
_ARRIVAL = (
    Column("arrived_at", "datetime", "When it had arrived whole."),
    Column("time_s", "Float64", "The same, counted from the request."),
)

STREAMS = Table(
    "streams",
    (
        *KEYS,
        Column("label", "category", "The recording run's label."),
        Column("started_at", "datetime", "When the request had been received."),
        Column("ended_at", "datetime", "When the transport ended."),
        Column("host", "category", "The URL's host and port."),
        Column("path", "category", "The URL's path, without its query."),
        _one_of("dialect", DialectName, "Recognised by content."),
        Column("streaming", "boolean", "False for a call that asked for no stream."),
        Column("model", "category", "The model that answered."),
        Column("requested_model", "category", "The model that was asked for."),
        Column("request_id", "string", "The vendor's id, from the response headers."),
        Column("message_id", "string", "The answer's own id."),
        Column("request_sha256", "string", "The hash of the request body."),
        Column("status", "Int64", "The HTTP status."),
        _one_of("outcome", Outcome, "How the answer ended."),
        Column("end_reason", "category", "How the transport ended."),
        Column("stop_reason", "category", "The provider's own word."),
        Column("events", "Int64", "SSE events, pings and `[DONE]` included."),
        _tokens("input", "Input that was neither read from the cache nor written to it."),
        _tokens("cache_read", "Input read from the cache."),
        _tokens("cache_write", "Input written to the cache."),
        _tokens("cache_write_5m", "The part of that written for 5 minutes."),
        _tokens("cache_write_1h", "The part written for an hour."),
        _tokens("output", "Output, reasoning included."),
        _tokens("reasoning", "The part of that which is reasoning."),
        Column("usage_is_lower_bound", "boolean", "The stream ended before its final count."),
        Column("cost_usd", "Float64", "At list prices."),
        Column("stated_cost_usd", "Float64", "What a gateway says it charged."),
        Column("retry_of", "string", "The id of the unfinished attempt that this call repeats."),
        _timing("headers_s", "From the request to the response headers."),
        _timing("ttft_s", "To the first event with text, reasoning or tool input."),
        _timing("first_text_s", "To the first event with answer text."),
        _timing("last_token_s", "To the last event with content."),
        _timing("duration_s", "To the last event. A lower bound if the stream was cut."),
        _timing("tokens_per_s", "NA where delivery or hidden reasoning would make it a fiction."),
        _timing("inter_token_s", "Its inverse."),
        _timing("gap_p50_s", "The median gap between events with content."),
        _timing("gap_p95_s", "Their 95th percentile."),
        _timing("gap_p99_s", "Their 99th percentile."),
        _timing("gap_max_s", "The longest of them."),
        _timing("silence_max_s", "The longest time with no bytes at all."),
        _one_of("verdict", Verdict, "How it was delivered.", "buffering.verdict"),
        _one_of("cause", Cause, "What held it back.", "buffering.cause"),
        Column("evidence", "string", "What the verdict rests on.", "buffering.evidence"),
        Column("fix", "string", "What to try.", "buffering.fix"),
    ),
)
EVENTS = Table(
    "events",
    (
        *KEYS,
        Column("event", "Int64", "Its number in the stream, from 1."),
        Column("name", "category", "Its `event:` field."),
        Column("kind", "category", "The content it carries, if any.", categories=CONTENT_KINDS),
        Column("characters", "Int64", "How much content it carries."),
        *_ARRIVAL,
        Column("gap_s", "Float64", "Since the last event with content. NA for an event without."),
        Column("offset", "Int64", "Its first byte in the decoded body."),
        Column("size_bytes", "Int64", "Its size, framing included."),
        Column("chunk", "Int64", "The chunk that completed it."),
    ),
    event_arrays,
)
EVENTS_WITH_CONTENT = Table(
    "events",
    (
        *EVENTS.columns,
        Column("text", "string", "The content it carries."),
        Column("data", "string", "Its `data:` field."),
    ),
    event_arrays_with_content,
)
CHUNKS = Table(
    "chunks",
    (
        *KEYS,
        Column("chunk", "Int64", "Its number in the stream, from 1."),
        *_ARRIVAL,
        Column("gap_s", "Float64", "Since the chunk before."),
        Column("size_bytes", "Int64", "Its size as it arrived, compressed or not."),
        Column("offset", "Int64", "Where its bytes start in the decoded body."),
        Column("decoded_bytes", "Int64", "How many decoded bytes it made readable."),
        Column("events", "Int64", "How many events it completed."),
    ),
    chunk_arrays,
)
FINDINGS = Table(
    "findings",
    (
        *KEYS,
        Column("code", "category", "The [rule](rules.md)."),
        _one_of("severity", Severity, "How bad it is."),
        Column("message", "string", "What was seen, and what a client does with it."),
        Column("event", "Int64", "The event where it was first seen."),
        Column("offset", "Int64", "The byte of the decoded body."),
        Column("excerpt", "string", "A short piece of the body there."),
        Column("count", "Int64", "How often it was seen."),
        Column("line", "Int64", "For a fault of the file itself, which has no `id`."),
    ),
)
TABLES = {table.name: table for table in (STREAMS, EVENTS, CHUNKS, FINDINGS)}


def reference() -> str:
    """The part of docs/python.md that lists the columns."""
    lines = []
    for table in TABLES.values():
        lines += [f"### `{table.name}`", "", "| column | type | meaning |", "| --- | --- | --- |"]
        for column in table.columns:
            choices = ", ".join(f"`{category}`" for category in column.categories)
            meaning = f"{column.meaning} One of {choices}." if choices else column.meaning
            lines.append(f"| `{column.name}` | {column.type} | {meaning} |")
        lines.append("")
    return "\n".join(lines)

"""What the analysis says about a stream. A figure that cannot be known is None, never 0."""

from typing import Any, Literal

from msgspec import Struct

Severity = Literal["error", "warning", "info"]
Outcome = Literal["complete", "truncated", "failed", "incomplete", "cancelled"]
DialectName = Literal["anthropic", "openai-chat", "openai-responses", "gemini", "sse"]
Verdict = Literal["streamed", "batched", "buffered", "inconclusive"]
Cause = Literal["whole-response", "size", "timer", "compression", "fake-streaming"]


class Finding(Struct, gc=False):
    """A rule's first match in a stream, and how often it matched."""

    code: str
    severity: Severity
    message: str
    event: int | None = None  # counted from 1
    offset: int | None = None  # in bytes of the decoded body
    excerpt: str | None = None
    count: int = 1


class FileFinding(Struct, gc=False):
    """A fault of the capture file itself."""

    code: str
    severity: Severity
    message: str
    file: str
    line: int | None = None
    count: int = 1


class Usage(Struct, gc=False):
    """Billable tokens. `input` excludes both cache counts, and `output` includes `reasoning`."""

    input: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    cache_write_5m: int | None = None
    cache_write_1h: int | None = None
    output: int | None = None
    reasoning: int | None = None


class Timing(Struct, gc=False):
    """Seconds from the request, and between the events that carry generated content."""

    headers_s: float | None = None
    ttft_s: float | None = None
    first_text_s: float | None = None
    last_token_s: float | None = None
    duration_s: float | None = None
    tokens_per_s: float | None = None
    inter_token_s: float | None = None
    gap_p50_s: float | None = None
    gap_p95_s: float | None = None
    gap_p99_s: float | None = None
    gap_max_s: float | None = None
    silence_max_s: float | None = None


class Buffering(Struct, gc=False):
    verdict: Verdict
    cause: Cause | None
    evidence: str
    fix: str | None = None


class ToolCall(Struct):
    """A call that the client must run. `input` is None if `arguments` is not one JSON object."""

    id: str | None
    name: str | None
    input: dict[str, Any] | None
    arguments: str


class StreamResult(Struct, kw_only=True):
    file: str
    id: str
    label: str | None
    started_at: str | None  # ISO 8601 in UTC, to the millisecond, so text order is time order
    ended_at: str | None
    host: str | None
    path: str | None
    dialect: DialectName
    streaming: bool  # False for a call that asked for no stream
    model: str | None
    requested_model: str | None
    request_id: str | None
    message_id: str | None
    request_sha256: str | None
    status: int | None
    outcome: Outcome
    end_reason: str | None  # of the transport alone
    stop_reason: str | None
    events: int
    usage: Usage | None
    usage_is_lower_bound: bool
    cost_usd: float | None
    stated_cost_usd: float | None  # what a gateway says it charged
    retry_of: str | None = None  # the id of the unfinished attempt that this one repeats
    timing: Timing | None
    buffering: Buffering | None  # None unless `streaming`
    findings: list[Finding]

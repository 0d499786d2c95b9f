"""Record LLM event streams, chunk by chunk with arrival times, as mitmproxy passes them on.

    mitmdump -s record_sse.py --set sse_capture=capture.jsonl --mode reverse:https://api.anthropic.com

Load it after any other script. It is one file, and needs only the standard library and mitmproxy,
so that it also runs in mitmproxy's standalone builds.
"""

# mypy: allow-untyped-calls

import asyncio
import base64
import fnmatch
import gc
import hashlib
import ipaddress
import json
import logging
import math
import os
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from json.encoder import encode_basestring_ascii
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mitmproxy import connection, ctx, exceptions, flowfilter, http, version
from mitmproxy.addonmanager import Loader
from mitmproxy.net.http.url import hostport
from mitmproxy.proxy import mode_specs, server
from mitmproxy.utils.strutils import escape_control_characters

RECORDER = f"ssescope 0.1.0, mitmproxy {version.VERSION}"
FORMAT_VERSION = 1

TICK_SECONDS = 0.010
LAG_SECONDS = 0.025  # a tick this long in coming means that the recorder was blocked
IDLE_SECONDS = 24 * 3600  # mitmproxy's own 600 would cut a model that thinks in silence
HELD_REQUEST_BYTES = 256 << 10
KEPT_BODY_BYTES = 32 << 20
OUTLINE_BYTES = 1 << 20
SETTING_BYTES = 512

EVENT_STREAM = "text/event-stream"
REDACTED = "[redacted]"

KEPT_HEADERS = """
    accept accept-encoding cache-control connection content-encoding content-length content-type date
    last-event-id transfer-encoding upgrade user-agent vary
    request-id *-request-id x-amzn-requestid x-correlation-id x-generation-id traceparent
    session-id session_id x-session-id x-claude-code-session-id mcp-session-id mcp-protocol-version
    retry-after retry-after-ms x-should-retry anthropic-ratelimit-* ratelimit ratelimit-policy
    *ratelimit-limit* *ratelimit-remaining* *ratelimit-reset*
    anthropic-beta anthropic-version openai-beta openai-model openai-processing-ms openai-version
    x-stainless-lang x-stainless-package-version x-stainless-retry-count x-stainless-*timeout
    age server server-timing via x-powered-by x-accel-buffering x-cache x-served-by x-varnish
    cf-cache-status cf-ray cf-aig-cache-status x-amz-cf-id x-amz-cf-pop x-azure-ref x-vercel-id
    x-envoy-upstream-service-time x-kong-*-latency
    x-litellm-call-id x-litellm-model-id x-litellm-model-group x-litellm-version x-litellm-attempted-*
    x-litellm-response-cost x-litellm-*-duration-ms
"""
KEPT_SEGMENTS = "chatcmpl-* msg_* resp_* run_* thread_*"  # ids in a path, which look like keys
KEPT_QUERY = "alt api-version beta include_obfuscation starting_after stream"
KEPT_SETTINGS = """
    model stream stream_options.include_usage stream_options.include_obfuscation
    stream_options.continuous_usage_stats n best_of background store
    max_tokens max_completion_tokens max_output_tokens max_tool_calls truncation
    temperature top_k top_p seed frequency_penalty presence_penalty logprobs top_logprobs
    service_tier speed inference_geo prompt_cache_retention cache_control.type cache_control.ttl
    thinking.type thinking.budget_tokens thinking.display output_config.effort
    reasoning_effort reasoning.effort reasoning.summary reasoning.max_tokens reasoning.enabled
    reasoning.exclude include_reasoning enable_thinking chat_template_kwargs.enable_thinking
    verbosity text.verbosity text.format.type response_format.type usage.include
    tool_choice tool_choice.type parallel_tool_calls anthropic_version
    generationConfig.candidateCount generationConfig.maxOutputTokens generationConfig.temperature
    generationConfig.topK generationConfig.topP generationConfig.responseMimeType
    generationConfig.thinkingConfig.thinkingBudget generationConfig.thinkingConfig.thinkingLevel
    generationConfig.thinkingConfig.includeThoughts
"""

MODEL_PATH = re.compile(
    r"(/v1/messages|/chat/completions|/responses|:generateContent|/claude[^/]*:rawPredict)/?$"
)
STREAM_PATH = re.compile(r":stream(GenerateContent|RawPredict)|/responses/.*[?&]stream=true")
KEY = re.compile(r".{16,}|(?=.*\d)(?=.*\D).{7,}")  # a short word would turn up in answers by chance
PROMPT_KEYS = {"model", "messages", "input", "prompt", "contents"}

Record = dict[str, Any]

logger = logging.getLogger("ssescope")


def report(level: int, message: str, **facts: object) -> None:
    """Tell the user. `facts` says the same to a program that runs mitmdump."""
    # mitmdump exits when it cannot print, as when its output goes to the disk that just filled up.
    with suppress(OSError, SystemExit):
        logger.log(level, escape_control_characters(message), extra={"facts": facts})
        sys.stdout.flush()


# What may be stored


class AllowList:
    """Names whose values are safe to store: shell-style patterns, blind to case and underscores.

    Gemini takes both `topK` and `top_k`.
    """

    def __init__(self, defaults: str, extra: Sequence[str]) -> None:
        patterns = (fnmatch.translate(name.replace("_", "")) for name in [*defaults.split(), *extra])
        self._pattern = re.compile("|".join(patterns), re.IGNORECASE)

    def __contains__(self, name: str) -> bool:
        return bool(self._pattern.match(name.replace("_", "")))


class Privacy:
    """Reduces a request or response to the parts that are known to hold no secret."""

    _KEY_LIKE = re.compile(r"^sk-|[=;]|:.*@|[A-Za-z]{25}|(?=[A-Za-z]*\d)[A-Za-z\d]{12}")

    def __init__(self, extra: Sequence[str]) -> None:
        self._headers = AllowList(KEPT_HEADERS, extra)
        self._query = AllowList(KEPT_QUERY, extra)
        self._settings = AllowList(KEPT_SETTINGS, extra)
        self._segments = AllowList(KEPT_SEGMENTS, extra)

    def headers(self, headers: http.Headers) -> list[tuple[str, str]]:
        pairs = headers.items(multi=True)
        return [(name, value if name in self._headers else REDACTED) for name, value in pairs]

    def url(self, request: http.Request) -> str:
        path, mark, query = request.path.partition("#")[0].partition("?")
        host = request.host.rpartition("@")[2]
        authority = hostport(request.scheme, f"[{host}]" if is_bare_ipv6(host) else host, request.port)
        path = "/".join(map(self._path_segment, path.split("/")))
        query = "&".join(map(self._query_field, filter(None, re.split("[&;]", query))))
        return f"{request.scheme}://{authority}{path}{mark}{query}"

    def settings(self, body: Record, prefix: str = "") -> Record:
        kept: Record = {}
        for name, value in body.items():
            if isinstance(value, dict):
                if inner := self.settings(value, f"{prefix}{name}."):
                    kept[name] = inner
            elif is_scalar(value) and prefix + name in self._settings:
                kept[name] = value
        return kept

    def _path_segment(self, segment: str) -> str:
        """Some servers, MCP's above all, take their key as a part of the path."""
        text = unquote(segment)
        return REDACTED if self._KEY_LIKE.search(text) and text not in self._segments else segment

    def _query_field(self, field: str) -> str:
        name, _, value = field.partition("=")
        if name in self._query:
            return field
        return f"{name}={REDACTED}" if value.strip("=") else REDACTED  # a lone name may be the key


def is_bare_ipv6(host: str) -> bool:
    return ":" in host and not host.startswith("[")


def is_scalar(value: object) -> bool:
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int)


def credentials(request: http.Request) -> list[bytes]:
    """The keys that a request carries, to be masked where a server says them back."""
    fields = [*request.headers.items(), *request.query.items()]
    values = (value for name, value in fields if re.search("auth|key|secret|token", name, re.IGNORECASE))
    words = (word for value in values for word in value.split())
    return [word.encode(errors="replace") for word in words if KEY.fullmatch(word)]


def mask(data: bytes, secrets: Iterable[bytes]) -> bytes:
    for secret in secrets:
        data = data.replace(secret, b"*" * len(secret))
    return data


QUOTED_TRAFFIC = re.compile(
    r"""\bb'(\\.|[^'\\])*'?  |  \bb"(\\.|[^"\\])*"?  # the repr of bytes
      | (?<=://)[^/\s]*(?=@)                         # a URL's user and password
      | (?<=\S\?)\S+                                 # a query string""",
    re.VERBOSE,
)
CHATTER = re.compile(r"(client|server) (dis)?connect\b|Streaming (request to|response from) ")


def scrub(message: str) -> str:
    """mitmproxy's messages quote the bytes that it could not parse, keys and cookies included."""
    return QUOTED_TRAFFIC.sub(REDACTED, message)


def scrub_log(record: logging.LogRecord) -> bool:
    if record.name != logger.name:
        record.msg, record.args = scrub(record.getMessage()), None
    return not CHATTER.match(record.msg)


# Reading a request as it passes


class Outline:
    """A JSON object less its arrays and long strings, built piece by piece.

    A prompt is all arrays and long strings, so what is left is small and holds the settings.
    Parsing a 20 MB request whole would stall every other stream for half a second.
    """

    _BRACKET = re.compile(rb"([][])")

    def __init__(self) -> None:
        self._text = bytearray()
        self._open_string = b""
        self._depth = 0

    def feed(self, data: bytes) -> None:
        if self._is_hopeless():
            return
        # With these two escapes spelt another way, every quote opens or closes a string.
        data = (self._open_string + data).replace(rb"\\", rb"\u005c").replace(rb"\"", rb"\u0022")
        parts = data.split(b'"')
        self._open_string = b"" if len(parts) % 2 else b'"' + parts.pop()[-SETTING_BYTES - 1 :]
        strings, passed = parts[1::2], 0
        for run in self._BRACKET.split(b'"'.join(parts[::2])):  # a quote now stands for a whole string
            if run == b"[":
                self._text += b"" if self._depth else b"null"
                self._depth += 1
            elif run == b"]":
                self._depth -= 1
            elif self._depth:
                passed += run.count(b'"')
            else:
                first, *others = run.split(b'"')
                self._text += first
                for after in others:
                    string = strings[passed]
                    self._text += b'"%s"%s' % (string if len(string) <= SETTING_BYTES else b"", after)
                    passed += 1

    def parse(self) -> Record | None:
        with suppress(ValueError, RecursionError):
            if not self._is_hopeless() and isinstance(body := json.loads(self._text), dict):
                return body
        return None

    def _is_hopeless(self) -> bool:
        return len(self._text) > OUTLINE_BYTES or self._text[:64].lstrip()[:1] not in b"{"


class RequestBody:
    """What is learnt from a request's body without holding it up."""

    def __init__(self, keep: bool) -> None:
        self.outline = Outline()
        self.is_whole = False
        self._hash = hashlib.sha256()
        self._size = 0
        self._kept = bytearray() if keep else None

    def feed(self, data: bytes, decoded: bytes | None = None) -> None:
        self.outline.feed(decoded or data)
        self._hash.update(data)
        self._size += len(data)
        if self._size > KEPT_BODY_BYTES:
            self._kept = None
        if self._kept is not None:
            self._kept += data

    def fields(self) -> Record:
        if not (self.is_whole and self._size):
            return {}
        fields: Record = {"body_sha256": self._hash.hexdigest(), "body_bytes": self._size}
        if self._kept:
            try:
                fields["body"] = self._kept.decode()
            except UnicodeDecodeError:
                fields["body_base64"] = base64.b64encode(self._kept).decode()
        return fields


def wants_recording(request: http.Request, body: Record | None) -> bool:
    """Whether a request asks for a stream or calls a model, and so any answer to it matters."""
    accept = request.headers.get("accept", "").lower()
    return bool(
        (body and body.get("stream") is True)
        or STREAM_PATH.search(request.path)
        or (EVENT_STREAM in accept and "application/json" not in accept)
        or (has_model_path(request) and (body is None or PROMPT_KEYS & body.keys()))
    )


def has_model_path(request: http.Request) -> bool:
    return request.method == "POST" and bool(MODEL_PATH.search(unquote(request.path.partition("?")[0])))


def should_hold(request: http.Request) -> bool:
    """Whether to read a request whole before connecting, so that it is known even if that fails."""
    length = request.headers.get("content-length", "")
    is_small = length.isdecimal() and int(length) <= HELD_REQUEST_BYTES
    content_type = request.headers.get("content-type", "json").lower()
    may_be_json = "json" in content_type or "urlencoded" in content_type  # as `curl -d` labels anything
    return is_small and (may_be_json or has_model_path(request))


def tap(message: http.Message, listener: Callable[[bytes], None]) -> None:
    """Pass a body on as it arrives, showing each piece to `listener` first."""
    earlier = message.stream if callable(message.stream) else None

    def relay(data: bytes) -> bytes | Iterable[bytes]:
        if data:
            try:
                listener(data)
            except Exception:  # or mitmproxy would drop the piece from the user's traffic
                logger.exception("ssescope could not record a piece of a body.")
        # An empty piece would end a chunked HTTP/1 body.
        if earlier is None:
            return data or ()
        changed = earlier(data)
        return filter(None, [changed] if isinstance(changed, bytes) else changed)

    message.stream = relay


def end_reason(flow: http.HTTPFlow, message: str) -> str:
    if not flow.client_conn.connected:
        return "client_closed"
    if "stream reset" in message:  # mitmproxy words a reset from either side alike
        return "client_closed" if "CANCEL" in message else "upstream_closed"
    if message == "Connection killed.":
        return "error"
    return "upstream_closed" if flow.response or "closed" in message else "error"


# Writing the capture


def encode(record: Record) -> bytes:
    return json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode(errors="replace") + b"\n"


class CaptureFile:
    """Appends each line with one unbuffered write, so that a killed recorder loses nothing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = open(path, "ab", buffering=0, opener=self._open_private)  # noqa: SIM115
        self._is_torn = False
        self._is_failing = False
        self.start = self.size()
        if self.start and path.is_file():
            with path.open("rb") as existing:
                if existing.read(2) == b"\x1f\x8b":
                    raise OSError("it is gzipped, and cannot be appended to")
                existing.seek(-1, os.SEEK_END)
                self._is_torn = existing.read(1) != b"\n"
        if path.is_file():
            with suppress(PermissionError):  # someone else's file, or a file system without modes
                path.chmod(0o600)

    @staticmethod
    def _open_private(path: str, flags: int) -> int:
        return os.open(path, flags, 0o600)

    def size(self) -> int:
        return os.fstat(self._file.fileno()).st_size

    def write(self, line: bytes) -> None:
        if self._is_torn:
            line = b"\n" + line
        while (written := self._file.write(line)) < len(line):
            self._is_torn = line[written - 1 : written] != b"\n"
            line = line[written:]
        self._is_torn = False

    def try_write(self, line: bytes) -> bool:
        try:
            self.write(line)
        except OSError as problem:
            if not self._is_failing:
                consequence = "Traffic goes on, but is NOT BEING RECORDED."
                report(logging.ERROR, f"{unwritable(self.path, problem)} {consequence}")
            self._is_failing = True
        else:
            self._is_failing = False
        return not self._is_failing

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()


def unwritable(path: Path | str, problem: OSError) -> str:
    return f"Cannot write the capture {path}: {problem.strerror or problem}."


class Capture:
    """A run's clock and its files: the one that takes new streams, and those with streams still open."""

    def __init__(self) -> None:
        self._anchor = time.time() - time.perf_counter()
        self._current: CaptureFile | None = None
        self._open_streams: Counter[CaptureFile] = Counter()
        self._last_tick = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def now(self) -> float:
        """The time. A stall that has just ended is written down first, ahead of all that it delayed."""
        now = self._anchor + time.perf_counter()
        if self._timer and now - self._last_tick > LAG_SECONDS:
            lag = encode({"type": "lag", "t": round(now, 6), "seconds": round(now - self._last_tick, 6)})
            self._last_tick = now
            for file in self._open_streams:
                file.try_write(lag)
        return now

    def rotate(self) -> CaptureFile:
        """Make current the file that the path option names at this moment."""
        pattern = Path(ctx.options.sse_capture).expanduser()
        path = Path(time.strftime(str(pattern)))
        if self._current and self._current.path == path and path.exists():
            return self._current
        if path != pattern:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
        file = CaptureFile(path)
        header = {"type": "header", "t": round(self.now(), 6), "version": FORMAT_VERSION}
        label = {"label": ctx.options.sse_label} if ctx.options.sse_label else {}
        file.write(encode(header | {"recorder": RECORDER} | label))
        previous, self._current = self._current, file
        self._close_if_idle(previous)
        report(logging.INFO, f"Recording to {path}.", event="file", file=str(path))
        return file

    def acquire(self) -> CaptureFile:
        """The file for a new stream, held open until `release`."""
        assert self._current
        try:
            self.rotate()
        except OSError as problem:
            consequence = f"Staying with {self._current.path}."
            report(logging.ERROR, f"{unwritable(ctx.options.sse_capture, problem)} {consequence}")
        self._open_streams[self._current] += 1
        if not self._timer:
            self._tick()
        return self._current

    def release(self, file: CaptureFile) -> None:
        self._open_streams -= Counter([file])
        self._close_if_idle(file)
        if self._timer and not self._open_streams:
            self._timer.cancel()
            self._timer = None

    def close(self) -> None:
        previous, self._current = self._current, None
        self._close_if_idle(previous)

    def _close_if_idle(self, file: CaptureFile | None) -> None:
        if file and file is not self._current and file not in self._open_streams:
            file.close()

    def _tick(self) -> None:
        self._last_tick = self.now()
        self._timer = asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick)


class Stream:
    """One recorded exchange. Once a record is lost it writes only its end: a hole would mislead."""

    def __init__(self, capture: Capture, t: float, request: Record, secrets: list[bytes]) -> None:
        self._id = os.urandom(8).hex()
        self._capture = capture
        self._file = capture.acquire()
        self._secrets = secrets
        self._title = f"{request['method']} {request['url']}"
        self._status: int | None = None
        self._is_encoded = False
        self._is_open = self._is_on_disk = self._write("request", t, request)
        self.has_chunks = False

    def response(self, response: http.Response, headers: list[tuple[str, str]]) -> None:
        self._status = response.status_code
        self._is_encoded = response.headers.get("content-encoding", "").lower() not in ("", "identity")
        if self._is_open:
            fields = {"status": self._status, "headers": headers}
            self._is_open = self._write("response", self._capture.now(), fields)

    def chunk(self, data: bytes) -> None:
        if not self._is_open:
            return
        t = self._capture.now()
        self.has_chunks = True
        data = mask(data, self._secrets)
        line = f'{{"type":"chunk","stream":"{self._id}","t":{t:.6f},{self._payload(data)}}}\n'
        self._is_open = self._file.try_write(line.encode())

    def end(self, reason: str, error: str | None = None) -> None:
        if not self._is_open:
            reason, error = "shutdown", "the recorder could not write the rest of this stream"
        if self._is_on_disk:
            self._write("end", self._capture.now(), {"reason": reason} | ({"error": error} if error else {}))
            message = f"{self._id[:6]} {self._title}: {self._status or 'no response'}, {reason}"
            message = mask(message.encode(errors="replace"), self._secrets).decode()
            place = {"file": str(self._file.path), "start": self._file.start, "stop": self._file.size()}
            report(logging.INFO, message, event="stream", stream=self._id, **place)
        self._is_open = False
        self._capture.release(self._file)

    def _payload(self, data: bytes) -> str:
        if not self._is_encoded:
            try:
                return '"text":' + encode_basestring_ascii(data.decode())
            except UnicodeDecodeError:
                pass
        return f'"base64":"{base64.b64encode(data).decode()}"'

    def _write(self, kind: str, t: float, fields: Record) -> bool:
        line = encode({"type": kind, "stream": self._id, "t": round(t, 6)} | fields)
        return self._file.try_write(mask(line, self._secrets))


# The addon


class Exchange:
    """A request in flight, which becomes a stream if it turns out to be worth recording."""

    def __init__(self, t: float) -> None:
        self.t = t
        self.body = RequestBody(keep=ctx.options.sse_request_bodies)
        self.stream: Stream | None = None
        self.relay: object = None


class RecordSse:
    def __init__(self) -> None:
        self._capture = Capture()
        self._privacy = Privacy([])
        self._filter: flowfilter.TFilter | None = None
        self._exchanges: dict[str, Exchange] = {}
        self._unreadable: Counter[str] = Counter()
        self._is_running = False

    def load(self, loader: Loader) -> None:
        loader.add_option(
            "sse_capture", str, "capture.jsonl", "The capture to append to. A strftime pattern rotates files."
        )
        loader.add_option("sse_label", str, "", "A name for this run, such as a machine or a release.")
        loader.add_option("sse_filter", str, "", "Record only the flows that match this filter expression.")
        loader.add_option(
            "sse_keep",
            Sequence[str],
            [],
            "Also store the value of this header, query parameter or request setting. * is a wildcard.",
        )
        loader.add_option("sse_request_bodies", bool, False, "Store request bodies, and so prompts.")

        for handler in logging.getLogger().handlers:
            handler.addFilter(scrub_log)
        # The flow list would print whole URLs, keys included.
        for name, value in {"flow_detail": 0, "tcp_timeout": IDLE_SECONDS}.items():
            if name in ctx.options and not ctx.options.has_changed(name):
                setattr(ctx.options, name, value)
        ctx.options.stream_large_bodies = None  # it would pass requests on unseen
        if hasattr(server, "TCP_TIMEOUT"):  # mitmproxy 11 has no option for it
            server.TCP_TIMEOUT = IDLE_SECONDS

    def configure(self, updated: set[str]) -> None:
        self._privacy = Privacy(ctx.options.sse_keep)
        try:
            self._filter = flowfilter.parse(ctx.options.sse_filter) if ctx.options.sse_filter else None
            if "sse_capture" in updated:
                self._capture.rotate()
        except ValueError as problem:
            self._refuse(f"{problem}.")
        except OSError as problem:
            self._refuse(unwritable(ctx.options.sse_capture, problem))

    def running(self) -> None:
        self._is_running = True
        gc.freeze()  # a full collection would otherwise stall every stream for 60 ms or more

    def done(self) -> None:
        self._is_running = False  # hooks go on firing, with false endings
        while self._exchanges:
            if stream := self._exchanges.popitem()[1].stream:
                stream.end("shutdown")
        self._capture.close()
        for kind, count in self._unreadable.items():
            report(logging.WARNING, f"Passed on but not recorded: {count} {kind}{'s' * (count > 1)}.")

    def client_connected(self, client: connection.Client) -> None:
        mode = client.proxy_mode
        is_private = isinstance(mode, mode_specs.LocalMode | mode_specs.WireGuardMode)
        if is_private or ctx.options.listen_host or mode.custom_listen_host is not None:
            return
        address = ipaddress.ip_address(client.peername[0].removeprefix("::ffff:"))
        if not address.is_loopback:
            client.error = "Not on this machine."
            report(logging.WARNING, f"Turned away {address}. To serve other machines, set --listen-host.")

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if self._is_running:
            exchange = self._exchanges[flow.id] = Exchange(self._capture.now())
            if flow.request.stream or not should_hold(flow.request):
                tap(flow.request, exchange.body.feed)

    def request(self, flow: http.HTTPFlow) -> None:
        if exchange := self._exchanges.get(flow.id):
            exchange.t = self._capture.now()
            if flow.request.raw_content:
                exchange.body.feed(flow.request.raw_content, flow.request.get_content(strict=False))
            exchange.body.is_whole = True
            self._consider(flow, exchange)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        response = flow.response
        response.stream = response.stream or True
        if not (exchange := self._exchanges.get(flow.id)):
            return
        content_type = response.headers.get("content-type", "").lower()
        if stream := self._consider(flow, exchange, is_event_stream=EVENT_STREAM in content_type):
            stream.response(response, self._privacy.headers(response.headers))
            tap(response, stream.chunk)
            exchange.relay = response.stream
            return
        del self._exchanges[flow.id]
        if response.status_code == 101 and response.headers.get("upgrade", "").lower() == "websocket":
            self._unreadable["WebSocket"] += 1
        elif "vnd.amazon.eventstream" in content_type:
            self._unreadable["Bedrock binary stream"] += 1

    def response(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        if not ((exchange := self._exchanges.pop(flow.id, None)) and (stream := exchange.stream)):
            return
        if flow.response.raw_content and not stream.has_chunks:
            stream.chunk(flow.response.raw_content)  # another script answered, or held the body
        if stream.has_chunks or flow.response.stream is exchange.relay:
            stream.end("complete")
        else:
            report(logging.WARNING, "A later script took over a stream. Load record_sse.py last.")
            stream.end("shutdown", "another script took over the body")

    def error(self, flow: http.HTTPFlow) -> None:
        if (exchange := self._exchanges.pop(flow.id, None)) and (stream := self._consider(flow, exchange)):
            message = flow.error.msg if flow.error else ""
            stream.end(end_reason(flow, message), scrub(message))

    def _consider(
        self, flow: http.HTTPFlow, exchange: Exchange, is_event_stream: bool = False
    ) -> Stream | None:
        """The exchange's stream, begun now if what is known so far calls for one."""
        if exchange.stream:
            return exchange.stream
        request, body = flow.request, exchange.body.outline.parse()
        if (is_event_stream or wants_recording(request, body)) and (not self._filter or self._filter(flow)):
            fields: Record = {
                "method": request.method,
                "url": self._privacy.url(request),
                "http": request.http_version,
                "headers": self._privacy.headers(request.headers),
            }
            if body is not None:
                fields["params"] = self._privacy.settings(body)
            secrets = credentials(request)
            exchange.stream = Stream(self._capture, exchange.t, fields | exchange.body.fields(), secrets)
        return exchange.stream

    def _refuse(self, message: str) -> None:
        if self._is_running:
            raise exceptions.OptionsError(message)
        print(message, file=sys.stderr)  # at start-up an OptionsError would come with a traceback
        sys.exit(2)


addons = [RecordSse()]

"""HAR files, from a browser or mitmproxy. They hold whole bodies and no chunk times."""

import base64
import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import parse_qsl, urlencode, urlsplit, urlunsplit

from msgspec import Struct, field, to_builtins

from ssescope.capture.imported import kept_headers
from ssescope.capture.records import End, Request, Response, Status, Time
from ssescope.capture.streams import RecordedStream
from ssescope.clock import unix_time
from ssescope.dialects import asked_for
from ssescope.errors import SsescopeError
from ssescope.findings import FileFindings
from ssescope.lenient import json_values, salvage

_KEPT_QUERY = ("alt", "stream", "starting_after")
_KEY_NAME = re.compile("auth|key|secret|token", re.IGNORECASE)
_KEY = re.compile(r".{16,}|(?=.*\d)(?=.*\D).{7,}")  # a short word would turn up in answers by chance
_ABORTED = "net::ERR_ABORTED"


class _Har(Struct, rename="camel"):
    pass


class _Pair(_Har):
    name: str
    value: str


class _Body(_Har):
    text: str = ""
    mime_type: str = ""
    encoding: str = ""


class _Side(_Har):
    method: str = ""
    url: str = ""
    status: Status = 0
    headers: list[_Pair] = []
    post_data: _Body = field(default_factory=_Body)
    content: _Body = field(default_factory=_Body)
    error: str | None = field(default=None, name="_error")

    def pairs(self) -> list[tuple[str, str]]:
        return [(pair.name, pair.value) for pair in self.headers]


class _Entry(_Har):
    request: _Side
    response: _Side = field(default_factory=_Side)
    started_date_time: str = ""


class _StreamOptions(Struct):
    include_usage: bool = False


class _Settings(Struct, omit_defaults=True):
    model: str | None = None
    stream: bool | None = None
    stream_options: _StreamOptions | None = None


def read_har(data: bytes, findings: FileFindings) -> Iterator[RecordedStream]:
    """The event streams and model calls among the entries. A stream's id is its entry's number."""
    match json_values(data):
        case [{"log": {"entries": list(entries)}}]:
            for number, fields in enumerate(entries, 1):
                try:
                    stream = _stream(f"har-{number}", salvage(fields, _Entry), findings)
                except ValueError as error:
                    findings.add("damaged-line", f"Entry {number} of the HAR file is not valid ({error}).")
                    continue
                if stream:
                    yield stream
        case _:
            raise SsescopeError(f"{findings.file}: this HAR file is cut short or is not valid JSON")


def _stream(stream_id: str, entry: _Entry | None, findings: FileFindings) -> RecordedStream | None:
    if entry is None:
        raise ValueError("it has no request")
    request, response = _request(stream_id, entry), entry.response
    headers = kept_headers(response.pairs(), body_is_decoded=True)
    if response.content.mime_type and "content-type" not in [name.lower() for name, _ in headers]:
        headers.append(("content-type", response.content.mime_type))
    stream = RecordedStream(findings.file, stream_id, request=request)
    stream.response = Response(stream_id, None, response.status, headers) if response.status else None
    is_event_stream = "text/event-stream" in stream.response_headers().get("content-type", "").lower()
    is_model_call = request.method == "POST" and asked_for(stream.url.path)
    if not (is_event_stream or is_model_call or stream.params.get("stream")):
        return None
    if text := response.content.text:
        body = base64.b64decode(text) if response.content.encoding == "base64" else text.encode()
        for key in _keys(entry.request):  # an error may say one back
            body = body.replace(key, b"*" * len(key))
        stream.chunks.add(None, body)
    elif response.status // 100 == 2:
        findings.add("body-not-saved", f"The entry of stream {stream_id} has no response body.")
        return stream
    failed = response.error or not response.status
    reason = "client_closed" if response.error == _ABORTED else "error" if failed else "complete"
    stream.end = End(stream_id, None, reason, response.error)
    return stream


def _keys(request: _Side) -> list[bytes]:
    fields = [*request.pairs(), *parse_qsl(urlsplit(request.url).query)]
    words = (word for name, value in fields if _KEY_NAME.search(name) for word in value.split())
    return [word.encode() for word in words if _KEY.fullmatch(word)]


def _request(stream_id: str, entry: _Entry) -> Request:
    url = urlsplit(entry.request.url)
    query = urlencode([(name, value) for name, value in parse_qsl(url.query) if name in _KEPT_QUERY])
    safe_url = urlunsplit((url.scheme, url.netloc.rpartition("@")[2], url.path, query, ""))
    headers = kept_headers(entry.request.pairs(), body_is_decoded=True)
    request = Request(stream_id, None, entry.request.method, safe_url, headers=headers)
    with suppress(ValueError, OverflowError):
        request.t = salvage(unix_time(entry.started_date_time), Time)
    if body := entry.request.post_data.text.encode():
        request.body_sha256 = hashlib.sha256(body).hexdigest()
        settings = salvage(next(iter(json_values(body)), None), _Settings)
        request.params = to_builtins(settings) if settings else None
    return request

"""Keeps keys out of everything that a check shows or stores, even when a server echoes one."""

import itertools
import os
import re
from collections.abc import Iterable
from urllib.parse import quote

from ssescope.body import read_body
from ssescope.capture.chunks import Chunks
from ssescope.capture.records import Headers
from ssescope.capture.streams import RecordedStream
from ssescope.errors import SsescopeError
from ssescope.live import REDACTED

RELAY_KEY_VARIABLE, DIRECT_KEY_VARIABLE = "SSESCOPE_RELAY_KEY", "SSESCOPE_DIRECT_KEY"

_KEPT_HEADER = re.compile(
    r"accept|accept-encoding|anthropic-version|cache-control|cf-ray|connection|content-(encoding|length|type)"
    r"|date|(.*-)?request-id|retry-after|server|transfer-encoding|user-agent|vary|via"
    r"|x-(accel-buffering|cache|litellm-version|powered-by|varnish)",
    re.IGNORECASE,
)
_RUN = 12  # any stretch of a key this long is masked, since an echo may be cut short or escaped in part
_PLACEHOLDER = 6  # a shorter key, such as "x" or "test", turns up in healthy answers by chance


def key_from(variable: str) -> str | None:
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise SsescopeError(f"{variable} holds a character that cannot be sent in a header")
    return key or None


def kept_headers(headers: Iterable[tuple[str, str]]) -> Headers:
    return [
        (name, value.encode(errors="replace").decode() if _KEPT_HEADER.fullmatch(name) else REDACTED)
        for name, value in headers
    ]


class Mask:
    """Overwrites keys with as many asterisks, so that offsets and cuts stay where they were."""

    def __init__(self, keys: Iterable[str | None]) -> None:
        forms = {
            form for key in filter(None, keys) for form in (key, quote(key, safe=""), key.replace("/", r"\/"))
        }
        self._runs = {
            form[start : start + _RUN].encode()
            for form in forms
            for start in range(max(len(form) - _RUN, 0) + 1)
        }

    def text(self, text: str) -> str:
        return self._masked(text.encode(errors="replace"), _PLACEHOLDER).decode()

    def stream(self, stream: RecordedStream) -> None:
        """In place. A compressed body that holds a key is stored decompressed."""
        for record in (stream.request, stream.response):
            if record:
                record.headers = [(self.text(name), self.text(value)) for name, value in record.headers]
        if stream.request and stream.request.url:
            stream.request.url = self.text(stream.request.url)
        if stream.end and stream.end.error:
            stream.end.error = self.text(stream.end.error)
        if not (stream.response and self._runs):
            return
        body = read_body(stream.chunks, stream.response_headers().get("content-encoding"))
        data = self._masked(bytes(body.data), _PLACEHOLDER if stream.status == 200 else 1)
        if data != body.data or (body.corrupt and stream.status != 200):
            cuts = itertools.pairwise([0, *body.chunk_ends.tolist()])
            pairs = zip(stream.chunks, cuts, strict=True)
            stream.chunks = Chunks((chunk.t, data[start:end]) for chunk, (start, end) in pairs)
            stream.response.headers = [
                header for header in stream.response.headers if header[0].lower() != "content-encoding"
            ]

    def _masked(self, data: bytes, shortest: int) -> bytes:
        masked = bytearray(data)
        for run in self._runs:
            start = data.find(run) if len(run) >= shortest else -1
            while start >= 0:
                masked[start : start + len(run)] = b"*" * len(run)
                start = data.find(run, start + 1)
        return bytes(masked)

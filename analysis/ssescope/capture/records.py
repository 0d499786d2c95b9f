"""The lines of a capture file, as `docs/capture-format.md` describes them."""

from typing import Any

from msgspec import Struct

FORMAT_VERSION = 1

Headers = list[tuple[str, str]]


class _Record(Struct, tag_field="type", tag=str.lower, omit_defaults=True, gc=False):
    pass


class Header(_Record):
    t: float | None = None
    version: int | None = None
    recorder: str | None = None
    label: str | None = None


class Request(_Record):
    stream: str
    t: float | None = None
    method: str | None = None
    url: str | None = None
    http: str | None = None
    headers: Headers = []
    params: dict[str, Any] | None = None
    body_sha256: str | None = None
    body_bytes: int | None = None


class Response(_Record):
    stream: str
    t: float | None = None
    status: int | None = None
    headers: Headers = []


class Chunk(_Record):
    stream: str
    t: float | None  # None where the input had no times, as in a HAR file
    text: str = ""
    base64: bytes = b""

    @property
    def data(self) -> bytes:
        return self.base64 or self.text.encode()


class End(_Record):
    stream: str
    t: float | None = None
    reason: str | None = None
    error: str | None = None


class Lag(_Record):
    t: float
    seconds: float


Record = Header | Request | Response | Chunk | End | Lag

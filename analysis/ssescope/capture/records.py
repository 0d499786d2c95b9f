"""The lines of a capture file, as `docs/capture-format.md` describes them."""

from typing import Annotated, Any

from msgspec import Meta, Struct

FORMAT_VERSION = 1

Time = Annotated[float, Meta(ge=-1e10, le=1e11)]  # Unix seconds that a calendar can show
Status = Annotated[int, Meta(ge=0, le=999)]
Headers = list[tuple[str, str]]


class _Record(Struct, tag_field="type", tag=str.lower, omit_defaults=True, gc=False):
    pass


class Header(_Record):
    t: Time | None = None
    version: int | None = None
    recorder: str | None = None
    label: str | None = None


class Request(_Record):
    stream: str
    t: Time | None = None
    method: str | None = None
    url: str | None = None
    http: str | None = None
    headers: Headers = []
    params: dict[str, Any] | None = None
    body_sha256: str | None = None
    body_bytes: int | None = None


class Response(_Record):
    stream: str
    t: Time | None = None
    status: Status | None = None
    headers: Headers = []


class Chunk(_Record):
    stream: str
    t: Time | None  # None where the input had no times, as in a HAR file
    text: str | None = None
    base64: bytes | None = None

    @classmethod
    def of(cls, stream: str, t: float | None, data: bytes) -> "Chunk":
        try:
            return cls(stream, t, text=data.decode())
        except UnicodeDecodeError:
            return cls(stream, t, base64=data)

    @property
    def data(self) -> bytes:
        return self.text.encode() if self.text else self.base64 or b""


class End(_Record):
    stream: str
    t: Time | None = None
    reason: str | None = None
    error: str | None = None


class Lag(_Record):
    t: Time
    seconds: Annotated[float, Meta(ge=0, le=1e9)]


Record = Header | Request | Response | Chunk | End | Lag


class Hole(Struct):
    """Not a line of the format: the reader's note that a line of this stream could not be read."""

    stream: str
    oversized: bool
    chunks_before: int = 0

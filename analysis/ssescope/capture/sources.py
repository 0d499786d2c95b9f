"""Opens whatever the user named, and picks its reader by content."""

import codecs
import gzip
import itertools
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Literal, cast

from ssescope import limits
from ssescope.capture.har import read_har
from ssescope.capture.lines import BLOCK_BYTES, BROKEN_GZIP, LineReader
from ssescope.capture.raw import STATUS_LINE, Read, read_raw
from ssescope.capture.streams import Assembler, Gatherer, RecordedStream
from ssescope.errors import SsescopeError
from ssescope.findings import EXCERPT_CHARACTERS, FileFindings, clip

STANDARD_INPUT = "-"

_Kind = Literal["capture", "har", "raw"]
_GZIP_FIRST_BYTE = b"\x1f"
_SNIFF_BYTES = limits.MIB
_RECORD_TYPE = rb'"type":\s*"(header|request|response|chunk|end|lag)"'
_KINDS: list[tuple[_Kind, re.Pattern[bytes]]] = [
    ("har", re.compile(rb'\A\{\s*"log"\s*:\s*\{')),
    (
        "raw",
        re.compile(
            rb"\A(" + STATUS_LINE.pattern + rb"|(data|event):|((id|retry|):[^\r\n]*+\s++)+(data|event):)"
        ),
    ),
    ("capture", re.compile(rb'^[ \t]*\{(?=.*"(stream|version|t)":).*' + _RECORD_TYPE, re.MULTILINE)),
    ("capture", re.compile(rb"\A\{" + _RECORD_TYPE)),
    ("raw", re.compile(rb"^data: ?\{|\A:.*\n", re.MULTILINE)),
]
_JSON_ERROR = re.compile(rb'(?s)[\[{].{0,200}"error"\s*:\s*[{"]')
_OTHER_KINDS = {
    rb"\xff\xfe|\xfe\xff": "it is UTF-16; save it as UTF-8",
    rb"\d+:\d+:": "it is a mitmproxy flow file; convert it with `mitmdump -nr FILE --set hardump=FILE.har`",
    rb"(?s)[\[{].{0,200}" + _RECORD_TYPE: "its records are not one to a line; rewrite it with `jq -c`",
    rb"[\[{]": "it is JSON of another kind",
    rb"PK\x03\x04|\x28\xb5\x2f\xfd|BZh|\xfd7zXZ": "it is compressed, and only gzip is read; unpack it first",
}


class _Input:
    """An open input, and the first reads that told its kind."""

    def __init__(self, path: str, stored: BufferedReader) -> None:
        self.path = path
        self.stored = self.file = stored
        asked = time.monotonic()
        self.is_gzipped = stored.peek(1).startswith(_GZIP_FIRST_BYTE)
        self._asked = asked
        self._clock_offset = time.time() - time.monotonic()
        if self.is_gzipped:
            self.file = cast(BufferedReader, gzip.GzipFile(fileobj=stored))
        self.first_reads: list[Read] = []
        self.kind = self._sniff()

    @property
    def head(self) -> bytes:
        return b"".join(read.data for read in self.first_reads)

    def reads(self) -> Iterator[Read]:
        while data := self.file.read1(BLOCK_BYTES):
            now = time.monotonic()
            yield Read(data, now + self._clock_offset, now - self._asked)
            self._asked = now

    def _sniff(self) -> _Kind:
        head = text = b""
        try:
            for read in self.reads():
                self.first_reads.append(read)
                head += read.data
                text = head.removeprefix(codecs.BOM_UTF8).lstrip()
                if kind := next((kind for kind, pattern in _KINDS if pattern.search(text)), None):
                    return kind
                if len(head) > _SNIFF_BYTES:
                    break
        except BROKEN_GZIP as error:
            raise SsescopeError(f"{self.path}: the gzip data is damaged from its start ({error})") from error
        if not text:
            return "capture"
        if _JSON_ERROR.match(text):  # a pipe's content is gone after this
            quoted = clip(" ".join(text[:1000].decode(errors="replace").split()), EXCERPT_CHARACTERS)
            raise SsescopeError(f"{self.path}: not an event stream but a JSON error: {quoted}")
        cause = next((f": {why}" for pattern, why in _OTHER_KINDS.items() if re.match(pattern, text)), "")
        raise SsescopeError(f"{self.path}: not a capture, an event stream or a HAR file{cause}")

    def whole(self) -> bytes:
        try:
            data = self.head + self.file.read(limits.HAR_BYTES)
        except BROKEN_GZIP as error:
            raise SsescopeError(f"{self.path}: the gzip data breaks off ({error})") from error
        if len(data) > limits.HAR_BYTES:
            raise SsescopeError(
                f"{self.path}: a HAR file may be {limits.HAR_BYTES // limits.MIB} MiB at most"
            )
        return data.removeprefix(codecs.BOM_UTF8)


@contextmanager
def _opened(path: str) -> Iterator[_Input]:
    with ExitStack() as stack:
        try:
            stored = (
                sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(Path(path).open("rb"))
            )
        except OSError as error:
            raise SsescopeError(f"{path}: {error.strerror}") from error
        yield _Input(path, cast(BufferedReader, stored))


def read_streams(
    path: str, findings: FileFindings | None = None, on_progress: Callable[[int], None] | None = None
) -> Iterator[RecordedStream]:
    """A file's streams in the order of their ends. Faults of the file itself go to `findings`.

    `on_progress` is told how many of the file's bytes have been read.
    """
    findings = findings or FileFindings(path)
    with _opened(path) as source:
        is_pipe = not source.stored.seekable()
        if source.kind == "raw":
            yield read_raw(itertools.chain(source.first_reads, source.reads()), is_pipe, findings)
        elif source.kind == "har":
            yield from read_har(source.whole(), findings)
        else:
            assembler, lines = Assembler(findings.file), LineReader(findings)
            for stream in assembler.ended(
                itertools.chain([lines.feed(source.head)], lines.read(source.file))
            ):
                if on_progress and not is_pipe:
                    on_progress(source.stored.tell())
                yield stream
            yield from assembler.unended()


def check_readable(path: str) -> None:
    """Refuse a missing file, or one of another kind or version, before any output has been written."""
    if path == STANDARD_INPUT or Path(path).is_fifo() or Path(path).is_char_device():
        return  # can be read only once
    with _opened(path) as source:
        if source.kind == "capture":
            first_line = source.head.lstrip().partition(b"\n")[0] + b"\n"
            list(Gatherer(path).feed(LineReader(FileFindings(path)).feed(first_line)))


def is_plain_capture(path: str) -> bool:
    """Whether it can be read from any offset: by several workers, or as it grows."""
    if not Path(path).is_file():
        return False
    with _opened(path) as source:
        return source.kind == "capture" and not source.is_gzipped

"""Opens whatever the user named, and picks its reader by content."""

import gzip
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader
from pathlib import Path
from typing import cast

from ssescope.capture.lines import LineReader
from ssescope.capture.streams import RecordedStream, assemble
from ssescope.errors import SsescopeError
from ssescope.findings import FileFindings

STANDARD_INPUT = "-"
_GZIP_MAGIC = b"\x1f\x8b"


def read_streams(
    path: str, findings: FileFindings | None = None, on_progress: Callable[[int], None] | None = None
) -> Iterator[RecordedStream]:
    """A file's streams in the order of their ends. Faults of the file itself go to `findings`.

    `on_progress` is told how many of the file's bytes have been read.
    """
    findings = findings or FileFindings(path)
    with _opened(path) as (stored, file):
        for stream in assemble(findings.file, LineReader(findings).read(file)):
            if on_progress and stored.seekable():
                on_progress(stored.tell())
            yield stream


def check_readable(path: str) -> None:
    """Refuse a missing file, or one of another kind, before any output has been written."""
    if Path(path).is_file() or not (path == STANDARD_INPUT or Path(path).exists()):
        with _opened(path):
            pass


def is_splittable(path: str) -> bool:
    """Whether workers can each read a byte range: a plain capture, in a regular file."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(1) == b"{"


@contextmanager
def _opened(path: str) -> Iterator[tuple[BufferedReader, BufferedReader]]:
    """The file as it is stored, and its content."""
    with ExitStack() as stack:
        try:
            stored = file = cast(
                BufferedReader,
                sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(Path(path).open("rb")),
            )
        except OSError as error:
            raise SsescopeError(f"{path}: {error.strerror}") from error
        if file.peek(2).startswith(_GZIP_MAGIC):
            file = cast(BufferedReader, stack.enter_context(gzip.GzipFile(fileobj=file)))
        yield stored, file

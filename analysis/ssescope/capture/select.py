"""Picks streams by a prefix of their id."""

from collections.abc import Iterable, Sequence

from ssescope.capture.sources import read_streams
from ssescope.capture.streams import RecordedStream
from ssescope.errors import StreamNotFoundError

_LISTED_MATCHES = 5


def resolve_id(prefix: str, ids: Iterable[str]) -> str:
    """The one id that `prefix` is, or else begins."""
    matches = sorted({stream_id for stream_id in ids if stream_id.startswith(prefix)})
    if not matches:
        raise StreamNotFoundError(f"no stream's id starts with {prefix!r}")
    if len(matches) > 1 and matches[0] != prefix:
        listed = ", ".join(matches[:_LISTED_MATCHES]) + (", ..." if len(matches) > _LISTED_MATCHES else "")
        problem = f"several streams' ids start with {prefix!r}" if prefix else "name one of its streams"
        raise StreamNotFoundError(f"{problem}: {listed}")
    return matches[0]


def find_streams(path: str, prefixes: Sequence[str]) -> list[RecordedStream]:
    """One stream for each prefix, in the order asked. Memory follows the answer, not the file."""
    candidates: dict[str, dict[str, RecordedStream]] = {prefix: {} for prefix in prefixes}
    for stream in read_streams(path):
        for prefix, found in candidates.items():
            if stream.id == prefix or (stream.id.startswith(prefix) and len(found) <= _LISTED_MATCHES):
                found.setdefault(stream.id, stream)
    try:
        return [found[resolve_id(prefix, found)] for prefix, found in candidates.items()]
    except StreamNotFoundError as error:
        raise StreamNotFoundError(f"{path}: {error}") from None

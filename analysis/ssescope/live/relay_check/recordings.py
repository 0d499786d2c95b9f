"""A user's own capture, as scenarios."""

import itertools

from msgspec import Struct

from ssescope.capture.records import End
from ssescope.capture.sources import read_streams
from ssescope.capture.streams import RecordedStream
from ssescope.errors import SsescopeError
from ssescope.live.relay_check.privacy import kept_headers
from ssescope.pipeline import Options, analyze_stream
from ssescope.results import DialectName

MOST_STREAMS = 20
_LONGEST_S = 6.0  # a longer stream is played faster, so that three tries fit in a run


class Recording(Struct):
    name: str
    dialect: DialectName
    stream: RecordedStream
    speed: float
    has_tool_calls: bool


def read_recordings(path: str, options: Options) -> list[Recording]:
    """The file's streamed calls. One more than `MOST_STREAMS` means that there are others."""
    analyses = (analyze_stream(stream, options) for stream in read_streams(path))
    recordings = []
    for analysis in itertools.islice((a for a in analyses if a.result.events), MOST_STREAMS + 1):
        stream = analysis.stream
        last_chunk = stream.chunks[-1].t
        if stream.response:
            stream.response.headers = kept_headers(stream.response.headers)
        # After the answer or its error, a hang-up or a stopped recording is no drop.
        is_whole = analysis.result.outcome in ("complete", "truncated", "failed")
        reason = "complete" if is_whole or stream.end_reason == "complete" else "upstream_closed"
        stream.end = End(stream.id, last_chunk, reason)
        speed = max(((last_chunk or 0) - (stream.started or 0)) / _LONGEST_S, 1)
        has_tool_calls = bool(analysis.message.tool_calls)
        recordings.append(Recording(stream.id, analysis.result.dialect, stream, speed, has_tool_calls))
    if not recordings:
        raise SsescopeError(f"{path}: there is no event stream to send")
    return recordings

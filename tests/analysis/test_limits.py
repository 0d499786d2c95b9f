"""The real limits, under a memory cap: past one, that stream is refused and the others are analyzed."""

import gzip
import sys

import brotli
import pytest
import zstandard

from ssescope.limits import MIB
from tests.support.commands import analyze_json
from tests.support.wire import START, anthropic, block_delta, lines_of, recorded

OPENING, ENDING = "".join(anthropic()[:3]).encode(), "".join(anthropic()[3:]).encode()


def cap_memory():
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (2048 * MIB, 2048 * MIB))


def bomb(encoding, unit):
    """A gigabyte once decompressed."""
    block = unit * (MIB // len(unit))
    if encoding == "br":
        compressor = brotli.Compressor(quality=2)
        pieces = [b"".join([*map(compressor.process, [block] * 1024), compressor.finish()])]
    else:
        pieces = [{"gzip": gzip.compress, "zstd": zstandard.compress}[encoding](block) * 1024]
    return {"pieces": pieces, "headers": [("content-encoding", encoding)]}


CASES = {
    "line": lambda: {"pieces": [OPENING, b"x" * 65 * MIB, ENDING]},
    "event": lambda: {"pieces": [OPENING, b"data: ", *[b"x" * MIB] * 65, b"\n\n", ENDING]},
    "containers": lambda: {"pieces": [OPENING, b"data: [" + b"[]," * 10_000_000 + b"[]]\n\n", ENDING]},
    "gzip of one line": lambda: bomb("gzip", b"x"),
    "br of blank lines": lambda: bomb("br", b"\n"),
    "zstd of tiny events": lambda: bomb("zstd", b"data: 1\n\n"),
    "zstd of comments": lambda: bomb("zstd", b":\n\n"),
    "zstd of long deltas": lambda: bomb("zstd", block_delta(0, text="x" * 9000).encode()),
}


@pytest.mark.parametrize("case", CASES)
def test_past_a_limit(tmp_path, case):
    streams = recorded(**CASES[case](), stream_id="huge"), recorded(anthropic(), start=START + 9)
    (tmp_path / "capture").write_bytes(b"".join(lines_of(*streams)))
    options = {"preexec_fn": cap_memory} if sys.platform != "win32" else {}
    huge, healthy = analyze_json(tmp_path / "capture", "--jobs", "1", **options)["streams"]
    assert "limit-exceeded" in [finding["code"] for finding in huge["findings"]]
    assert (healthy["outcome"], healthy["findings"]) == ("complete", [])

import gzip
import random
import zlib

import brotli
import numpy as np
import pytest
import zstandard

from ssescope.capture.records import Lag
from ssescope.measure.timing import percentile
from ssescope.pipeline import Options, analyze_stream
from ssescope.results import Timing
from tests.support.wire import (
    RESPONSES,
    START,
    analyzed,
    anthropic,
    block_delta,
    block_start,
    block_stop,
    found,
    message_item,
    named,
    recorded,
    responses,
    text_block,
)

THINKING = [block_start(0, "thinking"), block_delta(0, "thinking_delta", thinking="Hm."), block_stop(0)]
EVENTS = anthropic(*THINKING, named("ping"), *text_block(1, "", "a", "b"), output_tokens=11)
TIMES = [0.5, 0.6, 1.0, 1.1, 1.2, 1.3, 1.4, 1.5, 3.0, 3.1, 3.2, 3.3]


def test_each_figure_is_as_defined():
    assert analyzed(EVENTS, times=TIMES, end_at=9).result.timing == Timing(
        headers_s=0.4,
        ttft_s=1.0,
        first_text_s=1.5,
        last_token_s=3.0,
        duration_s=3.3,
        tokens_per_s=5.0,
        inter_token_s=0.2,
        gap_p50_s=1.0,
        gap_p95_s=1.45,
        gap_p99_s=1.49,
        gap_max_s=1.5,
        silence_max_s=1.5,
    )


def test_an_event_has_the_time_of_the_chunk_that_completed_it():
    pieces = ["".join(EVENTS[:3])[:-1], "\n", "".join(EVENTS[3:])]
    assert analyzed(pieces, times=[1, 2, 3]).result.timing.ttft_s == 2


def test_percentiles_are_numpys():
    rng = random.Random(1)
    for size in range(1, 40):
        values = sorted(rng.random() for _ in range(size))
        for share in (0, 0.5, 0.95, 0.99, 1):
            assert percentile(values, share) == pytest.approx(np.percentile(values, share * 100))


def test_what_cannot_be_known_is_none():
    assert analyzed([], status=None, end="error").result.timing == Timing(silence_max_s=0.5)
    stream = recorded(EVENTS, times=TIMES)
    stream.request = None
    timing = analyze_stream(stream, Options()).result.timing
    assert (timing.ttft_s, timing.duration_s, timing.gap_max_s) == (None, None, 1.5)
    stream.chunks.add(None, b"\n")
    assert analyze_stream(stream, Options()).result.timing is None


def test_throughput_is_none_where_it_would_be_a_fiction():
    def pace(*arguments, **options):
        return analyzed(*arguments, **options).result.timing.tokens_per_s

    def reasoned(tokens):
        usage = {
            "input_tokens": 9,
            "output_tokens": 500,
            "output_tokens_details": {"reasoning_tokens": tokens},
        }
        return responses(*message_item(0, "a", "b"), usage=usage)

    assert pace(reasoned(0), RESPONSES) is not None
    assert pace(reasoned(490), RESPONSES) is None
    assert pace(anthropic(THINKING[0], THINKING[2], *text_block(1, "a", "b"))) is None
    assert pace(["".join(anthropic(*text_block(0, *"abcdefghij" * 9)))], times=[4]) is None
    assert pace(EVENTS[:-2], end="client_closed") is None


def test_the_stall_tolerance_is_an_option_and_the_recorders_lag_is_no_stall():
    stream = recorded(EVENTS, times=TIMES)
    assert found(analyze_stream(stream, Options())) == {}
    [stall] = analyze_stream(stream, Options(stall_after_s=1.5)).result.findings
    assert (stall.code, stall.event) == ("stall", 9)
    stream.lags.append(Lag(START + 3.0, 1.0))
    assert found(analyze_stream(stream, Options(stall_after_s=1.5))) == {}


def test_throughput_is_none_when_the_recorder_stamped_the_first_token_late():
    stream = recorded(EVENTS, times=TIMES)
    stream.lags.append(Lag(START + 1.0, 0.3))
    assert analyze_stream(stream, Options()).result.timing.tokens_per_s is None


def test_a_silence_before_a_drop_is_a_stall():
    analysis = analyzed(EVENTS[:3], end="upstream_closed", end_at=60)
    assert found(analysis) == {"stall": "warning", "connection-dropped": "error"}


def zlib_pieces(pieces, window_bits):
    compressor = zlib.compressobj(wbits=window_bits)
    return [
        *(compressor.compress(p) + compressor.flush(zlib.Z_SYNC_FLUSH) for p in pieces),
        compressor.flush(),
    ]


def brotli_pieces(pieces):
    compressor = brotli.Compressor()
    return [*(compressor.process(piece) + compressor.flush() for piece in pieces), compressor.finish()]


def zstd_pieces(pieces):
    compressor, block = zstandard.ZstdCompressor().compressobj(), zstandard.COMPRESSOBJ_FLUSH_BLOCK
    return [*(compressor.compress(piece) + compressor.flush(block) for piece in pieces), compressor.flush()]


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("gzip", lambda pieces: zlib_pieces(pieces, 31)),
        ("GZIP", lambda pieces: list(map(gzip.compress, pieces))),
        ("deflate", lambda pieces: zlib_pieces(pieces, 15)),
        ("deflate", lambda pieces: zlib_pieces(pieces, -15)),
        ("br", brotli_pieces),
        ("zstd", zstd_pieces),
        ("zstd", lambda pieces: list(map(zstandard.compress, pieces))),
        ("gzip, br", lambda pieces: brotli_pieces(zlib_pieces(pieces, 31))),
    ],
)
def test_compressed_events_keep_their_true_times(encoding, compress):
    pieces = compress([event.encode() for event in EVENTS])
    headers = [("Content-Encoding", encoding)]
    analysis = analyzed(pieces, times=[*TIMES, 3.3, 3.3][: len(pieces)], headers=headers)
    assert found(analysis) == {}
    assert analysis.result.timing == analyzed(EVENTS, times=TIMES).result.timing
    assert found(analyzed([*pieces, b"trailing garbage"], headers=headers)) == {"undecodable-body": "error"}

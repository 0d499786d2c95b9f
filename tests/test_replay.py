"""The replay server, as real clients see it."""

import asyncio
import http.client
import json
import random
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import anthropic
import openai
import pytest

from ssescope.capture.chunks import Chunks
from ssescope.capture.records import End, Request, Response
from ssescope.capture.streams import RecordedStream
from ssescope.errors import SsescopeError
from ssescope.live import serving
from ssescope.live.replay import in_turn, playlist
from tests.support.commands import SAMPLES

CAPTURE = str(SAMPLES / "capture.jsonl")
SSE = [("Content-Type", "text/event-stream")]
ASK = {"model": "any", "max_tokens": 10, "messages": [{"role": "user", "content": "Hello"}]}


def recorded(*pieces, ending="complete", status=200, headers=SSE, gap=0.0):
    return RecordedStream(
        "test",
        "a",
        request=Request("a", 100.0),
        response=Response("a", 100.0 + gap, status, headers) if status else None,
        chunks=Chunks((100.0 + gap * number, piece) for number, piece in enumerate(pieces, 2)),
        end=End("a", 100.0 + gap * (len(pieces) + 1), ending) if ending else None,
    )


def serve(handler, client):
    async def run():
        async with serving.serving(handler) as port:
            return await asyncio.to_thread(client, port)

    return asyncio.run(run())


def replay(streams, client, speed=float("inf"), recut=None):
    return serve(in_turn(streams, speed, recut, print), client)


@contextmanager
def asked(port, method="POST", body=b"{}"):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request(method, "/any/path?key=secret", body)
        with connection.getresponse() as response:
            yield response
    finally:
        connection.close()


def fetch(port, **request):
    with asked(port, **request) as response:
        return (
            response.status,
            {name.lower(): value for name, value in response.getheaders()},
            response.read(),
        )


def http_chunks(port):
    """The body's pieces as they were framed, and when each had arrived."""
    start = time.monotonic()
    with asked(port) as response:
        pieces = []
        while size := int(response.fp.readline(), 16):
            pieces.append((response.fp.read(size + 2)[:-2], time.monotonic() - start))
        return pieces


def test_status_headers_and_bytes_are_those_recorded():
    kept = {"retry-after": "7", "content-encoding": "gzip", "content-length": "4", "date": "then"}
    dropped = {
        "set-cookie": "[redacted]",
        "location": "/x",
        "connection": "close",
        ":status": "1",
        "x": "a\r\nb",
    }
    stream = recorded(b"\x1f\x8b", b"\xff\x00", status=529, headers=[*(kept | dropped).items()])
    assert replay([stream], fetch) == (529, kept, b"\x1f\x8b\xff\x00")


@pytest.mark.parametrize("length", ["2", "99", "four"])
def test_a_length_that_the_body_no_longer_has_is_left_out(length):
    _, headers, body = replay([recorded(b"data", headers=[("Content-Length", length)])], fetch)
    assert body == b"data"
    assert "content-length" not in headers


@pytest.mark.parametrize("recut", [None, 1, 7, 64, 10_000])
def test_cuts(recut):
    rng = random.Random(recut)
    pieces = [rng.randbytes(rng.randint(1, 90)) for _ in range(20)]
    body = b"".join(pieces)
    expected = [body[start : start + recut] for start in range(0, len(body), recut)] if recut else pieces
    assert [piece for piece, _ in replay([recorded(*pieces)], http_chunks, recut=recut)] == expected


@pytest.mark.parametrize(("gap", "speed"), [(0.05, 1), (0.025, 0.5), (500, 10_000)])
def test_no_piece_comes_before_its_time(gap, speed):
    arrivals = replay([recorded(b"a", b"b", b"c", gap=gap)], http_chunks, speed)
    assert [at >= due for (_, at), due in zip(arrivals, (0.099, 0.149, 0.199), strict=True)] == [True] * 3


def test_a_piece_does_not_wait_for_the_next_and_a_hang_up_is_noticed_in_the_silence():
    stream = recorded(b"now", b"in an hour")
    stream.chunks.times[1] += 3600

    def leave_early(port):
        with asked(port) as response:
            return response.read1()

    async def run():
        done = asyncio.Future()

        async def answer(request):
            done.set_result(await serving.send(stream, request))
            return done.result().response

        async with serving.serving(answer) as port:
            return await asyncio.to_thread(leave_early, port), await asyncio.wait_for(done, 30)

    received, delivery = asyncio.run(run())
    assert (received, delivery.hung_up, [chunk.data for chunk in delivery.sent]) == (b"now", True, [b"now"])


@pytest.mark.parametrize("headers", [SSE, [("content-length", "50")]])
@pytest.mark.parametrize("ending", ["upstream_closed", "error", "shutdown", "client_closed", None])
def test_a_stream_that_did_not_end_cleanly_is_dropped_after_its_bytes(ending, headers, monkeypatch):
    monkeypatch.setattr(serving, "HANG_UP_PATIENCE_S", 0.01)
    with pytest.raises(http.client.IncompleteRead) as caught:
        replay([recorded(b"one", b"two", ending=ending, headers=headers)], fetch)
    assert caught.value.partial == b"onetwo"


def test_no_response_is_replayed_as_none():
    with pytest.raises(http.client.RemoteDisconnected):
        replay([recorded(status=None, ending="error")], fetch)


def test_chunks_alone_are_enough():
    stream = RecordedStream("test", "a", chunks=Chunks([(None, b"data: 1\n\n")]), end=End("a"))
    status, headers, body = replay([stream], fetch, speed=1)
    assert (status, headers["content-type"], body) == (200, "text/event-stream", b"data: 1\n\n")


def test_streams_take_turns_and_a_probe_takes_none():
    def client(port):
        requests = [{}, {"method": "HEAD", "body": None}, {"body": bytes(5_000_000)}, {"method": "GET"}]
        return [fetch(port, **request)[2] for request in requests]

    assert replay([recorded(b"1"), recorded(b"2")], client) == [b"1", b"", b"2", b"1"]


def test_the_playlist_is_in_the_order_of_requests(tmp_path):
    records = [("request", "ab"), ("request", "abc"), ("request", "x1"), ("end", "x1"), ("end", "ab")]
    lines = [json.dumps({"type": kind, "stream": name, "t": t}) for t, (kind, name) in enumerate(records)]
    path = tmp_path / "capture.jsonl"
    lines.insert(2, '{"type":"chunk","stream":"ab","t":1,"text":"torn')
    path.write_text("\n".join(lines))
    told = []

    def chosen(stream_id):
        return [stream.id for stream in playlist(str(path), stream_id, told.append)]

    assert (chosen(None), chosen("ab"), chosen("x")) == (["ab", "abc", "x1"], ["ab"], ["x1"])
    assert "Stream ab lacks" in told[0]
    for unclear in ("a", "z"):
        with pytest.raises(SsescopeError, match=f"'{unclear}'"):
            chosen(unclear)


def test_a_port_in_use_is_a_clear_error():
    async def listen(port):
        await serving.serving(in_turn([], 1, None, print), port).__aenter__()

    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SsescopeError, match="Cannot listen"):
        asyncio.run(listen(taken.getsockname()[1]))


def sdk_client(sdk, client_class, port):
    return client_class(
        base_url=f"http://127.0.0.1:{port}",
        api_key="made-up",
        max_retries=0,
        http_client=sdk.DefaultHttpxClient(trust_env=False),
    )


def anthropic_message(port):
    with sdk_client(anthropic, anthropic.Anthropic, port) as client, client.messages.stream(**ASK) as stream:
        return stream.get_final_message()


@pytest.mark.parametrize("recut", [None, 1])
def test_the_anthropic_sdk_reads_the_samples(recut):
    def message(stream_id):
        return replay(playlist(CAPTURE, stream_id, print), anthropic_message, recut=recut)

    text, tool = message("5d21").content
    assert "東京" in text.text
    assert tool.input == {"city": "Tokyo", "unit": "celsius", "days": 3}
    assert message("77b0").content[0].text.endswith("orange and red.")
    with pytest.raises(anthropic.APIStatusError, match="Overloaded"):
        message("a86f")


def test_the_openai_sdk_reads_the_samples():
    day = playlist(str(SAMPLES / "agent-day.jsonl.gz"), None, print)
    first_of = {stream.run.label: stream for stream in reversed(day)}

    def client(port):
        with sdk_client(openai, openai.OpenAI, port) as sdk:
            with sdk.chat.completions.stream(**ASK) as chat:
                completion = chat.get_final_completion()
            with sdk.responses.stream(model="any", input="Hello") as events:
                text = "".join(each.delta for each in events if each.type == "response.output_text.delta")
                return completion, text, events.get_final_response()

    completion, text, response = replay([first_of["triage"], first_of["review"]], client)
    assert (completion.model, completion.choices[0].finish_reason) == ("gpt-5.4-mini", "stop")
    assert text == response.output_text != ""


def test_the_command_serves_and_logs_no_query():
    options = ["--port", "0", "--stream", "3f9a", "--speed", "inf", "--recut", "100"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "ssescope", "replay", CAPTURE, *options], **pipes) as server:
        try:
            pieces = http_chunks(int(re.search(r"127\.0\.0\.1:(\d+)", server.stdout.readline())[1]))
            logged = server.stderr.readline()
        finally:
            server.terminate()
    body = playlist(CAPTURE, "3f9a", print)[0].raw_body()
    assert b"".join(piece for piece, _ in pieces) == body
    assert len(pieces[0][0]) == 100
    assert logged == f"POST /any/path: stream 3f9a1c07, {len(body):,} bytes, complete\n"

"""Bytes pass unchanged and unbuffered, and the capture holds them exactly."""

import gzip
import hashlib
import json
import subprocess
import threading

import msgspec
import pytest

from ssescope.capture.records import Record
from tests.support.mitmdump import STREAMED, clean_environment, wait_for
from tests.support.origin import PATIENCE, SSE, Lockstep, answer

PIECES = (b"data: one\n\n", b'data: "\xe6\x9d', b'\xb1"\r\n\r\n', "data: 京\u2028\\\x00\n\n".encode())
JSON = {"content-type": "application/json"}


def assert_recorded_exactly(stream, http):
    assert stream.pieces == list(PIECES)
    assert ["text" in chunk for chunk in stream.chunks] == [True, False, False, True]
    assert (stream.request["http"], stream.response["status"], stream.end["reason"]) == (
        http,
        200,
        "complete",
    )
    times = [record["t"] for record in (stream.request, stream.response, *stream.chunks, stream.end)]
    assert times == sorted(times)


def curl_http2(proxy, url, *options):
    command = [
        "curl",
        "-qsSN",
        "--http2",
        "--cacert",
        proxy.ca_file,
        *options,
        "-d",
        json.dumps(STREAMED),
        url,
    ]
    return subprocess.Popen(command, stdout=subprocess.PIPE, env=clean_environment())


@pytest.mark.parametrize("server", ["origin", "tls_origin"])
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_http1(mode, server, request, forward, mitmdump, origin_ca):
    origin, proxy = request.getfixturevalue(server), forward
    if mode == "reverse":
        trust = f"--set=ssl_verify_upstream_trusted_ca={origin_ca}"
        proxy = mitmdump(trust, mode=f"reverse:{origin.url}").__enter__()
        request.addfinalizer(proxy.stop)
    route = origin.route(script := Lockstep(*PIECES))
    script.read_all(proxy.open(origin, route + "/v1/messages").read)
    stream = proxy.ended(route)
    assert_recorded_exactly(stream, "HTTP/1.1")
    assert stream.request["url"] == f"{origin.url}{route}/v1/messages"
    assert stream.request["body_sha256"] == hashlib.sha256(origin.seen[-1].body).hexdigest()


def test_http2_forward(forward, h2_origin):
    route = h2_origin.route(script := Lockstep(*PIECES))
    with curl_http2(forward, f"{h2_origin.url}{route}/", "-x", f"127.0.0.1:{forward.port}") as curl:
        script.read_all(curl.stdout.read)
    assert_recorded_exactly(forward.ended(route), "HTTP/2.0")


def test_http2_reverse_with_an_empty_frame(mitmdump, h2_origin, origin_ca):
    route = h2_origin.route(answer(PIECES[0], b"", *PIECES[1:]))
    with mitmdump(
        f"--set=ssl_verify_upstream_trusted_ca={origin_ca}", mode=f"reverse:{h2_origin.url}"
    ) as proxy:
        with curl_http2(proxy, f"https://127.0.0.1:{proxy.port}{route}/") as curl:
            assert curl.stdout.read() == b"".join(PIECES)
        assert_recorded_exactly(proxy.ended(route), "HTTP/2.0")


def test_a_compressed_body_is_stored_as_it_was_sent(forward, origin):
    pieces = [b"valid UTF-8 by chance", gzip.compress(b"data: 1\n\n")]
    route = origin.route(answer(*pieces, headers=SSE | {"content-encoding": "gzip"}))
    assert forward.fetch(origin, route + "/") == b"".join(pieces)
    stream = forward.ended(route)
    assert stream.pieces == pieces
    assert all("base64" in chunk for chunk in stream.chunks)


def test_the_request_is_on_disk_before_its_answer_starts(forward, origin):
    route = origin.route(lambda reply: answer(b"%d" % len(forward.streams(route)))(reply))
    assert forward.fetch(origin, route + "/") == b"1"


@pytest.mark.parametrize(
    ("path", "body", "headers", "is_recorded"),
    [
        ("/anything", STREAMED, {}, True),
        ("/anything", json.dumps(STREAMED), {}, True),
        (
            "/anything",
            gzip.compress(json.dumps(STREAMED).encode()),
            JSON | {"content-encoding": "gzip"},
            True,
        ),
        ("/anything", None, {"accept": "text/event-stream"}, True),
        ("/v1beta/models/g:streamGenerateContent?alt=sse", {"contents": []}, {}, True),
        ("/v1/responses/resp_1?stream=true&starting_after=4", None, {}, True),
        ("/v1/messages?beta=true", {"model": "m"}, {}, True),
        ("/v1/messages", "{not json", {}, True),
        ("/v1/chat/completions", {"messages": []}, {}, True),
        ("/v1/responses", {"model": "m", "stream": False}, {}, True),
        ("/v1beta/models/g:generateContent", {"contents": []}, {}, True),
        ("/v1/messages/count_tokens", {"model": "m"}, {}, False),
        ("/v1/messages/batches", {"requests": [STREAMED]}, {}, False),
        ("/v1/responses/input_tokens", {"model": "m"}, {}, False),
        ("/v1/responses/resp_1", None, {}, False),
        ("/v1beta/models/g:countTokens", {"contents": []}, {}, False),
        ("/v1/embeddings", {"model": "m", "input": '"stream": true'}, {}, False),
        ("/surveys/7/responses", {"answer": 1}, {}, False),
        ("/mcp", {"method": "ping"}, {"accept": "application/json, text/event-stream"}, False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_which_requests_have_any_answer_recorded(path, body, headers, is_recorded, forward, origin):
    route = origin.route(answer(b"<html>", status=529, headers={"content-type": "text/html"}))
    assert forward.fetch(origin, route + path, body, headers, "POST" if body else "GET") == b"<html>"
    assert [stream.pieces for stream in forward.streams(route)] == [[b"<html>"]] * is_recorded


def test_an_event_stream_that_nobody_asked_for(forward, origin):
    route = origin.route(answer(b"data: 1\n\n", headers={"content-type": "Text/Event-Stream; charset=utf-8"}))
    forward.fetch(origin, route + "/events", None, method="GET")
    stream = forward.ended(route)
    assert stream.pieces == [b"data: 1\n\n"]
    assert not {"params", "body_sha256"} & stream.request.keys()


def test_other_downloads_are_not_buffered(forward, origin):
    route = origin.route(script := Lockstep(b"a", b"b", headers={"content-type": "application/zip"}))
    script.read_all(forward.open(origin, route + "/", None, method="GET").read)
    assert forward.streams(route) == []


@pytest.mark.parametrize(("content_type", "size"), [("application/zip", 10), ("application/json", 1 << 20)])
def test_other_uploads_are_not_buffered(content_type, size, forward, origin):
    first_half_arrived = threading.Event()

    def script(reply):
        reply.body = reply.rfile.read(size)
        first_half_arrived.set()
        reply.body += reply.rfile.read(size)
        answer(b"%d" % len(reply.body), headers=JSON)(reply)

    def halves():
        yield b"x" * size
        assert first_half_arrived.wait(PATIENCE)
        yield b"y" * size

    headers = {"content-type": content_type, "content-length": str(2 * size)}
    assert forward.fetch(origin, origin.route(script) + "/", halves(), headers) == b"%d" % (2 * size)


def test_a_chunked_request(forward, origin):
    route = origin.route(answer(b"{}", headers=JSON))
    forward.fetch(origin, route + "/", iter([b'{"model":"m","str', b'eam":true}']), JSON)
    assert forward.ended(route).request["params"] == STREAMED == json.loads(origin.seen[-1].body)


def test_a_20_mb_request_is_read_as_it_passes(forward, origin):
    """Its first half reaches the origin before the second is sent, so it is never handled in one go."""
    messages = [{"role": "user", "content": [{"type": "text", "text": 'a "]" \\'}]}] * 300_000
    body = json.dumps({"model": "m", "messages": messages, "stream": True}).encode()
    other_route = origin.route(other := Lockstep(b"data: 1\n\n"))
    other_response = forward.open(origin, other_route + "/")
    route = origin.route(answer(b"data: 1\n\n"))

    def halves():
        yield body[:10_000_000]
        wait_for(lambda: origin.seen[-1].path.startswith(route + "/"))
        other.read_all(other_response.read)
        yield body[10_000_000:]

    forward.fetch(origin, route + "/v1/messages", halves(), JSON | {"content-length": str(len(body))})
    request = forward.ended(route).request
    assert origin.seen.pop().body == body
    assert request["body_bytes"] == len(body) > 20_000_000
    assert (request["params"], request["body_sha256"]) == (STREAMED, hashlib.sha256(body).hexdigest())


def test_an_answer_that_comes_before_the_request_is_whole(forward, origin):
    def refuse(reply):
        reply.body = b""
        answer(b"too large", status=413, headers=JSON, ending="hang")(reply)

    route = origin.route(refuse)
    response = forward.open(origin, route + "/v1/messages", b"{", {"content-length": "9999999"})
    assert response.read(9) == b"too large"
    [stream] = forward.streams(route)
    assert stream.response["status"] == 413
    assert "body_sha256" not in stream.request


def test_the_analyzer_can_decode_every_line(forward, origin):
    route = origin.route(answer(*PIECES, headers=SSE | {"server": "caf\xe9"}))
    forward.fetch(origin, route + "/", b'{"stream":true,"model":"\\ud800","top_p":NaN,"seed":1e999}', JSON)
    assert forward.ended(route).request["params"] == {"stream": True, "model": "?"}
    for line in forward.capture.read_bytes().splitlines():
        assert line.startswith(b'{"type":"')
        msgspec.json.decode(line, type=Record)


def test_an_earlier_script_keeps_its_say(mitmdump, origin, tmp_path):
    script = tmp_path / "earlier.py"
    script.write_text(
        "from mitmproxy import http\n"
        "def request(flow):\n"
        "    if flow.request.path.endswith('mocked'):\n"
        "        flow.response = http.Response.make(200, b'mock')\n"
        "def responseheaders(flow):\n"
        "    flow.response.stream = lambda data: data.upper().replace(b'DROP', b'')\n"
    )
    route = origin.route(answer(b"a", b"drop", b"b"))
    with mitmdump(earlier=["-s", script]) as proxy:
        assert proxy.fetch(origin, route + "/") == b"AB"
        assert proxy.fetch(origin, route + "/mocked") == b"mock"
        assert [stream.pieces for stream in proxy.streams(route)] == [[b"a", b"drop", b"b"], [b"mock"]]


def test_a_later_script_that_takes_over_does_not_pass_for_an_empty_answer(mitmdump, origin, tmp_path):
    script = tmp_path / "later.py"
    script.write_text("def responseheaders(flow):\n    flow.response.stream = True\n")
    route = origin.route(answer(b"a"))
    with mitmdump("-s", script) as proxy:
        assert proxy.fetch(origin, route + "/") == b"a"
        assert proxy.ended(route).end["reason"] == "shutdown"
    assert "Load record_sse.py last" in proxy.screen


def test_an_empty_answer_is_complete(forward, origin):
    route = origin.route(answer(status=500))
    assert forward.fetch(origin, route + "/") == b""
    assert forward.ended(route).end["reason"] == "complete"


def test_what_cannot_be_read_is_counted(mitmdump, origin):
    def upgrade(reply):
        reply.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nupgrade: websocket\r\n\r\n")

    bedrock = origin.route(answer(b"\0\1", headers={"content-type": "application/vnd.amazon.eventstream"}))
    with mitmdump() as proxy:
        for _ in range(2):
            assert proxy.fetch(origin, bedrock + "/model/m/invoke-with-response-stream", {}) == b"\0\1"
        headers = {"connection": "upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
        assert proxy.open(origin, origin.route(upgrade), None, headers, "GET").status == 101
    assert "not recorded: 2 Bedrock binary streams." in proxy.screen
    assert "not recorded: 1 WebSocket." in proxy.screen
    assert proxy.streams("") == []

"""Each way that a stream can end gets its own reason."""

import http.client
import socket
import ssl
import types

import h2.connection
import pytest
import trustme

from tests.support.mitmdump import wait_for
from tests.support.origin import PATIENCE, Http1Reply, Server, answer

EVENT = b"data: 1\n\n"


class Http2Client:
    def __init__(self, proxy, origin, route):
        tunnel = socket.create_connection(("127.0.0.1", proxy.port), PATIENCE)
        tunnel.sendall(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n" % origin.port)
        assert b" 200 " in tunnel.recv(1000)
        context = ssl.create_default_context(cafile=proxy.ca_file)
        context.set_alpn_protocols(["h2"])
        self.socket = context.wrap_socket(tunnel, server_hostname="127.0.0.1")
        self._h2 = h2.connection.H2Connection()
        self._h2.initiate_connection()
        target = {":method": "GET", ":scheme": "https", ":authority": f"127.0.0.1:{origin.port}"}
        self._h2.send_headers(1, [*target.items(), (":path", route + "/")], end_stream=True)
        self.socket.sendall(self._h2.data_to_send())
        wait_for(lambda: any(stream.chunks for stream in proxy.streams(route)))

    def cancel(self):
        self._h2.reset_stream(1, error_code=8)
        self.socket.sendall(self._h2.data_to_send())


def test_the_client_leaves(forward, origin):
    route = origin.route(answer(EVENT, ending="hang"))
    with forward.open(origin, route + "/") as response:
        response.read(len(EVENT))
    assert forward.ended(route).end["reason"] == "client_closed"


def test_the_client_leaves_before_any_answer(forward, origin):
    route = origin.route(lambda reply: (reply.read_body(), reply.hang()))
    connection = forward.send(origin, route + "/")
    wait_for(lambda: forward.streams(route))
    connection.close()
    stream = forward.ended(route)
    assert (stream.response, stream.end["reason"]) == (None, "client_closed")


@pytest.mark.parametrize("leaves", [True, False])
def test_a_close_delimited_body_ends_once(leaves, forward, origin):
    def script(reply):
        reply.cut()
        reply.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n" + EVENT)
        if leaves:
            reply.hang()

    route = origin.route(script)
    with forward.open(origin, route + "/") as response:
        assert response.read(len(EVENT) if leaves else None) == EVENT
    assert forward.ended(route).end["reason"] == ("client_closed" if leaves else "complete")


def test_upstream_cuts_the_body(forward, origin):
    route = origin.route(answer(EVENT, ending="cut"))
    with pytest.raises(http.client.IncompleteRead):
        forward.fetch(origin, route + "/")
    stream = forward.ended(route)
    assert (stream.pieces, stream.end["reason"]) == ([EVENT], "upstream_closed")
    assert "peer closed connection" in stream.end["error"]


def test_upstream_closes_without_an_answer(forward, origin):
    route = origin.route(lambda reply: reply.cut())
    assert forward.open(origin, route + "/").status == 502
    stream = forward.ended(route)
    assert (stream.response, stream.end["reason"]) == (None, "upstream_closed")


def test_upstream_refuses_the_connection(forward):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        nobody = types.SimpleNamespace(url=f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        assert forward.open(nobody, "/refused/").status == 502
    stream = forward.ended("/refused")
    assert (stream.request["params"]["stream"], stream.end["reason"]) == (True, "error")


def test_upstream_has_an_untrusted_certificate(forward):
    with Server(Http1Reply, trustme.CA()) as stranger:
        assert forward.open(stranger, "/stranger/").status == 502
    end = forward.ended("/stranger").end
    assert (end["reason"], stranger.seen) == ("error", [])
    assert "Certificate verify failed" in end["error"]


@pytest.mark.parametrize(
    ("ending", "leave", "reason"),
    [
        ("hang", Http2Client.cancel, "client_closed"),
        ("hang", lambda client: client.socket.close(), "client_closed"),
        ("cut", lambda client: None, "upstream_closed"),
    ],
    ids=["client-resets", "client-closes", "upstream-resets"],
)
def test_http2(ending, leave, reason, forward, h2_origin):
    route = h2_origin.route(answer(EVENT, ending=ending))
    client = Http2Client(forward, h2_origin, route)
    leave(client)
    assert forward.ended(route).end["reason"] == reason


def test_shutdown_ends_open_streams_and_nothing_follows(mitmdump, origin):
    route = origin.route(answer(EVENT, ending="hang"))
    with mitmdump() as proxy:
        response = proxy.open(origin, route + "/")
        response.read(len(EVENT))
    assert proxy.ended(route).end["reason"] == "shutdown"
    assert proxy.capture.read_text().count('"type":"end"') == 1

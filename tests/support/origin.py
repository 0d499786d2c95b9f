"""Scripted servers on loopback: an HTTP/1.1 origin, an HTTP/2 origin and a forward proxy."""

import contextlib
import http.server
import itertools
import select
import socket
import socketserver
import ssl
import threading
from urllib.parse import urlsplit

import h2.config
import h2.connection
import h2.events

PATIENCE = 30
SSE = {"content-type": "text/event-stream"}


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, handler, authority=None, alpn="http/1.1"):
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]
        self.url = f"{'https' if authority else 'http'}://127.0.0.1:{self.port}"
        self.seen = []
        self._scripts = {}
        self._numbers = itertools.count()
        if authority:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.set_alpn_protocols([alpn])
            authority.issue_cert("127.0.0.1", "localhost").configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def route(self, script):
        """A path prefix of its own, under which `script(reply)` answers every request."""
        name = f"p{self.port}-{next(self._numbers)}"
        self._scripts[name] = script
        return f"/{name}"

    def script_for(self, path):
        return self._scripts[path.split("?")[0].split("/")[1]]

    def handle_error(self, request, client_address):
        pass  # peers hang up on purpose here

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Http1Reply(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.server.seen.append(self)
        self.body = None
        self.server.script_for(self.path)(self)

    do_GET = do_PUT = do_POST

    def read_body(self):
        if self.body is None and self.headers.get("transfer-encoding"):
            self.body = b""
            while size := int(self.rfile.readline(), 16):
                self.body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        elif self.body is None:
            self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        return self.body

    def start(self, status=200, headers=SSE):
        self.read_body()
        self.send_response(status)
        for name, value in {**headers, "transfer-encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()

    def send(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def end(self):
        self.send(b"")

    def cut(self):
        self.read_body()
        self.close_connection = True

    def hang(self):
        self.rfile.read(1)
        self.close_connection = True

    def log_message(self, *_):
        pass


class Http2Reply(socketserver.BaseRequestHandler):
    def handle(self):
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(False, header_encoding="utf-8"))
        self.h2.initiate_connection()
        self._flush()
        while data := self.request.recv(65536):
            for event in self.h2.receive_data(data):
                if isinstance(event, h2.events.RequestReceived):
                    self.path, self.stream, self.body = dict(event.headers)[":path"], event.stream_id, b""
                elif isinstance(event, h2.events.DataReceived):
                    self.body += event.data
                    self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                elif isinstance(event, h2.events.StreamEnded):
                    self.server.seen.append(self)
                    self.server.script_for(self.path)(self)
            self._flush()

    def start(self, status=200, headers=SSE):
        self.h2.send_headers(self.stream, [(":status", str(status)), *headers.items()])
        self._flush()

    def send(self, data):
        self.h2.send_data(self.stream, data)
        self._flush()

    def end(self):
        self.h2.end_stream(self.stream)

    def cut(self):
        self.h2.reset_stream(self.stream, error_code=2)

    def hang(self):
        pass

    def _flush(self):
        self.request.sendall(self.h2.data_to_send())


class ForwardProxy(http.server.BaseHTTPRequestHandler):
    """Serves one request a connection, and only to ports on 127.0.0.1."""

    def do_CONNECT(self):
        with self._connect(f"//{self.path}") as origin:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            self._pipe(origin)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        with self._connect(self.path) as origin:
            head = f"POST {urlsplit(self.path).path} HTTP/1.1\r\ncontent-length: {len(body)}\r\n\r\n"
            origin.sendall(head.encode() + body)
            self._pipe(origin)

    def _connect(self, url):
        self.server.seen.append(self)
        return socket.create_connection(("127.0.0.1", urlsplit(url).port))

    def _pipe(self, origin):
        other = {origin: self.connection, self.connection: origin}
        with contextlib.suppress(OSError):
            while ready := select.select(list(other), [], [], PATIENCE)[0]:
                if not (data := ready[0].recv(65536)):
                    return
                other[ready[0]].sendall(data)


def answer(*pieces, status=200, headers=SSE, ending="end"):
    """A script that sends these pieces and then ends, cuts or hangs."""

    def script(reply):
        reply.start(status, headers)
        for piece in pieces:
            reply.send(piece)
        getattr(reply, ending)()

    return script


class Lockstep:
    """A script that sends each piece only when let: a proxy that buffers would never get the next."""

    def __init__(self, *pieces, headers=SSE):
        self.pieces = pieces
        self._headers = headers
        self._turn = threading.Semaphore(0)

    def __call__(self, reply):
        reply.start(200, self._headers)
        for piece in self.pieces:
            assert self._turn.acquire(timeout=PATIENCE)
            reply.send(piece)
        reply.end()

    def step(self):
        self._turn.release()

    def read_all(self, read):
        for piece in self.pieces:
            self.step()
            assert read(len(piece)) == piece
        assert read(1) == b""

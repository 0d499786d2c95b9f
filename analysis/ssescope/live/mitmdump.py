"""The process that `recording` starts: mitmdump, reporting to its parent in JSON lines.

It stops when its standard input closes, which works on every system, and also if the parent is killed.
"""

# mypy: allow-untyped-calls

import asyncio
import json
import logging
import os
import sys
import threading
import time
from contextlib import suppress

from mitmproxy import ctx, http, options, tcp, tls
from mitmproxy.proxy.server_hooks import ServerConnectionHookData
from mitmproxy.tools import cmdline, dump, main

from ssescope.live.proxy_chain import ProxyChain

DRAIN_SECONDS = 0.5


def tell(**facts: object) -> None:
    with suppress(OSError):  # the parent is gone, and this process is about to stop
        os.write(sys.stdout.fileno(), json.dumps(facts).encode() + b"\n")


class TellLog(logging.Handler):
    """Passes on the recorder's news and warnings, and mitmproxy's errors."""

    def emit(self, record: logging.LogRecord) -> None:
        facts = getattr(record, "facts", None)
        if facts:
            tell(**facts)
        elif facts is not None or record.levelno >= logging.ERROR:
            tell(event="warning", message=record.getMessage())


class Supervised:
    """Tells the parent the port, and what it needs to explain an empty capture."""

    def __init__(self) -> None:
        self._requests = 0

    def running(self) -> None:
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._await_parent, args=[loop], daemon=True).start()
        tell(event="listening", port=ctx.master.addons.get("proxyserver").listen_addrs()[0][1])

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        self._requests += 1

    def server_connect_error(self, data: ServerConnectionHookData) -> None:
        if data.server.address:
            host, port = data.server.address[:2]
            tell(event="obstacle", message=f"Could not connect to {host}:{port}: {data.server.error}.")

    def tls_failed_client(self, data: tls.TlsData) -> None:
        host = data.conn.sni or "a server"
        remedy = "If it pins certificates or ignores SSL_CERT_FILE, use --upstream URL."
        tell(event="obstacle", message=f"A client broke off its TLS handshake for {host}. {remedy}")

    def websocket_message(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket
        del flow.websocket.messages[:-1]  # mitmproxy would keep them all in memory

    def tcp_message(self, flow: tcp.TCPFlow) -> None:
        del flow.messages[:-1]

    def done(self) -> None:
        tell(event="done", requests=self._requests)

    def _await_parent(self, loop: asyncio.AbstractEventLoop) -> None:
        os.read(sys.stdin.fileno(), 1)
        asyncio.run_coroutine_threadsafe(self._drain_and_stop(), loop)

    async def _drain_and_stop(self) -> None:
        """A client that has just left should be recorded as having left, not as cut by the shutdown."""
        deadline = time.monotonic() + DRAIN_SECONDS
        while ctx.master.addons.get("proxyserver").connections and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        ctx.master.shutdown()


class Master(dump.DumpMaster):
    def __init__(self, settings: options.Options) -> None:
        super().__init__(settings, with_termlog=False, with_dumper=False)
        logging.getLogger().addHandler(TellLog(logging.INFO))
        self.addons.add(ProxyChain(), Supervised())


if __name__ == "__main__":
    sys.argv[0] = "mitmdump"  # it opens mitmproxy's complaints about options
    main.run(Master, cmdline.mitmdump, sys.argv[1:])

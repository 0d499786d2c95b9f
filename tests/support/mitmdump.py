"""Plain `mitmdump -s record_sse.py`, started as the manual says, and the capture that it writes."""

import base64
import contextlib
import http.client
import json
import os
import re
import ssl
import subprocess
import sys
import time
from pathlib import Path

from ssescope.live.recorder import addon_path
from tests.support.origin import PATIENCE

STREAMED = {"model": "m", "stream": True}


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return result


def clean_environment(**variables):
    """None of this machine's keys, proxies or certificates."""
    kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT", "PYTHONPATH") if name in os.environ}
    return kept | {name: str(value) for name, value in variables.items()}


def read_records(path):
    records = []
    for line in Path(path).read_bytes().split(b"\n")[:-1]:
        with contextlib.suppress(ValueError):
            records.append(json.loads(line))
    return records


class Recorded:
    """One stream's records."""

    def __init__(self, records):
        by_type = {record["type"]: record for record in records}
        self.request, self.response, self.end = map(by_type.get, ["request", "response", "end"])
        self.chunks = [record for record in records if record["type"] == "chunk"]
        self.pieces = [
            c["text"].encode() if "text" in c else base64.b64decode(c["base64"]) for c in self.chunks
        ]


def read_streams(path, url_part=""):
    records = read_records(path)
    ids = [r["stream"] for r in records if r["type"] == "request" and url_part in r["url"]]
    return [Recorded([r for r in records if r.get("stream") == stream]) for stream in ids]


class Mitmdump:
    def __init__(self, folder, *arguments, mode="regular", capture="capture.jsonl", confdir=None, earlier=()):
        self.capture = folder / capture
        self.confdir = confdir or folder
        self._screen = folder / "screen.txt"
        self._is_reverse = mode.startswith("reverse")
        command = [sys.executable, "-u", "-c", "from mitmproxy.tools.main import mitmdump; mitmdump()"]
        command += [
            *map(str, earlier),
            "-s",
            str(addon_path()),
            *map(str, arguments),
            "--mode",
            f"{mode}@127.0.0.1:0",
        ]
        command += ["--set", f"sse_capture={self.capture}", "--set", f"confdir={self.confdir}"]
        with self._screen.open("wb") as screen:
            self.process = subprocess.Popen(command, stdout=screen, stderr=screen, env=clean_environment())

    def __enter__(self):
        listening = re.compile(r"listening at 127.0.0.1:(\d+)")
        wait_for(lambda: listening.search(self.screen) or self.process.poll() is not None)
        assert self.process.poll() is None, self.screen
        self.port = int(listening.search(self.screen)[1])
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.process.terminate()
        self.process.wait(PATIENCE)

    @property
    def screen(self):
        return self._screen.read_text()

    @property
    def ca_file(self):
        return self.confdir / "mitmproxy-ca-cert.pem"

    def connect(self, origin, path):
        """A connection that leads to the origin, and the request target to use on it."""
        if self._is_reverse or origin.url.startswith("http:"):
            connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
            return connection, path if self._is_reverse else origin.url + path
        context = ssl.create_default_context(cafile=self.ca_file)
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE, context=context)
        connection.set_tunnel("127.0.0.1", origin.port)
        return connection, path

    def send(self, origin, path, body=STREAMED, headers=None, method="POST"):
        connection, target = self.connect(origin, path)
        if isinstance(body, dict):
            body, headers = json.dumps(body), {"content-type": "application/json", **(headers or {})}
        connection.request(method, target, body, {"connection": "close", **(headers or {})})
        return connection

    def open(self, *request, **options):
        return self.send(*request, **options).getresponse()

    def fetch(self, *request, **options):
        with self.open(*request, **options) as response:
            return response.read()

    def streams(self, route):
        return read_streams(self.capture, route + "/")

    def ended(self, route):
        """The one stream under this route, once its end is on disk."""
        [stream] = wait_for(lambda: [stream for stream in self.streams(route) if stream.end])
        return stream

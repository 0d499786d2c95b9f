"""Runs mitmdump with the addon, on loopback, for the length of a `with` block."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from ssescope.errors import SsescopeError
from ssescope.live import LOOPBACK
from ssescope.live.proxies import address_of, existing_proxies
from ssescope.live.trust import usual_roots

START_SECONDS = 60
STOP_SECONDS = 10


def addon_path() -> Path:
    return Path(str(resources.files("ssescope.addons") / "record_sse.py"))


def _warn(message: str) -> None:
    print(f"ssescope: {message}", file=sys.stderr)


class Ended(NamedTuple):
    """A stream that has ended, and the bytes that this run had added to its file by then."""

    stream: str
    file: str
    start: int
    stop: int


@dataclass
class Recorder:
    """A running recorder, and what it has seen so far."""

    ca_bundle: Path  # the usual roots and the recorder's own authority, for its clients to trust
    pid: int
    port: int = 0
    files: list[str] = field(default_factory=list)
    ended: SimpleQueue[Ended] = field(default_factory=SimpleQueue)
    obstacles: set[str] = field(default_factory=set)  # why requests may not have got through
    requests: int | None = None  # recorded or not; known once it has stopped cleanly
    stopped: threading.Event = field(default_factory=threading.Event)

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"


@contextmanager
def recording(
    capture: Path | str,
    *,
    upstream: str | None = None,
    port: int = 0,
    settings: Sequence[str] = (),
    use_existing_proxy: bool = False,
) -> Iterator[Recorder]:
    """Record to `capture`, as a reverse proxy for `upstream` (a URL with no path) or else a forward one.

    `settings` are mitmproxy options, each as `name=value`.
    """
    if Path(capture).exists() and not Path(capture).is_file():
        raise SsescopeError(f"Cannot write the capture {capture}: it is not a regular file.")
    with tempfile.TemporaryDirectory(prefix="ssescope-") as confdir:
        roots, bundle = Path(confdir, "roots.pem"), Path(confdir, "bundle.pem")
        roots.write_bytes(usual_roots())
        defaults = {
            "sse_capture": capture,
            "confdir": confdir,
            "listen_host": LOOPBACK,
            "listen_port": port,
            "onboarding": "false",
            "ssl_verify_upstream_trusted_ca": roots,
            **_route(upstream, use_existing_proxy),
        }
        if directory := os.environ.get("SSL_CERT_DIR"):
            defaults["ssl_verify_upstream_trusted_confdir"] = directory
        with _start(defaults, settings) as process:
            recorder = Recorder(bundle, process.pid)
            listener = _Listener(process, recorder)
            try:
                listener.await_start()
                bundle.write_bytes(roots.read_bytes() + Path(confdir, "mitmproxy-ca-cert.pem").read_bytes())
                yield recorder
            finally:
                _stop(process, recorder)


def _route(upstream: str | None, use_existing_proxy: bool) -> dict[str, object]:
    proxies = existing_proxies() if use_existing_proxy else {}
    if not proxies:
        return {"mode": f"reverse:{upstream}" if upstream else "regular"}
    if upstream:
        return {"mode": f"reverse:{upstream}", "proxy_chain": "true", "connection_strategy": "lazy"}
    proxy = proxies.get("https") or proxies["http"]
    host, port = address_of(proxy)
    host = f"[{host}]" if ":" in host else host
    return {"mode": f"upstream:{proxy.scheme}://{host}:{port}", "proxy_chain": "true"}


def _start(defaults: dict[str, object], settings: Sequence[str]) -> subprocess.Popen[bytes]:
    overridden = {setting.partition("=")[0] for setting in settings}
    chosen = [f"{name}={value}" for name, value in defaults.items() if name not in overridden]
    # -P keeps the user's own modules, in the working directory, from shadowing ours.
    command = [sys.executable, "-P", "-m", "ssescope.live.mitmdump"]
    command += [f"--set={setting}" for setting in [*chosen, *settings]]
    return subprocess.Popen(
        [*command, "--scripts", str(addon_path())],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        # Out of the terminal's reach: a client that outlives Ctrl-C still needs its proxy.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def _stop(process: subprocess.Popen[bytes], recorder: Recorder) -> None:
    assert process.stdin
    process.stdin.close()
    if not (recorder.port and recorder.stopped.wait(STOP_SECONDS)):
        process.kill()
        recorder.stopped.wait()


class _Listener:
    """Reads what mitmdump reports into a `Recorder`, on a thread, so that mitmdump never has to wait."""

    def __init__(self, process: subprocess.Popen[bytes], recorder: Recorder) -> None:
        self._process = process
        self._recorder = recorder
        self._complaint = ""
        self._started = threading.Event()
        threading.Thread(target=self._read, daemon=True).start()

    def await_start(self) -> None:
        self._started.wait(START_SECONDS)
        if not self._recorder.port:
            raise SsescopeError(self._complaint or "The recorder did not start.")

    def _read(self) -> None:
        assert self._process.stdout
        try:
            for line in self._process.stdout:
                if line.startswith(b'{"event"'):
                    self._note(json.loads(line))
                elif line.strip() and not line.endswith(b"exiting...\n"):
                    self._complaint = line.decode(errors="replace").strip().removeprefix("mitmdump: ")
            if self._recorder.port and self._recorder.requests is None:
                _warn("The recorder has stopped unexpectedly.")
        finally:
            self._started.set()
            self._recorder.stopped.set()

    def _note(self, news: dict[str, Any]) -> None:
        recorder = self._recorder
        match news["event"]:
            case "listening":
                recorder.port = news["port"]
                self._started.set()
            case "file" if news["file"] not in recorder.files:
                recorder.files.append(news["file"])
            case "stream":
                recorder.ended.put(Ended(*(news[name] for name in Ended._fields)))
            case "obstacle":
                recorder.obstacles.add(news["message"])
            case "done":
                recorder.requests = news["requests"]
            case "warning" if recorder.port:
                _warn(news["message"])
            case "warning":
                self._complaint = news["message"].splitlines()[0]

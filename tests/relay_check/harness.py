"""Runs `check-relay` against servers on loopback."""

import asyncio
import json
import operator
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, contextmanager

from ssescope.live.serving import serving
from tests.support.commands import run

DIALECTS = ("anthropic", "openai-chat")
MOST_RERUNS = 3


@contextmanager
def server(handler):
    """Serves an aiohttp handler from a thread, and yields its URL."""
    loop, stack = asyncio.new_event_loop(), AsyncExitStack()
    port = loop.run_until_complete(stack.enter_async_context(serving(handler)))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextmanager
def reserved_port():
    """Bound but not listening: a server may still take it, and no other socket is handed it by chance."""
    with socket.socket() as placeholder:
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        placeholder.bind(("127.0.0.1", 0))
        port = placeholder.getsockname()[1]
        if sys.platform != "linux":  # elsewhere, two sockets cannot share an address this way
            placeholder.close()
        yield port


class Checked:
    """One run with `--json`."""

    def __init__(self, *arguments, env=None):
        done = run("ssescope", "check-relay", "--json", *arguments, env=env)
        assert done.stderr == b""
        self.status, self.output = done.returncode, done.stdout.decode()
        self.report = json.loads(self.output)
        self.routes = {route["dialect"]: route for route in self.report["routes"]}
        self.reruns = iter(())

    def __getitem__(self, key):
        (check,) = (check for check in self.report["checks"] if (check["scenario"], check["dialect"]) == key)
        return check

    def graded(self, *grades):
        """On a busy machine, a timed check may decline to judge. Any other excuse is a result."""
        return {
            (check["scenario"], check["dialect"])
            for check in self.report["checks"]
            if check["grade"] in grades and not is_excused(check)
        }

    @property
    def troubles(self):
        return self.graded("fail", "warn", "untested")

    def assert_fails(self, key, *words):
        """A check that declined to judge is run again, and must fail in the end."""
        checked = self
        while is_excused(checked[key]) and (rerun := next(self.reruns, None)):
            checked = rerun
        check = checked[key]
        assert (check["grade"], checked.status) == ("fail", 1), check
        for word in words:
            assert word in f"{check['detail']} {check['fix']}", check


def is_excused(check):
    return check["detail"].startswith(("This machine is too busy", "Most deltas came on time", "Seen once"))


def in_both(*scenarios):
    return {(scenario, dialect) for scenario in scenarios for dialect in DIALECTS}


def all_at_once(jobs):
    """A run mostly waits, so several share the time. A rerun is made only when asked for, and alone."""
    with ThreadPoolExecutor(5) as pool:
        futures = {name: pool.submit(job) for name, job in jobs.items()}
    runs = {name: future.result() for name, future in futures.items()}
    for name, job in jobs.items():
        runs[name].reruns = map(operator.call, [job] * MOST_RERUNS)
    return runs

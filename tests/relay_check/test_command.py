import json
import socket

import pytest
from aiohttp import web

from tests.relay_check import relays
from tests.relay_check.harness import Checked, reserved_port, server
from tests.support import wire
from tests.support.commands import run


def check_relay(*arguments, **options):
    done = run("ssescope", "check-relay", *arguments, **options)
    return done.returncode, " ".join(done.stdout.decode().split()), done.stderr.decode()


@pytest.fixture
def port():
    with reserved_port() as port:
        yield port


@pytest.fixture
def capture(tmp_path):
    """Two tool calls in the Anthropic dialect, and a stream in none."""
    events = wire.anthropic(*wire.tool_block(0, '{"a":', "1}"), *wire.tool_block(1, "{}"), reason="tool_use")
    text = "".join(events).replace('": ', '":')
    lines = [
        {"type": "chunk", "stream": "mine", "t": 1, "text": text},
        {"type": "chunk", "stream": "other", "t": 1, "text": 'data: {"jsonrpc": "2.0"}\n\n'},
    ]
    path = tmp_path / "client.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def test_a_users_capture_passes_a_faithful_relay(port, capture):
    with server(relays.Faithful(f"http://127.0.0.1:{port}").handle) as url:
        checked = Checked(url, "--origin-port", port, "--origin-host", "127.0.0.1", "--scenario", capture)
    assert (checked.status, checked.troubles) == (0, set())
    assert checked.graded("pass") == {("mine", "anthropic")}
    assert "other was not sent" in checked.report["notes"][0]


def test_the_table_says_what_failed(port, capture):
    with server(relays.Careless(f"http://127.0.0.1:{port}").handle) as url:
        status, output, _ = check_relay(url, "--origin-port", port, "--scenario", capture)
    assert status == 1
    assert output.startswith("The relay fails: 1 failed, 0 passed.")
    assert "scenario anthropic mine FAIL FAIL mine (anthropic)" in output


def test_a_relay_that_never_calls_the_origin_is_not_passed(port):
    async def answer(request):
        return web.Response(text="".join(wire.anthropic()), content_type="text/event-stream")

    with server(answer) as url:
        status, output, _ = check_relay(url, "--origin-port", port)
    assert status == 2
    assert "never called the origin" in output
    assert f"127.0.0.1:{port}" in output


def test_a_relay_that_drops_the_prompt_is_told_so(port):
    class Forgetful(relays.Faithful):
        def upstream_call(self, path, body):
            return path, body | {"messages": []}

    with server(Forgetful(f"http://127.0.0.1:{port}").handle) as url:
        checked = Checked(url, "--origin-port", port)
    assert (checked.status, checked.report["result"]) == (2, "untested")
    assert "without the check's prompt" in checked.report["notes"][0]


def test_nothing_listening(port):
    with reserved_port() as closed:
        status, output, _ = check_relay(f"http://127.0.0.1:{closed}", "--origin-port", port)
    assert status == 2
    assert "nothing is listening" in output


def test_a_port_in_use(port):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, error = check_relay(f"http://127.0.0.1:{port}", "--origin-port", taken.getsockname()[1])
    assert status == 2
    assert "Cannot listen" in error


def test_kept_captures_never_overwrite_the_scenario(port, capture):
    before = capture.read_bytes()
    arguments = ["--origin-port", port, "--scenario", capture, "--keep", capture.parent]
    status, _, error = check_relay(f"http://127.0.0.1:{port}", *arguments)
    assert (status, capture.read_bytes()) == (2, before)
    assert "one of the inputs" in error


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("http://127.0.0.1:{0}", "--origin-port for a relay of your own"),
        ("127.0.0.1:{0} --model m", "must be an address"),
        ("http://me:hidden@127.0.0.1:{0} --model m", "takes no password"),
        ("http://127.0.0.1:{0} --model m --scenario f", "need --origin-port"),
        (
            "http://127.0.0.1:{0} --model m --direct http://127.0.0.1:{0}/v1",
            "must not get the provider's key",
        ),
    ],
)
def test_wrong_calls(port, arguments, said):
    status, output, error = check_relay(*arguments.format(port).split())
    assert (status, output) == (2, "")
    assert said in error
    assert "hidden" not in error

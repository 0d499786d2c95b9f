import asyncio
import gzip
import json
from functools import partial

import pytest
from aiohttp import web

from ssescope.capture.sources import read_streams
from tests.relay_check.harness import Checked, all_at_once, reserved_port, server
from tests.support import wire
from tests.support.commands import analyze_json, run

RELAY_KEY, DIRECT_KEY = "made-up/relay+key-5f0c2a71", "made-up-provider-key-9b41d7e3"
KEYS = {"SSESCOPE_RELAY_KEY": RELAY_KEY, "SSESCOPE_DIRECT_KEY": DIRECT_KEY}
ANTHROPIC = "anthropic"


class Model:
    """Serves the Anthropic dialect alone, and notes what it is sent."""

    def __init__(self, holds=False, broken_calls=0):
        self.holds, self.broken_calls = holds, broken_calls
        self.requests = []

    async def handle(self, request):
        body = await request.json()
        self.requests.append((dict(request.headers), body))
        if request.path != "/v1/messages":
            raise web.HTTPNotFound
        events = wire.anthropic(*wire.text_block(0, *(f" word{n}" for n in range(60))), output_tokens=60)
        if "tools" in body:
            fragments = ['{"city": "Tok', 'yo"}'][: 1 if self.broken_calls > 0 else 2]
            self.broken_calls -= 1
            events = wire.anthropic(*wire.tool_block(0, *fragments), reason="tool_use")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for number, event in enumerate(events):
            await asyncio.sleep(0.015 + number % 3 * 0.005)
            await response.write(b"" if self.holds else event.encode())
        await response.write("".join(events).encode() if self.holds else b"")
        return response


def check(relay, provider=None, *arguments, env=KEYS):
    with server(relay.handle) as url, server((provider or Model()).handle) as direct:
        return Checked(url, "--model", "m", *(["--direct", direct] if provider else []), *arguments, env=env)


@pytest.fixture(scope="module")
def runs():
    return all_at_once(
        {
            "holds": partial(check, Model(holds=True), Model()),
            "both hold": partial(check, Model(holds=True, broken_calls=9), Model(holds=True, broken_calls=9)),
            "mangles": partial(check, Model(broken_calls=9)),
            "slips once": partial(check, Model(broken_calls=1)),
        }
    )


def test_each_key_goes_to_its_own_side_alone(tmp_path):
    relay, provider, proxy = Model(), Model(), Model()
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login me password made-up-password\n")
    with server(proxy.handle) as proxy_url:
        others = {"HTTP_PROXY": proxy_url, "HOME": str(tmp_path), "ANTHROPIC_API_KEY": "made-up-sdk-key"}
        checked = check(relay, provider, "--keep", tmp_path, env=KEYS | others)
    assert (checked.status, checked.graded("fail", "warn")) == (0, set())
    assert checked.graded("pass") >= {("plain-text", ANTHROPIC), ("tool-call", ANTHROPIC)}
    assert not proxy.requests
    for side, key in ((relay, RELAY_KEY), (provider, DIRECT_KEY)):
        sent = {value for headers, _ in side.requests for value in headers.values() if "made-up" in value}
        assert {value.removeprefix("Bearer ") for value in sent} == {key}
        assert all(body["max_tokens"] <= 200 for _, body in side.requests)
    for side in ("relayed", "direct"):
        assert "made-up" not in (tmp_path / f"{side}.jsonl").read_text()
        assert "complete" in {
            stream["outcome"] for stream in analyze_json(tmp_path / f"{side}.jsonl")["streams"]
        }


def test_a_held_answer_fails(runs):
    runs["holds"].assert_fails(("delivery", ANTHROPIC), "directly from")


def test_what_the_provider_does_too_is_not_blamed_on_the_relay(runs):
    checked = runs["both hold"]
    assert checked.status == 0
    assert checked["delivery", ANTHROPIC]["grade"] == "untested"
    assert checked["tool-call", ANTHROPIC]["grade"] == "warn"


def test_a_mangled_tool_call_fails_only_when_it_happens_twice(runs):
    runs["mangles"].assert_fails(("tool-call", ANTHROPIC), "tool-json-invalid")
    assert runs["slips once"]["tool-call", ANTHROPIC]["grade"] == "pass"


@pytest.mark.parametrize(("status", "compressed"), [(401, False), (403, True)])
def test_a_refusal_is_no_failure_and_its_echo_of_the_key_is_masked(tmp_path, status, compressed):
    async def refuse(request):
        key = request.headers["Authorization"]
        body = json.dumps({"error": {"message": f"Bad key {key}, or {key[:-4]}..."}}).encode()
        headers = {"X-Request-Id": key, "Set-Cookie": key} | (
            {"Content-Encoding": "gzip"} if compressed else {}
        )
        response = web.StreamResponse(status=status, headers=headers)
        await response.prepare(request)
        for byte in gzip.compress(body) if compressed else body:
            await response.write(bytes([byte]))
        return response

    with server(refuse) as url, server(refuse) as direct:
        arguments = [url, "--model", "m", "--direct", direct, "--keep", tmp_path]
        done = run("ssescope", "check-relay", *arguments, env=KEYS)
    output = " ".join(done.stdout.decode().split())
    assert (done.returncode, done.stderr) == (2, b"")
    assert f"could not test. It refused the call with {status} (Bad key Bearer ***" in output
    assert "SSESCOPE_RELAY_KEY" in output
    assert "SSESCOPE_DIRECT_KEY" in output
    captures = [tmp_path / "relayed.jsonl", tmp_path / "direct.jsonl"]
    bodies = [stream.raw_body().decode() for path in captures for stream in read_streams(str(path))]
    assert len(bodies) == 4
    assert "made-up" not in "".join([output, *bodies, *(path.read_text() for path in captures)])


def test_no_redirect_is_followed():
    elsewhere = Model()
    with server(elsewhere.handle) as target:

        async def redirect(request):
            raise web.HTTPTemporaryRedirect(target + request.path)

        with server(redirect) as url:
            checked = Checked(url, "--model", "m", env=KEYS)
    assert (checked.status, elsewhere.requests) == (2, [])
    assert "redirect" in checked.routes[ANTHROPIC]["problem"]


def test_a_web_page_is_no_relay():
    async def page(request):
        return web.Response(text="<!doctype html><html>Welcome</html>", content_type="text/html")

    with server(page) as url:
        checked = Checked(url, "--model", "m")
    assert checked.status == 2
    assert "web page" in checked.routes[ANTHROPIC]["problem"]


def test_the_newer_name_of_the_token_limit_is_used_when_demanded():
    async def picky(request):
        if "max_completion_tokens" not in await request.json():
            return web.json_response(
                {"error": {"message": "Use 'max_completion_tokens' instead."}}, status=400
            )
        choices = [{"index": 0, "delta": {"content": "Hi"}, "finish_reason": "stop"}]
        chunk = {"choices": choices, "usage": {"prompt_tokens": 9, "completion_tokens": 1}}
        return web.Response(text=wire.data(chunk) + wire.DONE, content_type="text/event-stream")

    with server(picky) as url:
        checked = Checked(f"{url}/v1/chat/completions", "--model", "m")
    assert checked["plain-text", "openai-chat"]["grade"] == "pass"
    assert checked["tool-call", "openai-chat"]["detail"] == "The model called no tool."


def test_a_key_that_cannot_be_sent_is_not_shown():
    with reserved_port() as port:
        arguments = [f"http://127.0.0.1:{port}", "--model", "m"]
        done = run("ssescope", "check-relay", *arguments, env={"SSESCOPE_RELAY_KEY": "made-up\nkey"})
    assert done.returncode == 2
    assert b"SSESCOPE_RELAY_KEY" in done.stderr
    assert b"made-up" not in done.stderr

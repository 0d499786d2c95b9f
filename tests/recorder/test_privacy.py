"""No key and no prompt reaches the disk or the screen."""

import json
import socket

import pytest
from mitmproxy.proxy.mode_specs import ProxyMode
from mitmproxy.test import taddons, tflow, tutils

from tests.support.mitmdump import wait_for
from tests.support.origin import PATIENCE, SSE, answer

KEY = "SECRET0123456789abcdef"
SETTINGS = {
    "model": "m",
    "stream": True,
    "stream_options": {"include_usage": True},
    "thinking": {"type": "enabled", "budget_tokens": 1024},
    "generation_config": {"thinkingConfig": {"thinking_budget": 0}},
}
BODY = SETTINGS | {
    "system": "SECRET prompt",
    "messages": [{"content": "SECRET", "model": "SECRET"}],
    "metadata": {"user_id": "SECRET", "model": "SECRET"},
    "thinking": SETTINGS["thinking"] | {"api_key": "SECRET"},
    "temperature": {"SECRET": "SECRET"},
    "stop": ["SECRET"],
    "SECRET": 1,
}


def assert_no_secret(proxy):
    assert "SECRET" not in proxy.capture.read_text() + proxy.screen


def test_only_allowed_values_are_kept(forward, origin):
    kept = {"request-id": "req_1", "via": "1.1 varnish", "anthropic-ratelimit-tokens-remaining": "9"}
    hidden = dict.fromkeys(["set-cookie", "location", "x-litellm-model-api-base", "x-new"], "SECRET")
    route = origin.route(answer(b"data: 1\n\n", headers=SSE | kept | hidden))
    sent = dict.fromkeys(["Authorization", "Cookie", "Referer", "X-Unknown-Vendor"], "SECRET")
    path = f"{route}/{KEY}/v1/messages?key=SECRET&starting_after=3&SECRET&alt=sse;sig=SECRET"
    forward.fetch(origin, path, BODY, sent | {"X-Claude-Code-Session-Id": "s1"})

    stream = forward.ended(route)
    assert_no_secret(forward)
    assert stream.request["params"] == SETTINGS
    assert "starting_after=3" in stream.request["url"]
    assert ["X-Claude-Code-Session-Id", "s1"] in stream.request["headers"]
    assert dict(stream.response["headers"]).items() >= (kept | dict.fromkeys(hidden, "[redacted]")).items()
    received = origin.seen[-1]
    assert (received.path, received.headers["Cookie"], json.loads(received.body)) == (path, "SECRET", BODY)


def test_a_key_that_an_error_says_back_is_masked_on_disk_only(forward, origin):
    refusal = f"Bad key {KEY}.".encode()
    route = origin.route(answer(refusal, status=401, headers={"x-request-id": KEY}))
    assert forward.fetch(origin, route + "/", headers={"authorization": f"Bearer {KEY}"}) == refusal
    assert forward.ended(route).pieces == [b"Bad key " + b"*" * len(KEY) + b"."]
    assert_no_secret(forward)


def test_so_is_a_short_key_in_an_error_event(forward, origin):
    route = origin.route(answer(b"event: error\ndata: no such key: sk-1234\n\n"))
    assert b"sk-1234" in forward.fetch(origin, route + "/", headers={"x-api-key": "sk-1234"})
    assert forward.ended(route).pieces == [b"event: error\ndata: no such key: *******\n\n"]


def test_errors_do_not_quote_the_traffic(forward, origin):
    def garble(reply):
        reply.cut()
        reply.wfile.write(b"HTTP/1.1 200 OK\r\nset-cookie SECRET\r\n\r\n")

    route = origin.route(garble)
    forward.fetch(origin, route + "/")
    assert "[redacted]" in forward.ended(route).end["error"]

    for head in (
        b"POST /?key=SECRET HTTP/1.1\r\nx-api-key: SECRET\r\n",
        b"POST http://me:SECRET@127.0.0.1:%d%s/v1/messages HTTP/1.1\r\n\r\n" % (origin.port, route.encode()),
    ):
        before = forward.screen
        with socket.create_connection(("127.0.0.1", forward.port), PATIENCE) as client:
            client.sendall(head)
        wait_for(lambda before=before: forward.screen != before)
    assert_no_secret(forward)


@pytest.mark.parametrize(
    ("path", "stored"),
    [
        ("/v1beta/models/gemini-2.5-flash-preview-05-20:streamGenerateContent?alt=sse", None),
        ("/v1/projects/my-app/publishers/anthropic/models/claude-sonnet-4-5@20250929:streamRawPredict", None),
        ("/openai/deployments/gpt-4o/chat/completions?api-version=2024-10-21", None),
        ("/v1/responses/resp_68af4030592c81938ec0a5fbab4a3e9f?stream=true", None),
        ("/fc-9b1deb4d3b7d4bad9bdd2b0d7b3dcb6d/sse", "/[redacted]/sse"),
        ("/s/9b1deb4d-3b7d-4bad-9bdd-2b0d7b3dcb6d/sse", "/s/[redacted]/sse"),
        ("/sk-1234/v1/messages", "/[redacted]/v1/messages"),
        ("/sse;token=abc", "/[redacted]"),
        ("/to/https://me:pw@host/sse", "/to/https://[redacted]/sse"),
        ("/sse?c2VjcmV0==&a=b#token=c", "/sse?[redacted]&a=[redacted]"),
    ],
)
def test_urls(path, stored, addon):
    request = tutils.treq(host="::1", port=80, path=path.encode())
    assert addon.Privacy([]).url(request) == f"http://[::1]{stored or path}"


def test_options_widen_what_is_kept_and_narrow_what_is_recorded(mitmdump, origin):
    route = origin.route(answer(b"data: 1\n\n"))
    options = ["sse_keep=x-team-*", "sse_keep=region", "sse_keep=metadata.user_id", "sse_request_bodies=true"]
    with mitmdump(*(f"--set={option}" for option in [*options, "sse_filter=~u wanted"])) as proxy:
        assert proxy.fetch(origin, route + "/other") == b"data: 1\n\n"
        proxy.fetch(origin, route + "/wanted?region=eu&key=k", BODY, {"X-Team-Name": "a", "x-api-key": "k"})
        request = proxy.ended(route).request
    assert request["url"].endswith("/wanted?region=eu&key=[redacted]")
    assert dict(request["headers"]).items() >= {"X-Team-Name": "a", "x-api-key": "[redacted]"}.items()
    assert request["params"]["metadata"] == {"user_id": "SECRET"}
    assert json.loads(request["body"]) == BODY


@pytest.mark.parametrize(
    ("peer", "listen_host", "mode", "is_served"),
    [
        ("127.0.0.1", "", "regular", True),
        ("::ffff:127.0.0.1", "", "regular", True),
        ("::1", "", "regular", True),
        ("192.168.1.7", "", "regular", False),
        ("fe80::1%eth0", "", "regular@9000", False),
        ("192.168.1.7", "0.0.0.0", "regular", True),
        ("192.168.1.7", "", "regular@0.0.0.0:9000", True),
    ],
)
def test_other_machines_are_served_only_on_a_named_address(peer, listen_host, mode, is_served, addon):
    client = tflow.tclient_conn()
    client.peername, client.proxy_mode = (peer, 1234), ProxyMode.parse(mode)
    with taddons.context() as context:
        context.options.listen_host = listen_host
        addon.RecordSse().client_connected(client)
    assert (client.error is None) == is_served

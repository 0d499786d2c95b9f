"""`ssescope record`, with real clients as its child."""

import base64
import json
import os
import re
import signal
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
import trustme

from ssescope.errors import SsescopeError
from ssescope.live.clients import ANTHROPIC, GEMINI, OPENAI, Upstream, base_url_variables
from ssescope.live.proxies import is_bypassed
from ssescope.live.recorder import Recorder
from tests.support.mitmdump import STREAMED, clean_environment, read_records, read_streams, wait_for
from tests.support.origin import PATIENCE, ForwardProxy, Http1Reply, Server, answer

SSESCOPE = [sys.executable, "-m", "ssescope"]
CURL = ["curl", "-qsSN", "-d", json.dumps(STREAMED)]
EVENT = b"data: 1\n\n"
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

USAGE = {"input_tokens": 9, "output_tokens": 2}
MESSAGE = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-x", "usage": USAGE}
ANTHROPIC_EVENTS = [
    {"type": "message_start", "message": MESSAGE | {"content": []}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "東京"}},
    {"type": "content_block_stop", "index": 0},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": USAGE},
    {"type": "message_stop"},
]
CHAT = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "gpt-x"}
CHAT_EVENTS = [
    CHAT | {"choices": [{"index": 0, "delta": {"role": "assistant", "content": "Kyoto"}}]},
    CHAT | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
]
SDK_CLIENT = """
import anthropic, openai
ask = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "SECRET prompt"}]}
claude = anthropic.Anthropic(api_key="SECRET")
with claude.messages.stream(**ask) as stream:
    print(stream.get_final_message().to_json())
print(claude.messages.create(**ask).to_json())
with openai.OpenAI(api_key="SECRET").chat.completions.stream(**ask) as stream:
    print(stream.get_final_completion().to_json())
"""


def model(reply):
    if reply.path.endswith("/v1/chat/completions"):
        answer(*(f"data: {json.dumps(e)}\n\n".encode() for e in CHAT_EVENTS), b"data: [DONE]\n\n")(reply)
    elif json.loads(reply.read_body()).get("stream"):
        answer(*(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in ANTHROPIC_EVENTS))(reply)
    else:
        whole = MESSAGE | {"content": [{"type": "text", "text": "Osaka"}], "stop_reason": "end_turn"}
        answer(json.dumps(whole).encode(), headers={"content-type": "application/json"})(reply)


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*arguments, **variables):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        options = {"cwd": tmp_path, "encoding": "utf-8", "start_new_session": True, **pipes}
        environment = clean_environment(PYTHONUTF8=1, **variables)
        started.append(subprocess.Popen(list(map(str, arguments)), env=environment, **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def run(start):
    def run(*arguments, stdin="", **variables):
        process = start(*arguments, **variables)
        output = process.communicate(stdin, timeout=3 * PATIENCE)
        return subprocess.CompletedProcess(arguments, process.returncode, *output)

    return run


@pytest.fixture
def record(run):
    return lambda *arguments, **variables: run(*SSESCOPE, "record", *arguments, **variables)


@pytest.fixture
def capture(tmp_path):
    return tmp_path / "capture.jsonl"


def test_the_sdks_get_the_same_messages_from_the_users_own_base_url(
    run, record, capture, tls_origin, origin_ca
):
    base = tls_origin.url + tls_origin.route(model)
    users = {ANTHROPIC: base, OPENAI: f"{base}/v1", "SSL_CERT_FILE": origin_ca, "NO_PROXY": "127.0.0.1"}
    direct = run(sys.executable, "-c", SDK_CLIENT, **users)
    recorded = record("--", sys.executable, "-c", SDK_CLIENT, **users)
    assert all(word in direct.stdout for word in ("東京", "Osaka", "Kyoto")), direct.stderr
    assert (recorded.returncode, recorded.stdout) == (0, direct.stdout)
    requests = [(reply.path, reply.headers.items(), reply.body) for reply in tls_origin.seen[-6:]]
    assert requests[:3] == requests[3:]
    assert "capture.jsonl: 2 streams, 9 events, 1 non-streamed call." in recorded.stderr
    assert "SECRET" not in capture.read_text() + recorded.stderr


def test_upstream_sets_the_sdks_base_urls(record, capture, origin):
    route = origin.route(model)
    result = record("--upstream", f"{origin.url}{route}/v1/", "--", sys.executable, "-c", SDK_CLIENT)
    assert "Kyoto" in result.stdout, result.stderr
    paths = [stream.request["url"].removeprefix(origin.url + route) for stream in read_streams(capture)]
    assert paths == ["/v1/messages", "/v1/messages", "/v1/chat/completions"]


def test_the_summary_is_of_this_run_alone(start, record, capture, origin):
    """One run appends to an older capture, and while it lasts another does too."""
    url = f"http://localhost:{origin.port}{origin.route(answer(EVENT))}/"
    capture.write_text('{"type":"chunk","stream":"old","t":1,"text":"x"}\n{"type":"end","str')
    script = f"import subprocess as s; print(flush=True); input(); s.run({[*CURL, url]})"
    slow = start(*SSESCOPE, "record", sys.executable, "-c", script, no_proxy="localhost")
    slow.stdout.readline()
    quick = record("--label", "quick", "--keep", "host", "--request-bodies", "--", *CURL, url, url)
    assert quick.stdout == 2 * EVENT.decode()
    assert "capture.jsonl: 2 streams" in quick.stderr
    assert "capture.jsonl: 1 stream," in slow.communicate("\n", timeout=PATIENCE)[1]
    request = read_streams(capture)[0].request
    assert (json.loads(request["body"]), request["headers"][0]) == (STREAMED, ["Host", url.split("/")[2]])
    assert [r.get("label") for r in read_records(capture) if r["type"] == "header"] == [None, "quick"]


def test_the_summary_spans_rotated_files(record, origin, tmp_path):
    call = [*CURL, origin.url + origin.route(answer(EVENT))]
    script = f"import subprocess, time; subprocess.run({call}); time.sleep(1.05); subprocess.run({call})"
    result = record("-o", "%H%M%S.jsonl", sys.executable, "-c", script)
    assert re.search(r"\d files: 2 streams", result.stderr)
    assert [len(streams) for file in tmp_path.glob("*.jsonl") if (streams := read_streams(file))] == [1, 1]


def test_behind_an_existing_proxy_with_a_password_and_no_proxy(
    record, capture, origin, tls_origin, origin_ca
):
    through = [server.url + server.route(answer(EVENT)) for server in (origin, tls_origin)]
    around = [url.replace("127.0.0.1", "localhost") for url in through]
    with Server(ForwardProxy) as proxy:
        url = f"http://me:SECRET%40@127.0.0.1:{proxy.port}"
        users = {"http_proxy": url, "HTTPS_PROXY": url, "NO_PROXY": "localhost", "CURL_CA_BUNDLE": origin_ca}
        result = record("--", *CURL, *through, *around, **users)
    assert result.stdout == 4 * EVENT.decode(), result.stderr
    login = f"Basic {base64.b64encode(b'me:SECRET@').decode()}"
    asked = [(request.path, request.headers["proxy-authorization"]) for request in proxy.seen]
    assert asked == [(through[0], login), (f"127.0.0.1:{tls_origin.port}", login)]
    assert not any(reply.headers["proxy-authorization"] for reply in origin.seen[-2:] + tls_origin.seen[-2:])
    assert [stream.request["url"] for stream in read_streams(capture)] == through + around
    assert "SECRET" not in capture.read_text() + result.stderr


def test_upstream_behind_an_existing_proxy(record, tls_origin, origin_ca):
    upstream = tls_origin.url + tls_origin.route(answer(EVENT))
    script = f"import os, subprocess; subprocess.run({CURL} + [os.environ['{ANTHROPIC}']])"
    with Server(ForwardProxy) as proxy:
        users = {"ALL_PROXY": proxy.url, "SSL_CERT_FILE": origin_ca}
        result = record("--upstream", upstream, sys.executable, "-c", script, **users)
    assert result.stdout == EVENT.decode(), result.stderr
    assert [request.path for request in proxy.seen] == [f"127.0.0.1:{tls_origin.port}"]


def test_upstream_certificates_are_still_verified(record):
    with Server(Http1Reply, trustme.CA()) as stranger:
        result = record("--", *CURL, "--fail", stranger.url)
    assert (result.returncode, stranger.seen) == (22, [])
    assert "1 failed" in result.stderr


def test_the_child_keeps_its_input_output_and_status_and_its_authority_is_temporary(record):
    script = (
        "import os, sys; bundle = os.environ['SSL_CERT_FILE']; print(input(), bundle, sep='\\n');"
        "print(open(bundle).read().count('BEGIN CERTIFICATE'), any('BASE_URL' in n for n in os.environ));"
        "print('own complaint', file=sys.stderr); sys.exit(7)"
    )
    result = record("--", sys.executable, "-c", script, stdin="typed\n")
    typed, bundle, facts = result.stdout.splitlines()
    roots, sets_base_urls = facts.split()
    assert (result.returncode, typed, sets_base_urls) == (7, "typed", "False")
    assert int(roots) > 50
    assert not Path(bundle).parent.exists()
    assert result.stderr.startswith("own complaint\n")
    assert "nothing was recorded" in result.stderr
    assert "ignores HTTPS_PROXY" in " ".join(result.stderr.split())


def test_a_client_that_distrusts_the_recorder_is_named_as_the_reason(record, tls_origin, origin_ca):
    result = record("--", *CURL, "--cacert", origin_ca, f"https://localhost:{tls_origin.port}/")
    assert "broke off its TLS handshake for localhost" in result.stderr


@posix
def test_a_signal_reaches_the_child_and_its_death_is_the_status(start):
    process = start(*SSESCOPE, "record", sys.executable, "-c", "print(flush=True); input()")
    process.stdout.readline()
    process.terminate()
    assert process.wait(PATIENCE) == 128 + signal.SIGTERM
    assert "nothing was recorded" in process.stderr.read()


@posix
def test_ctrl_c_reaches_the_child_once_and_spares_the_recorder(start, origin):
    call = [*CURL, origin.url + origin.route(answer(EVENT))]
    script = (
        "import signal, subprocess, sys; signal.pthread_sigmask(signal.SIG_BLOCK, [2]); print(flush=True);"
        f"signal.sigwait([2]); subprocess.run({call}); sys.exit(3 + len(signal.sigpending()))"
    )
    keyboard, terminal = os.openpty()
    take_terminal = (
        "import fcntl, os, sys, termios; tty = os.open(sys.argv[1], os.O_RDWR);"
        "os.set_inheritable(tty, True); fcntl.ioctl(tty, termios.TIOCSCTTY);"
        "os.execv(sys.argv[2], sys.argv[2:])"
    )
    on_terminal = [sys.executable, "-c", take_terminal, os.ttyname(terminal)]
    process = start(*on_terminal, *SSESCOPE, "record", sys.executable, "-c", script)
    process.stdout.readline()
    os.write(keyboard, b"\x03")
    output, summary = process.communicate(timeout=PATIENCE)
    os.close(keyboard)
    os.close(terminal)
    assert (process.returncode, output) == (3, EVENT.decode())
    assert "1 stream," in summary


@posix
def test_with_no_child_it_prints_the_base_url_and_each_stream(start, origin):
    route = origin.route(model)
    process = start(*SSESCOPE, "record", "--upstream", origin.url + route)
    base = process.stdout.readline().removeprefix("Base URL: ").strip()
    assert re.fullmatch(rf"http://127.0.0.1:\d+{route}", base)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(f"{base}/v1/messages", json.dumps(STREAMED).encode()).read()
    assert "complete" in next(line for line in process.stdout if "claude-x" in line)
    process.send_signal(signal.SIGINT)
    assert "1 stream," in process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 0


def test_the_recorder_does_not_outlive_a_killed_parent(start, tmp_path):
    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    process = start(*SSESCOPE, "record", TMPDIR=tmp_path)
    port = int(process.stdout.readline().removeprefix("Proxy: http://127.0.0.1:"))
    assert is_listening()
    process.kill()
    wait_for(lambda: not is_listening())


@pytest.mark.parametrize(
    ("arguments", "variables", "status", "complaint"),
    [
        (["-o", "missing/c.jsonl", "curl", "-V"], {}, 2, "Cannot write the capture missing/c.jsonl"),
        (["-o", ".", "curl", "-V"], {}, 2, "not a regular file"),
        (["no-such-command"], {}, 127, "no-such-command: command not found"),
        (["curl", "-V"], {"ALL_PROXY": "socks5://me:SECRET@127.0.0.1"}, 2, "http:// or https:// proxy only"),
    ],
)
def test_a_wrong_call_gets_one_line_and_runs_nothing(arguments, variables, status, complaint, record):
    result = record(*arguments, **variables)
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (status, "")
    assert complaint in line
    assert "SECRET" not in line


def test_addon_path(run):
    assert "class RecordSse" in Path(run(*SSESCOPE, "addon-path").stdout.strip()).read_text()


@pytest.mark.parametrize(
    ("url", "paths"),
    [
        ("https://api.anthropic.com", {ANTHROPIC: ""}),
        ("https://api.openai.com", {OPENAI: "/v1"}),
        ("https://generativelanguage.googleapis.com/v1beta", {GEMINI: ""}),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", {OPENAI: "/v1beta/openai"}),
        ("https://mine.example/api/v1", {OPENAI: "/api/v1"}),
        ("http://localhost:4000", {ANTHROPIC: "", OPENAI: "/v1", GEMINI: ""}),
    ],
)
def test_only_the_sdks_meant_for_an_upstream_are_sent_to_it(url, paths, monkeypatch):
    monkeypatch.setattr(os, "environ", {OPENAI: "https://mine.example/api/v1"})
    recorder = Recorder(Path(), pid=0, port=1)
    expected = {name: recorder.url + path for name, path in paths.items()}
    assert base_url_variables(recorder, Upstream.parse(url)) == expected


@pytest.mark.parametrize(
    "url", ["host", "ftp://h", "http://h:x", "http://me:SECRET@h", "http://h?key=SECRET"]
)
def test_a_bad_upstream_is_refused_without_being_shown(url):
    with pytest.raises(SsescopeError, match="--upstream") as refusal:
        Upstream.parse(url)
    assert "SECRET" not in str(refusal.value)


@pytest.mark.parametrize(
    ("host", "expected"),
    [("a.corp.example", True), ("corp.example.org", False), ("10.1.2.3", True), ("11.1.2.3", False)],
)
def test_no_proxy(host, expected, monkeypatch):
    monkeypatch.setenv("no_proxy", ".corp.example, 10.0.0.0/8")
    assert is_bypassed(host, 443) == expected

"""Files as users really have them."""

import base64
import gzip
import json
import signal
import sys
import time

import pytest

from ssescope.capture.sources import read_streams
from ssescope.capture.writer import write_capture
from ssescope.scan import Scan
from tests.support.commands import analyze_json, run, start
from tests.support.wire import START, anthropic, lines_of, recorded, text_block, tool_block

TOOL_CALL = anthropic(*tool_block(0, '{"a"', ": 1", "}"), reason="tool_use")
LINES = lines_of(
    recorded(anthropic(), stream_id="one"), recorded(TOOL_CALL, stream_id="two", start=START + 0.01)
)
CLEAN = b"".join(LINES)
RAW = "".join(anthropic()).encode()
HEAD = b"HTTP/2 200 \r\ncontent-type: text/event-stream\r\nrequest-id: req_1\r\nset-cookie: secret\r\n"
BOM = b"\xef\xbb\xbf"


@pytest.fixture
def scan(tmp_path):
    def scan_bytes(content):
        (tmp_path / "input").write_bytes(content)
        scanned = Scan([str(tmp_path / "input")])
        return list(scanned.results()), [(finding.code, finding.line) for finding in scanned.findings]

    return scan_bytes


def rewritten(change):
    return b"".join(json.dumps(change(json.loads(line))).encode() + b"\n" for line in LINES)


SAVED_FORMS = {
    "crlf": CLEAN.replace(b"\n", b"\r\n"),
    "bom": BOM + CLEAN,
    "blank lines": b"\n \n" + CLEAN.replace(b"\n", b"\n\n"),
    "no header": b"".join(LINES[1:]),
    "no last newline": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN),
    "gzip in two members": gzip.compress(CLEAN[:999]) + gzip.compress(CLEAN[999:]),
    "sorted keys": rewritten(lambda record: dict(sorted(record.items()))),
    "unknown keys and types": rewritten(lambda record: record | {"new": [1]}) + b'{"type":"new"}\n',
    "null for the other kind of bytes": rewritten(lambda record: {"text": None, "base64": None} | record),
    "odd optional fields": rewritten(lambda record: record | {"http": 2, "error": [], "recorder": {}}),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_file_as_it_was_saved_reads_as_the_clean_one(scan, form):
    assert scan(SAVED_FORMS[form]) == scan(CLEAN)


@pytest.mark.parametrize("first", [CLEAN, CLEAN.rstrip(), BOM + CLEAN])
@pytest.mark.parametrize("opening", [b"", BOM])
def test_captures_joined_with_cat_keep_their_labels(scan, first, opening):
    results, findings = scan(first + opening + CLEAN.replace(b'"recorder"', b'"label"'))
    assert [(r.id, r.label) for r in results] == [
        ("one", None),
        ("two", None),
        ("one", "test"),
        ("two", "test"),
    ]
    assert findings == []


def test_a_torn_line_before_a_joined_capture_costs_only_itself(scan):
    results, findings = scan(CLEAN + b'{"type":"chunk","str' + CLEAN.replace(b'"recorder"', b'"label"'))
    assert (len(results), results[-1].label, findings) == (4, "test", [("damaged-line", len(LINES) + 1)])


@pytest.mark.parametrize(
    "line",
    [b"garbage", b"\xff\xfe", b"[]", b'{"type":"chunk"}', b'{"type":"lag","t":1e300}', b"[" * 100_000],
    ids=lambda line: repr(line[:20]),
)
def test_a_damaged_line_costs_only_itself(scan, line):
    results, findings = scan(b"".join([*LINES[:4], line + b"\n", *LINES[4:]]))
    assert (results, findings) == (scan(CLEAN)[0], [("damaged-line", 5)])


def test_the_server_is_not_blamed_for_a_line_that_the_capture_lost(scan):
    number = next(number for number, line in enumerate(LINES, 1) if rb"\": 1\"}" in line)
    results, findings = scan(CLEAN.replace(LINES[number - 1], LINES[number - 1][:60] + b"\n"))
    assert findings == [("damaged-line", number)]
    assert [[finding.code for finding in result.findings] for result in results] == [[], ["damaged-line"]]


def test_nor_for_a_chunk_whose_bytes_were_taken_out(scan):
    results, _ = scan(rewritten(lambda record: {k: v for k, v in record.items() if ': 1"' not in str(v)}))
    assert [[finding.code for finding in result.findings] for result in results] == [[], ["damaged-line"]]


def test_a_torn_last_line_hides_no_fault(scan):
    broken = b"".join(lines_of(recorded(anthropic(*tool_block(0, "{}{}"), reason="tool_use"))))
    for torn in (broken[:-12], broken[: broken.rindex(b'{"type":"end"')] + b'{"type":"chunk","stream":"a1",'):
        [result], [(code, _)] = scan(torn)
        assert (code, [finding.code for finding in result.findings]) == (
            "damaged-line",
            ["tool-json-invalid"],
        )


def test_a_stream_whose_start_was_cut_off_the_file_is_not_blamed(scan):
    results, _ = scan(b"".join(LINES[9:]))
    assert [[finding.code for finding in result.findings] for result in results] == [["damaged-line"]] * 2


def test_a_long_run_of_keep_alives_is_an_event_stream(scan):
    [result], _ = scan(b": keep-alive\r\n\r\n" * 200)
    assert (result.dialect, result.events) == ("sse", 0)


def test_many_damaged_lines_are_counted_and_not_listed(tmp_path):
    (tmp_path / "input").write_bytes(CLEAN + b"garbage\n" * 500)
    findings = analyze_json(tmp_path / "input")["findings"]
    assert (len(findings), sum(finding["count"] for finding in findings)) == (100, 500)


def test_a_cut_gzip_file_is_read_up_to_the_cut(scan):
    streams = [recorded(anthropic(), stream_id=f"{n}", start=START + n) for n in range(500)]
    whole = gzip.compress(b"".join(lines_of(*streams)))
    results, [(code, line)] = scan(whole[: len(whole) * 9 // 10])
    assert (code, line // 10) == ("damaged-gzip", pytest.approx(len(results), abs=1))
    assert len(results) > 430
    assert {finding.code for result in results for finding in result.findings} <= {"recording-stopped"}


RAW_FORMS = {
    "curl -N": RAW,
    "pasted": b"\n" + RAW.rstrip(),
    "from a log": b"DEBUG response body follows\n" + RAW,
    "saved on Windows": BOM + RAW.replace(b"\n", b"\r\n"),
    "gzipped": gzip.compress(RAW),
    "curl -i": HEAD + b"\r\n" + RAW,
    "curl -i by proxy": b"HTTP/1.1 200 Connection established\r\n\r\n" + HEAD + b"\r\n" + RAW,
    "curl -i --compressed": HEAD + b"content-encoding: gzip\r\n\r\n" + RAW,
    "curl -i, still compressed": HEAD + b"content-encoding: gzip\r\n\r\n" + gzip.compress(RAW),
}


@pytest.mark.parametrize("form", RAW_FORMS)
def test_saved_sse_is_read_and_gets_no_invented_times(scan, form):
    [result], _ = scan(RAW_FORMS[form])
    assert (result.outcome, result.events, result.findings, result.usage.output) == ("complete", 7, [], 5)
    assert (result.timing, result.started_at, result.buffering.verdict) == (None, None, "inconclusive")
    assert result.request_id == ("req_1" if "-i" in form else None)


def test_the_status_that_curl_printed_counts(scan):
    [result], _ = scan(b'HTTP/1.1 429 Too Many Requests\r\n\r\n{"error": {"message": "slow down"}}')
    assert (result.status, result.outcome, result.findings[0].code) == (429, "failed", "http-error")


@pytest.mark.parametrize(
    ("content", "has_times"), [(CLEAN, True), (gzip.compress(CLEAN), True), (RAW, False)]
)
def test_standard_input_takes_any_kind(content, has_times):
    stream = analyze_json("-", stdin=content)["streams"][0]
    assert (stream["outcome"], stream["timing"] is not None) == ("complete", has_times)


def test_sse_on_a_live_pipe_is_stamped_as_it_comes():
    with start("analyze", "--json", "-") as process:
        process.stdin.write(b": more than a pipe holds, so this write returns once it is being read\n" * 1500)
        for event in anthropic(*text_block(0, *"abcdefghij")):
            process.stdin.write(event.encode())
            process.stdin.flush()
            time.sleep(0.05)
        [stream] = json.loads(process.communicate()[0])["streams"]
    assert stream["timing"]["gap_max_s"] >= 0.04
    assert (stream["timing"]["ttft_s"], stream["findings"]) == (None, [])


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_on_a_pipe_reports_what_has_come():
    with start("analyze", "--json", "-") as process:
        process.stdin.write("".join(anthropic()[:3]).encode() + b": more than a pipe holds\n\n" * 20_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        [stream] = json.loads(process.stdout.read())["streams"]
    assert (stream["events"], stream["outcome"]) == (3, "incomplete")


def har_entry(url="https://api.example/v1/messages?key=secret", status=200, error=None, **content):
    request = {
        "method": "POST",
        "url": url,
        "headers": [{"name": "x-api-key", "value": "secret-123"}],
        "postData": {"text": json.dumps({"model": "asked", "stream": "/v1/" in url, "messages": ["secret"]})},
    }
    headers = [{"name": "Content-Encoding", "value": "br"}, {"name": "Set-Cookie", "value": "secret"}]
    content = {"mimeType": "text/event-stream"} | content
    response = {"status": status, "headers": headers, "content": content, "_error": error}
    return {"startedDateTime": "2027-01-02T15:26:40.000+01:00", "request": request, "response": response}


def test_a_har_file_gives_its_streams_and_none_of_its_secrets(scan, tmp_path):
    entries = [
        har_entry("https://site.example/app.js", mimeType="text/javascript", text="data: 1"),
        har_entry(text=RAW.decode().replace("Hello", "secret-123")),
        har_entry(text=base64.b64encode(RAW).decode(), encoding="base64"),
        har_entry(),
        har_entry(status=0, error="net::ERR_CONNECTION_RESET"),
        har_entry(text="not base64", encoding="base64"),
    ]
    results, findings = scan(BOM + json.dumps({"log": {"entries": entries}}, indent=2).encode())
    assert [(r.id, r.outcome, [f.code for f in r.findings]) for r in results] == [
        ("har-2", "complete", []),
        ("har-3", "complete", []),
        ("har-4", "incomplete", ["recording-stopped"]),
        ("har-5", "failed", ["no-response"]),
    ]
    assert findings == [("body-not-saved", None), ("damaged-line", None)]
    assert {(r.timing, r.started_at, r.requested_model) for r in results} == {
        (None, "2027-01-02T14:26:40.000Z", "asked")
    }
    write_capture(tmp_path / "copy", read_streams(str(tmp_path / "input")))
    assert b"secret" not in (tmp_path / "copy").read_bytes()
    assert sorted(scan((tmp_path / "copy").read_bytes())[0], key=lambda result: result.id) == results


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name,age\nx,1\n", "not a capture"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not a capture"),
        (b'{"role": "user"}\n{"role": "assistant"}\n', "JSON of another kind"),
        (CLEAN.decode().encode("utf-16"), "UTF-16"),
        (json.dumps(json.loads(LINES[0]), indent=2).encode(), "jq -c"),
        (b'{"log": {"entries": [', "HAR file is cut short"),
        (b'{"error": {"message": "no credit"}}', "no credit"),
        (b"\x1f\x8b\x08garbage", "gzip"),
        (CLEAN.replace(b'"version":1', b'"version":2'), "version 2 is newer"),
        (None, "No such file"),
        ("folder", "directory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_input_gets_one_line_and_exit_2(tmp_path, content, cause):
    path = tmp_path / "input"
    if content == "folder":
        path.mkdir()
    elif content:
        path.write_bytes(content)
    done = run("analyze", "--json", path)
    [line] = done.stderr.decode().splitlines()
    assert (done.returncode, done.stdout) == (2, b"")
    assert line.startswith(f"analyze: {path}: ")
    assert cause in line


@pytest.mark.parametrize("content", [b"", b"\n", LINES[0]])
def test_an_empty_capture_says_that_nothing_was_recorded(tmp_path, content):
    (tmp_path / "input").write_bytes(content)
    done = run("analyze", tmp_path / "input")
    assert (done.returncode, b"nothing was recorded" in done.stdout) == (0, True)

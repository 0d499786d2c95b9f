import gzip
import json
import os
import re
import signal
import subprocess
import sys

import pytest

from ssescope.rules import RULES
from tests.support.commands import SAMPLE, analyze_json, environment, run, start
from tests.support.wire import START, anthropic, lines_of, message_start, named, recorded, text_block

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and a pseudo-terminal")


@pytest.fixture
def capture_of(tmp_path):
    def write(*streams):
        (tmp_path / "capture.jsonl").write_bytes(b"".join(lines_of(*streams)))
        return tmp_path / "capture.jsonl"

    return write


def many(count):
    return [
        recorded(anthropic()[: None if n % 9 else 3], stream_id=f"s{n:05}", start=START + n)
        for n in range(count)
    ]


def test_the_report_answers_first():
    lines = run("analyze", SAMPLE.name, cwd=SAMPLE.parent).stdout.decode().splitlines()
    assert re.fullmatch(r"capture.jsonl: 5 streams, \d+ events. 1 buffered, 1 failed, 1 malformed.", lines[0])
    assert any(line.startswith("77b0e2d9  buffered (compression)") for line in lines)
    assert any(line.startswith("c41d09aa  error tool-json-invalid at event") for line in lines)


def test_both_programs_print_the_same():
    assert run("ssescope", "analyze", SAMPLE).stdout == run("analyze", SAMPLE).stdout


def test_a_long_capture_fits_a_screen_unless_all_is_asked_for(capture_of):
    path = capture_of(*many(600))
    summed_up = run("analyze", path).stdout.decode()
    assert len(summed_up.splitlines()) < 40
    assert "missing-terminal-event in 67 streams" in summed_up
    assert len(set(re.findall(r"s\d{5}", run("analyze", path, "--all").stdout.decode()))) == 600


def test_answers_are_shown_only_on_request(capture_of):
    path = capture_of(recorded(anthropic(), "/v1/messages?key=secret"))
    for flags in ([], ["--json"]):
        assert not re.search(b"Hello|secret", run("analyze", path, *flags).stdout)
        assert b"Hello there" in run("analyze", path, "--messages", *flags).stdout


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ([], 0),
        (["--fail-on", "error"], 1),
        (["--fail-on", "warning"], 1),
        (["--fail-on", "warning", "--ignore", "error-event,tool-json-invalid"], 0),
        (["--fail-on", "buffered"], 1),
        (["--fail-on", "batched"], 1),
        (["--fail-on", "warning,batched", "--until", "2026-12-15T14:26:41"], 0),
        (["--fail-on", "rain"], 2),
        (["--ignore", "no-such-rule"], 2),
        (["--since", "yesterday"], 2),
    ],
)
def test_exit_status(arguments, status):
    done = run("analyze", SAMPLE, *arguments)
    assert (done.returncode, b"Traceback" in done.stderr) == (status, False)


def test_captured_text_stays_text(capture_of):
    nasty = "\x1b[2J\x9b\u202e[red]x[/red]:smile:"
    events = [message_start(nasty), *text_block(0, nasty), named("error", error={"message": nasty})]
    path = capture_of(recorded(events, stream_id=nasty))
    for command in (
        ["analyze", path, "--messages"],
        ["analyze", path, "--by", "model"],
        ["show", path, "--full"],
    ):
        shown = run("ssescope", *command).stdout.decode()
        assert r"\x1b[2J\x9b\u202e[red]x[/red]:smile:" in shown
        assert not set(shown) & set("\x1b\x9b\u202e")


@pytest.mark.parametrize("columns", [40, 60, 80])
def test_a_narrow_terminal_loses_columns_and_no_verdict(columns):
    lines = run("analyze", SAMPLE, env={"COLUMNS": str(columns)}).stdout.decode().splitlines()
    assert max(map(len, lines)) <= columns
    assert any(re.match(r"  77b0e2d9 .*buffered", line) for line in lines)


def test_a_locale_that_is_not_utf8():
    ascii_only = {"env": {"LANG": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}}
    done = run("ssescope", "show", SAMPLE, "c41d", **ascii_only)
    assert (done.returncode, done.stderr, done.stdout.isascii()) == (0, b"", True)
    assert "東京" in analyze_json(SAMPLE, "--messages", **ascii_only)["streams"][1]["text"]


@posix_only
@pytest.mark.parametrize(("variables", "is_red"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(variables, is_red):
    ours, theirs = os.openpty()
    with start(
        "ssescope", "explain", "http-error", stdout=theirs, env={"TERM": "xterm"} | variables
    ) as process:
        process.wait()
    assert (b"\x1b[31m" in os.read(ours, 9999)) == is_red
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("flag", ["--json", "--all"])
def test_a_closed_pipe_ends_it_quietly(capture_of, flag):
    with start("analyze", capture_of(*many(1500)), flag) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


@posix_only
def test_long_work_shows_progress_and_ctrl_c_ends_it(tmp_path):
    (tmp_path / "big").write_bytes(b"".join(lines_of(*many(1000))) * 20)
    ours, theirs = os.openpty()
    options = {"stderr": theirs, "env": {"TERM": "xterm"}, "start_new_session": True}
    with start("analyze", "--json", "--jobs", "2", *[tmp_path / "big"] * 50, **options) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        process.communicate(timeout=30)
    shown = os.read(ours, 1 << 20)
    os.close(ours)
    os.close(theirs)
    assert (process.returncode, b"Analyzing" in shown, b"Traceback" in shown) == (130, True, False)


def test_analyze_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ssescope", "analyze", SAMPLE],
        capture_output=True,
        text=True,
        env=environment(),
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "ssescope.pipeline" in imported
    assert not imported & {"pandas", "matplotlib", "mitmproxy", "aiohttp", "loky", "pyarrow", "jinja2"}


@posix_only
def test_follow_reports_a_stall_while_it_happens_and_each_stream_as_it_ends(tmp_path):
    lines = lines_of(recorded(anthropic(), stream_id="slow"))
    (tmp_path / "live").write_bytes(b"".join(lines[:6]) + lines[6][:20])
    with start("analyze", "--follow", "--json", "--stall-after", "0.7", tmp_path / "live") as process:
        assert process.stderr.readline() == b"slow  stall: no bytes for 0.7 s, after 3 events\n"
        with (tmp_path / "live").open("ab") as file:
            file.write(lines[6][20:] + b"".join(lines[7:]))
        assert process.stderr.readline().startswith(b"slow  claude-sonnet-4-5  complete")
        process.send_signal(signal.SIGINT)
        document = json.loads(process.communicate()[0])
    assert (process.returncode, document["totals"]["streams"], document["findings"]) == (0, 1, [])


def test_show_puts_findings_in_place_and_the_message_last():
    lines = run("ssescope", "show", SAMPLE, "c41").stdout.decode().splitlines()
    finding = next(index for index, line in enumerate(lines) if "tool-json-invalid at event" in line)
    assert re.match(r" +39 +1.\d+ s +\d+ ms .* content_block_stop", lines[finding - 1])
    assert lines[-3:] == ['  {"city": "Tokyo", "unit": "cel', "", "stop reason tool_use"]


def test_show_marks_chunk_boundaries(capture_of):
    first, second, *rest = anthropic()
    path = capture_of(recorded([first[:9], first[9:] + second, *rest]))
    rows = re.findall(r"ms +(\S+)  \w", run("ssescope", "show", path).stdout.decode())
    assert rows[:3] == ["1-2", '"', "3"]


def test_show_raw_writes_the_exact_bytes(capture_of):
    body = gzip.compress(b"data: \xff\r\n\r\n")
    path = capture_of(recorded([body[:5], body[5:]], headers=[("content-encoding", "gzip")]))
    assert run("ssescope", "show", path, "a1", "--raw").stdout == body


def test_a_prefix_must_name_one_stream(capture_of):
    path = capture_of(*(recorded(anthropic(), stream_id=stream_id) for stream_id in ("ab", "abc", "ax")))
    assert run("ssescope", "show", path, "ab").stdout.startswith(b"ab  ")
    assert run("ssescope", "show", path, "a").stderr.endswith(b"ab, abc, ax\n")
    assert run("ssescope", "show", path, "z").returncode == 2


def test_a_narrow_screen_still_shows_each_deltas_content():
    assert (
        b"content_block_delta \xe2\x80\xa6 'cel'"
        in run("ssescope", "show", SAMPLE, "c41", env={"COLUMNS": "80"}).stdout
    )


def test_an_output_never_replaces_standard_input(tmp_path):
    (tmp_path / "in").write_bytes(SAMPLE.read_bytes())
    with (
        (tmp_path / "in").open("rb") as file,
        start("ssescope", "extract", "-", "3f", "-o", file.name, stdin=file) as process,
    ):
        assert process.wait() == 2
    assert (tmp_path / "in").read_bytes() == SAMPLE.read_bytes()


@posix_only
def test_record_keeps_its_childs_status_when_the_summary_cannot_be_written(tmp_path):
    with start("ssescope", "record", "--", "sh", "-c", "read line; exit 7", cwd=tmp_path) as process:
        process.stderr.close()
        process.stdin.close()
        assert process.wait() == 7


def test_an_extract_named_gz_is_gzipped(tmp_path):
    run("ssescope", "extract", SAMPLE, "3f", "-o", tmp_path / "one.jsonl.gz")
    assert b"3f9a1c07" in gzip.decompress((tmp_path / "one.jsonl.gz").read_bytes())


def test_explain():
    explained = " ".join(run("ssescope", "explain", "stall").stdout.decode().split())
    assert RULES["stall"].cause in explained
    assert RULES["stall"].fix in explained
    assert all(
        code.encode() in run_output for run_output in [run("ssescope", "explain").stdout] for code in RULES
    )
    assert b"did you mean stall" in run("ssescope", "explain", "stal").stderr

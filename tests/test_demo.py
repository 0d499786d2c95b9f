"""The demo, through real mitmdump."""

import os
import re
import subprocess
import sys

from ssescope.capture.sources import read_streams
from tests.support.commands import SAMPLE


def demo(folder, *options, **variables):
    command = [sys.executable, "-m", "ssescope", "demo", *options]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)


def test_it_shows_each_fault_and_leaves_nothing_behind(tmp_path):
    (tmp_path / "capture.jsonl").write_text("the user's own")
    unusable_proxy = {"http_proxy": "socks9://", "no_proxy": "", "NO_PROXY": ""}
    run = demo(tmp_path, TMPDIR=str(tmp_path), **unusable_proxy)

    assert (run.returncode, run.stderr) == (0, "")
    assert re.search(r"5 streams.*1 buffered, 1 failed, 1 malformed", run.stdout)
    for shown in ("buffered (compression)", "error-event", "tool-json-invalid", "at list prices"):
        assert shown in run.stdout
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"capture.jsonl": "the user's own"}


def test_the_kept_capture_is_a_new_recording_of_the_same_bytes(tmp_path):
    assert demo(tmp_path, "-o", "100%d.jsonl").returncode == 0

    kept = list(read_streams(str(tmp_path / "100%d.jsonl")))
    assert sorted(each.raw_body() for each in kept) == sorted(
        each.raw_body() for each in read_streams(str(SAMPLE))
    )
    assert all("mitmproxy" in each.run.recorder and each.end_reason == "complete" for each in kept)


def test_it_refuses_to_add_to_an_existing_file(tmp_path):
    (tmp_path / "mine.jsonl").write_text("the user's own")
    run = demo(tmp_path, "-o", "mine.jsonl")
    assert (run.returncode, (tmp_path / "mine.jsonl").read_text()) == (2, "the user's own")
    assert "exists already" in run.stderr

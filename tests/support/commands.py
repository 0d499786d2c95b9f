"""Runs the installed programs as a user would."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "samples"
SAMPLE = SAMPLES / "capture.jsonl"
PROGRAMS = Path(sys.executable).parent


def environment(**variables):
    kept = {name: os.environ[name] for name in ("HOME", "SYSTEMROOT", "TMPDIR") if name in os.environ}
    return kept | {"PATH": os.pathsep.join([str(PROGRAMS), os.defpath]), "LANG": "C.UTF-8"} | variables


def start(program, *arguments, env=None, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [str(PROGRAMS / program), *map(str, arguments)]
    return subprocess.Popen(command, env=environment(**env or {}), **pipes | options)


def run(program, *arguments, stdin=b"", **options):
    with start(program, *arguments, **options) as process:
        stdout, stderr = process.communicate(stdin)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def analyze_json(*arguments, **options):
    done = run("analyze", "--json", *arguments, **options)
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout)

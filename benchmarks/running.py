"""Times whole processes. Linux only, for its CPU affinity and its memory figures."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

PROGRAMS = Path(sys.executable).parent
CORES = sorted(os.sched_getaffinity(0))


class Job(NamedTuple):
    command: Sequence[object]
    cores: int = 2
    times_itself: bool = False  # prints its seconds, so that imports are left out


class Run(NamedTuple):
    seconds: float
    peak_mb: float  # of the largest process
    last_line: bytes


def analyze(path: Path, cores: int = 2) -> Job:
    return Job([PROGRAMS / "analyze", "--json", path], cores)


def ssescope(*arguments: object) -> Job:
    return Job([PROGRAMS / "ssescope", *arguments])


def python(statement: str, setup: str = "") -> Job:
    imports = "import time, matplotlib; matplotlib.use('Agg'); import pandas, ssescope.api, ssescope.plots"
    timed = f"start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
    return Job([sys.executable, "-c", "\n".join([imports, setup, timed])], times_itself=True)


def race(*jobs: Job, rounds: int = 3) -> list[Run]:
    """Each job's best time. They take turns, so that other work on the machine weighs on all alike."""
    turns = [[_run(job) for job in jobs] for _ in range(rounds)]
    return [min(runs) for runs in zip(*turns, strict=True)]


def _run(job: Job) -> Run:
    os.sched_setaffinity(0, CORES[: job.cores])
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen([str(word) for word in job.command], stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(max(output.tell() - 100_000, 0))
        last_line = output.read().rstrip().rpartition(b"\n")[2]
    os.sched_setaffinity(0, CORES)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Run(float(last_line) if job.times_itself else seconds, usage.ru_maxrss / 1024, last_line)

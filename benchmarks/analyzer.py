"""The analyzer beside its baselines, on workloads whose true totals are known."""

import json
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import workload
from benchmarks.row import Row
from benchmarks.running import Job, Run, analyze, python, race, ssescope
from benchmarks.workload import Shape, Truth

ROOT = Path(__file__).parents[1]
COPIES = 10
LINEAR = 12  # times as long for ten times the input
PLOTS = ("timeline", "arrival", "gaps", "latency", "usage")
OTHER_SHAPES = {
    "OpenAI chat": Shape("openai-chat"),
    "OpenAI Responses": Shape("openai-responses"),
    "Gemini": Shape("gemini", mean_deltas=1500),
    "CRLF": Shape(line_end="\r\n"),
    "gzip bodies": Shape(gzipped=True),
    "faulty streams": Shape(faulty=True),
}


class Workload:
    """A capture of a tenth of the size, and ten copies of it joined."""

    def __init__(self, folder: Path, name: str, shape: Shape, events: int, seed: int) -> None:
        self.small, self.large = folder / f"{name}-small.jsonl", folder / f"{name}.jsonl"
        self.shape = shape
        self.truth: Truth = workload.write_workload(self.small, shape, events // COPIES, seed)
        with self.large.open("wb") as joined:
            for copy in range(COPIES):
                with self.small.open("rb") as lines:
                    joined.writelines(
                        line.replace(b'"stream":"', b'"stream":"%d' % copy, 1) for line in lines
                    )

    def check(self, *runs: Run) -> None:
        """A fast wrong answer counts for nothing."""
        keys = ["streams"] if self.shape.faulty else ["streams", "events", "input", "output"]
        for run in runs:
            document = json.loads(b"{" + run.last_line.removeprefix(b"{"))
            totals = document.get("totals", document)
            counts = totals | totals.get("usage", {})
            if any(counts[key] != COPIES * getattr(self.truth, key) for key in keys):
                sys.exit(f"{self.large.name}: {totals} is not {COPIES} times {self.truth}")
            if totals.get("findings") and not self.shape.faulty:
                sys.exit(f"{self.large.name}: healthy streams got findings: {totals['findings']}")

    def script(self) -> Job:
        return Job([sys.executable, ROOT / "benchmarks" / "baseline.py", self.large], cores=1)


def at_least(work: str, baseline: Run, ours: Run, target: float) -> Row:
    ratio = baseline.seconds / ours.seconds
    measured = f"{ratio:.2f}x ({ours.seconds:.2f} s against {baseline.seconds:.2f} s)"
    return Row(work, measured, f"at least {target}x the script", ratio >= target)


def at_most(work: str, baseline: Run, ours: Run, target: float, of: str) -> Row:
    ratio = ours.seconds / baseline.seconds
    measured = f"{ratio:.2f}x ({ours.seconds:.2f} s against {baseline.seconds:.2f} s)"
    return Row(work, measured, f"at most {target}x {of}", ratio <= target)


def memory(work: str, small: Run, large: Run) -> Row:
    ratio = large.peak_mb / small.peak_mb
    measured = f"{large.peak_mb:.0f} MB, {ratio:.2f}x the peak on a tenth"
    return Row(
        f"peak memory a process, {work}",
        measured,
        "under 200 MB and 1.3x",
        large.peak_mb < 200 and ratio <= 1.3,
    )


def speed(folder: Path, events: int, seed: int) -> Iterator[Row]:
    usual = Workload(folder, "usual", Shape(), events, seed)
    script, one, two, tenth = race(
        usual.script(), analyze(usual.large, 1), analyze(usual.large), analyze(usual.small)
    )
    usual.check(script, one, two)
    yield at_least("`analyze --json`, one core", script, one, 2)
    yield at_least("`analyze --json`, two cores", script, two, 3.2)
    yield memory("usual streams", tenth, two)
    short = Workload(folder, "short", Shape(mean_deltas=25), events, seed)
    script, two, tenth = race(short.script(), analyze(short.large), analyze(short.small))
    short.check(script, two)
    yield at_least("short streams, two cores", script, two, 1.5)
    yield memory("short streams", tenth, two)
    small = Job([analyze(ROOT).command[0], ROOT / "samples" / "capture.jsonl"])
    pandas, ours = race(Job([sys.executable, "-c", "import pandas"]), small, rounds=15)
    yield at_most("`analyze` on a small capture", pandas, ours, 0.8, "`import pandas`")


def shapes(folder: Path, events: int, seed: int) -> Iterator[Row]:
    """By the megabyte of body, because compression changes a capture's size and not its work."""
    usual = Workload(folder, "usual", Shape(), events // 2, seed)
    for name, shape in OTHER_SHAPES.items():
        other = Workload(folder, "other", shape, events // 2, seed)
        runs = race(analyze(usual.large, 1), analyze(other.large, 1), rounds=2)
        other.check(runs[1])
        theirs, ours = (
            COPIES * each.truth.body_bytes / 1e6 / run.seconds
            for each, run in zip((usual, other), runs, strict=True)
        )
        sizes = other.large.stat().st_size / usual.large.stat().st_size
        by_file = sizes * runs[0].seconds / runs[1].seconds
        measured = (
            f"{ours / theirs:.2f}x ({ours:.0f} MB/s against {theirs:.0f} MB/s); {by_file:.2f}x by file size"
        )
        yield Row(f"{name}, one core", measured, "at least 0.5x Anthropic's rate", ours / theirs >= 0.5)


def frames(folder: Path, events: int, seed: int) -> Iterator[Row]:
    path = Workload(folder, "usual", Shape(), events, seed).large
    loads = [python(f"ssescope.load({str(path)!r}).{table}") for table in ("streams", "events")]
    command, streams, all_events = race(analyze(path), *loads)
    yield at_most("`load(...).streams`", command, streams, 1.3, "`analyze`")
    yield at_most("`load(...).events`", command, all_events, 3, "`analyze`")


def scaling(folder: Path, events: int, seed: int) -> Iterator[Row]:
    usual = Workload(folder, "usual", Shape(), events, seed)
    first_id = json.loads(usual.small.read_bytes().split(b"\n", 2)[1])["stream"]
    jobs: dict[str, Callable[[Path], Job]] = {
        "`show`": lambda path: ssescope("show", path, "0" * (path == usual.large) + first_id),
        "`compare`": lambda path: ssescope("compare", path, shutil.copy(path, f"{path}.copy"), "--json"),
        "`report`": lambda path: ssescope("report", path, "-o", folder / "report.html"),
        "`export`": lambda path: ssescope(
            "export", path, "--table", "events", "-o", folder / "events.parquet"
        ),
    }
    for plot in PLOTS:
        draw = f"ssescope.plots.{plot}(capture).figure.canvas.draw()"
        jobs[f"`plots.{plot}`"] = lambda path, draw=draw: python(
            draw, f"capture = ssescope.load({str(path)!r})"
        )
    for work, job in jobs.items():
        yield at_most(
            work, *race(job(usual.small), job(usual.large), rounds=1), LINEAR, "its time on a tenth"
        )


def extremes(folder: Path, events: int, seed: int) -> Iterator[Row]:
    small, large = folder / "small.jsonl", folder / "large.jsonl"
    for work, write, size in (
        ("one stream of a million events", workload.write_long_stream, 1_000_000),
        ("a 30 MB event in 1 KB chunks", workload.write_large_event, 30_000_000),
        ("10,000 streams open at once", workload.write_open_streams, 10_000),
    ):
        write(small, size // COPIES)
        write(large, size)
        runs = race(analyze(small), analyze(large), rounds=2)
        if b'"findings":{}' not in runs[1].last_line:
            sys.exit(f"{work}: healthy streams got findings")
        yield at_most(work, *runs, LINEAR, "its time on a tenth")

"""Results are the same however the work is split, and wherever it runs."""

import gzip
import multiprocessing
import random
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster

from ssescope import shards
from ssescope.capture.records import Lag
from ssescope.pipeline import Options
from ssescope.scan import Scan
from ssescope.views.json_report import message_fields
from tests.support.commands import analyze_json, environment
from tests.support.wire import START, anthropic, lines_of, recorded, text_block


def untidy_capture(seed, count=60):
    """Overlapping streams with retries, reused ids, lags, labels, damage, and no request or no end."""
    rng, streams = random.Random(seed), []
    for _ in range(count):
        events = anthropic(*text_block(0, *"é" * rng.randrange(1, 40)))[: rng.choice([None, None, 4])]
        times = sorted(rng.uniform(0.5, rng.choice([2, 30, 200])) for _ in events)
        how = {"end": rng.choice(["complete"] * 5 + ["error", None]), "sha256": rng.choice("abc")}
        stream_id, start = f"s{rng.randrange(count * 3)}", START + rng.uniform(0, 300)
        stream = recorded(events, stream_id=stream_id, start=start, times=times, **how)
        stream.request = stream.request if rng.random() < 0.9 else None
        stream.lags = [Lag(start + rng.uniform(0, 9), rng.uniform(1, 9))] * (rng.random() < 0.3)
        streams.append(stream)
    lines = lines_of(*streams)
    for label in range(4):
        lines.insert(rng.randrange(len(lines)), b'{"type":"header","label":"run %d"}\n' % label)
        damaged = rng.randrange(1, len(lines))
        lines[damaged] = lines[damaged][:40] + b"\n"
    return b"".join(lines)


def outcome(paths, options=None, **how):
    scan = Scan([str(path) for path in paths], options or Options(stall_after_s=10), **how)
    return list(scan.extract(message_fields)), scan.findings


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_BYTES", 40_000)
    (tmp_path / "plain").write_bytes(untidy_capture(1))
    (tmp_path / "zipped").write_bytes(gzip.compress(untidy_capture(2)))
    return [tmp_path / "plain", tmp_path / "zipped"]


@pytest.mark.parametrize("seed", range(12))
def test_results_do_not_depend_on_the_shard_edges(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(shards, "SHARD_BYTES", [300, 5000, 60_000][seed % 3])
    (tmp_path / "capture").write_bytes(untidy_capture(seed))
    options = Options(stall_after_s=10, since=START + 20 * (seed % 2))
    assert len(shards.split(str(tmp_path / "capture"), (tmp_path / "capture").stat().st_size, 2)) > 2
    with ThreadPoolExecutor(1) as executor:
        split = outcome([tmp_path / "capture"], options, executor=executor, jobs=2)
    assert split == outcome([tmp_path / "capture"], options, jobs=1)
    assert len(split[0]) > 40


def test_on_its_own_workers(files):
    assert outcome(files, jobs=3) == outcome(files, jobs=1)


def test_on_a_pool_that_spawns(files):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        assert outcome(files, executor=executor) == outcome(files)


def test_on_a_dask_cluster(files):
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster) as client:
        assert outcome(files, executor=client.get_executor(pure=False)) == outcome(files)


def test_from_a_script_with_no_main_guard(files, tmp_path):
    script = "import sys, ssescope\nprint('once', len(ssescope.load(sys.argv[1:], jobs=2).streams))"
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py", *files], capture_output=True, env=environment()
    )
    assert (done.stdout.decode(), done.stderr) == (f"once {len(outcome(files)[0])}\n", b"")


def test_the_command_prints_the_same_for_any_number_of_jobs(files):
    assert analyze_json(*files, "--jobs", "2") == analyze_json(*files, "--jobs", "1")


def test_a_small_input_starts_no_workers(files, monkeypatch):
    monkeypatch.setitem(sys.modules, "loky", None)
    assert outcome(files)[0]

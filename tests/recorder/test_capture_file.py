"""The file survives what happens to recorders, and traffic survives what happens to the file."""

import gzip
import importlib.metadata
import os
import signal
import time

import pytest

from ssescope.capture.records import FORMAT_VERSION
from tests.support.mitmdump import read_records, read_streams, wait_for
from tests.support.origin import PATIENCE, Lockstep, answer

EVENTS = [b"data: %d\n\n" % number for number in range(3)]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and modes")


def test_kill_loses_nothing_relayed_and_the_next_run_appends_after_a_torn_line(mitmdump, origin):
    route = origin.route(answer(*EVENTS, ending="hang"))
    with mitmdump() as first:
        response = first.open(origin, route + "/")
        response.read(len(b"".join(EVENTS)))
        first.process.kill()
    [stream] = first.streams(route)
    assert (stream.pieces, stream.end) == (EVENTS, None)

    before = first.capture.read_bytes() + b'{"type":"chunk","str'
    first.capture.write_bytes(before)
    with mitmdump("--set=sse_label=again") as second:
        pass
    assert second.capture.read_bytes().startswith(before + b'\n{"type":"header"')
    header = read_records(second.capture)[-1]
    assert (header["label"], header["version"]) == ("again", FORMAT_VERSION)
    assert header["recorder"].startswith(f"ssescope {importlib.metadata.version('ssescope')}, mitmproxy ")
    assert abs(header["t"] - time.time()) < 2 * PATIENCE


@posix
def test_only_the_owner_may_read_it(forward, addon, tmp_path):
    touched = tmp_path / "touched.jsonl"
    touched.touch(0o644)
    addon.CaptureFile(touched).close()
    assert [path.stat().st_mode & 0o777 for path in (forward.capture, touched)] == [0o600, 0o600]


@pytest.mark.parametrize(
    ("capture", "arguments", "complaint"),
    [
        ("missing/capture.jsonl", [], "missing/capture.jsonl: No such file or directory"),
        ("old.jsonl.gz", [], "old.jsonl.gz: it is gzipped"),
        ("capture.jsonl", ["--set=sse_filter=~nonsense"], "Invalid filter expression"),
    ],
)
def test_a_bad_option_stops_it_at_once(capture, arguments, complaint, mitmdump, tmp_path):
    (tmp_path / "old.jsonl.gz").write_bytes(old := gzip.compress(b"{}\n"))
    proxy = mitmdump(*arguments, capture=capture)
    assert proxy.process.wait(PATIENCE) == 2
    assert complaint in proxy.screen
    assert "Traceback" not in proxy.screen
    assert "listening" not in proxy.screen
    assert (tmp_path / "old.jsonl.gz").read_bytes() == old


def test_a_full_disk_is_loud_and_traffic_goes_on(mitmdump, origin):
    resource = pytest.importorskip("resource")
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs prlimit")

    def leave_room(size):
        resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    pieces = [b"x" * 5000, b"lost", b"after the hole"]
    hit, later = origin.route(script := Lockstep(*pieces)), origin.route(answer(*EVENTS))
    with mitmdump() as proxy:
        response = proxy.open(origin, hit + "/")
        script.step()
        assert response.read(5000) == pieces[0]
        leave_room(proxy.capture.stat().st_size + 10)
        script.step()
        assert response.read(4) == b"lost"
        assert "NOT BEING RECORDED" in proxy.screen

        leave_room(0)  # now its own screen output fails too
        assert proxy.fetch(origin, later + "/") == b"".join(EVENTS)

        leave_room(resource.RLIM_INFINITY)
        script.step()
        assert response.read() == b"after the hole"
        assert proxy.fetch(origin, later + "/") == b"".join(EVENTS)
        stream = proxy.ended(hit)
        assert (stream.pieces, stream.end["reason"]) == (pieces[:1], "shutdown")
        assert proxy.ended(later).pieces == EVENTS


@posix
def test_a_stall_is_written_before_the_chunk_that_it_delayed(forward, origin):
    route = origin.route(script := Lockstep(EVENTS[0]))
    response = forward.open(origin, route + "/")
    forward.process.send_signal(signal.SIGSTOP)
    try:
        os.waitpid(forward.process.pid, os.WUNTRACED)
        script.step()
        time.sleep(0.3)  # the stall itself
    finally:
        forward.process.send_signal(signal.SIGCONT)
    assert response.read() == EVENTS[0]
    stream, records = forward.ended(route), read_records(forward.capture)
    between = records[records.index(stream.response) : records.index(stream.chunks[0])]
    assert any(record["type"] == "lag" and record["seconds"] >= 0.3 for record in between)


def test_rotation_keeps_each_stream_in_one_file(mitmdump, origin, tmp_path):
    long, short = origin.route(script := Lockstep(*EVENTS)), origin.route(answer(*EVENTS))
    with mitmdump(capture="%Y/%H%M%S.jsonl") as proxy:
        response = proxy.open(origin, long + "/")
        second = int(time.time())
        wait_for(lambda: time.time() > second + 1.05)
        proxy.fetch(origin, short + "/")
        script.read_all(response.read)
    files = list(tmp_path.glob("2*/*.jsonl"))
    assert {read_records(file)[0]["type"] for file in files} == {"header"}
    held = [streams for file in files if (streams := read_streams(file))]
    assert [[(s.pieces, s.end["reason"]) for s in streams] for streams in held] == [
        [(EVENTS, "complete")]
    ] * 2


@posix
def test_a_deleted_capture_is_begun_again(mitmdump, origin):
    route = origin.route(answer(*EVENTS))
    with mitmdump() as proxy:
        proxy.capture.unlink()
        proxy.fetch(origin, route + "/")
        assert proxy.ended(route).pieces == EVENTS

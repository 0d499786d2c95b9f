import pytest

from tests.support import wire

HOSTILE = '=_<img src=x onerror="document.title=1">$\\nope{$ \x1b[31m\u202e\uffff 東京 </script></pre>'


@pytest.fixture
def write(tmp_path):
    """Writes streams as a capture."""

    def write_streams(*streams, name="capture.jsonl"):
        path = tmp_path / name
        path.write_bytes(b"".join(wire.lines_of(*streams)))
        return path

    return write_streams


@pytest.fixture
def hostile_text():
    return HOSTILE


@pytest.fixture
def hostile(write):
    """A capture with markup, maths, a formula and an escape sequence wherever a server can put text."""
    events = [
        wire.message_start(model=HOSTILE),
        *wire.text_block(0, HOSTILE, HOSTILE),
        *wire.tool_block(1, HOSTILE, name=HOSTILE),
        f"event: {HOSTILE}\ndata: {{}}\n\n",
        *wire.message_end(HOSTILE),
    ]
    return write(wire.recorded(events, stream_id=HOSTILE, headers=[("request-id", HOSTILE)]))


@pytest.fixture
def untimed(tmp_path):
    path = tmp_path / "answer.sse"
    path.write_text("".join(wire.anthropic()))
    return path


@pytest.fixture(scope="session")
def crowd(tmp_path_factory):
    """10,000 streams of 20 models. Every tenth fails, and one alone stalls."""
    error = wire.named("error", error={"type": "overloaded_error", "message": "Overloaded"})
    streams = []
    for number in range(10_000):
        events = [wire.message_start(f"model-{number % 20}"), *wire.text_block(0, "Hello", " there")]
        events += [error] if number % 10 == 0 else wire.message_end()
        times = [0.5 + number % 97 / 100 + 0.03 * index for index in range(len(events))]
        times[-1] += 40 * (number == 7777)
        streams.append(
            wire.recorded(events, stream_id=f"s{number:05}", start=wire.START + number, times=times)
        )
    path = tmp_path_factory.mktemp("crowd") / "crowd.jsonl"
    path.write_bytes(b"".join(wire.lines_of(*streams)))
    return path

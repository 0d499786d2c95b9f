import ssescope
from tests.support.commands import ROOT, SAMPLE


def test_a_capture_shows_its_verdict_and_streams():
    capture = ssescope.load(SAMPLE)
    assert "5 streams, 218 events. 1 buffered, 1 failed, 1 malformed." in repr(capture)
    assert all(stream.id in capture._repr_html_() for stream in capture)


def test_a_long_capture_shows_its_worst():
    html = ssescope.load(ROOT / "samples" / "agent-day.jsonl.gz")._repr_html_()
    assert "The worst 10 of 60" in html
    assert html.count("<tr>") == 11


def test_a_stream_shows_its_findings_and_answer():
    stream = ssescope.load(SAMPLE)["c41d"]
    assert repr(stream) == "<Stream c41d09aa: claude-sonnet-4-5, complete, tool-json-invalid>"
    assert "error tool-json-invalid at event 39" in stream._repr_html_()
    assert "Calls <code>get_weather(" in stream._repr_html_()


def test_empty_and_untimed_things_display(write):
    assert "nothing was recorded" in ssescope.load(write())._repr_html_()
    assert "inconclusive" in ssescope.check(b"data: 1\n\n")._repr_html_()


def test_captured_text_stays_text(hostile):
    capture = ssescope.load(hostile)
    for shown in (capture, *capture):
        html = shown._repr_html_()
        assert "&lt;img" in html
        assert "<img" not in html
        assert "mathjax_ignore" in html.partition(">")[0]
        assert "\x1b" not in html + repr(shown)

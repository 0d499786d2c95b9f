import os
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright

import ssescope
from tests.support import wire
from tests.support.commands import ROOT, SAMPLE, run

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a page, which must then load nothing and report no error."""
    page, trouble = browser.new_page(), []
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)

    def open_page(path):
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert trouble == []


def report(folder, *arguments):
    done = run("ssescope", "report", *arguments, "-o", folder / "report.html")
    assert (done.returncode, done.stderr) == (0, b"")
    return folder / "report.html"


@pytest.fixture(scope="module")
def sample_report(tmp_path_factory):
    return report(tmp_path_factory.mktemp("report"), SAMPLE)


def test_the_verdict_comes_first_with_its_evidence(visit, sample_report):
    page = visit(sample_report)
    assert page.inner_text("h1") == "1 buffered, 1 failed, 1 malformed."
    verdict = page.inner_text("#verdict")
    assert '{"city": "Tokyo", "unit": "cel' in verdict
    assert "buffered compression" in verdict
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5
    page.click("#streams a:has-text('3f9a')")
    assert ssescope.load(SAMPLE)["3f9a"].result.request_id in page.inner_text("details:target")


def test_the_table_sorts_by_value_with_unknowns_last(visit, sample_report):
    page = visit(sample_report)

    def sorted_by(title, column):
        page.click(f"#streams th:has-text('{title}')")
        return page.locator(f"#streams td:nth-child({column})").all_inner_texts()

    assert sorted_by("tok/s", 6) == ["52", "58", "62", "-", "-"]
    assert sorted_by("tok/s", 6) == ["62", "58", "52", "-", "-"]
    page.click("#streams th:nth-child(9)")
    assert page.locator("#streams td:nth-child(9)").all_inner_texts() == ["1+", "54", "60", "101", "101"]
    assert [name[:2] for name in sorted_by("stream", 1)] == ["3f", "5d", "77", "a8", "c4"]


def test_the_page_fits_a_phone(visit, sample_report):
    page = visit(sample_report)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_answers_and_folders_are_left_out(sample_report, tmp_path):
    answer = ssescope.load(SAMPLE)["3f9a"].text
    assert answer[:40] not in sample_report.read_text("utf-8")
    assert str(SAMPLE.parent) not in sample_report.read_text("utf-8")
    assert answer in report(tmp_path, SAMPLE, "--messages").read_text("utf-8")


def test_captured_text_stays_text(visit, hostile, tmp_path):
    page = visit(report(tmp_path, hostile, "--messages"))
    assert page.locator("img[src=x]").count() == 0
    assert page.locator("script").count() == 1
    shown = page.inner_text("pre.answer")
    assert '<img src=x onerror="document.title=1">' in shown
    assert "\\x1b[31m\\u202e" in shown
    assert "\x1b" not in page.content()


def test_ten_thousand_streams_give_a_small_page_with_every_kind_of_fault(visit, crowd, tmp_path):
    path = report(tmp_path, crowd, "--messages")
    assert path.stat().st_size < 5_000_000
    page = visit(path)
    assert page.inner_text("h1") == "1,000 failed, 1 stalled."
    assert "worst 500 of 10,000 streams" in page.inner_text("#streams")
    assert page.locator("pre.answer").count() == 500
    page.click("#verdict a:has-text('s07777')")
    assert "stall" in page.inner_text("details:target")


def test_long_answers_cannot_swell_the_page(write, tmp_path):
    events = [wire.message_start("m" * 100_000), *wire.anthropic(*wire.text_block(0, "<" * 300_000))[1:]]
    capture = write(*(wire.recorded(events, stream_id=f"s{number}") for number in range(8)))
    page = report(tmp_path, capture, "--messages").read_bytes()
    assert len(page) < 5_000_000
    assert b"Showing the worst 2 of 8 streams" in page
    assert b"[and 50,000 more characters]" in page


def test_odd_inputs(visit, write, untimed, tmp_path):
    assert "nothing was recorded" in visit(report(tmp_path, write())).inner_text("h1")
    (tmp_path / "other").mkdir()
    twin = shutil.copy(untimed, tmp_path / "other")
    page = visit(report(tmp_path, untimed, twin))
    assert page.locator("img").count() == 1
    assert os.path.relpath(twin, tmp_path) in page.text_content("#evidence")


def test_an_input_is_never_overwritten(write):
    capture = write(wire.recorded(wire.anthropic()))
    before = capture.read_bytes()
    done = run("ssescope", "report", capture, "-o", capture)
    assert (done.returncode, capture.read_bytes()) == (2, before)


@pytest.mark.usefixtures("browser")
def test_the_readme_images_can_be_made(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "readme_images.py", tmp_path], check=True)
    sizes = {path.name: path.stat().st_size for path in tmp_path.iterdir()}
    assert sizes.keys() == {"report.png", "arrival.png"}
    assert all(5_000 < size < 200_000 for size in sizes.values())

"""Make docs/images from the samples. Needs Chromium on PATH. An argument names another folder to write to."""

import io
import shutil
import sys
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import sync_playwright

import ssescope
from ssescope.scan import Scan
from ssescope.views.html_report import html_report

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "samples"
NO_NETWORK = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
WIDTH = 1000


def report() -> bytes:
    """The page down to the end of its first plot."""
    chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=NO_NETWORK)
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, device_scale_factor=1.5)
        page.set_content(html_report(Scan([str(SAMPLES / "capture.jsonl")]), messages=False))
        height = page.evaluate("document.querySelector('figure').getBoundingClientRect().bottom + 24")
        return page.screenshot(full_page=True, clip={"x": 0, "y": 0, "width": WIDTH, "height": height})


def arrival() -> bytes:
    """One real call, on both sides of nginx."""
    direct, relayed = (ssescope.load(SAMPLES / f"model-{side}.jsonl") for side in ("direct", "nginx"))
    pair = ssescope.compare(direct, relayed).pairs[0]
    figure, png = Figure((9, 3.4), dpi=150, layout="constrained"), io.BytesIO()
    ssescope.plots.arrival([direct[pair.a], relayed[pair.b]], ax=figure.subplots())
    figure.savefig(png)
    return png.getvalue()


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else ROOT / "docs" / "images"
    folder.mkdir(exist_ok=True)
    for draw in (report, arrival):
        image = Image.open(io.BytesIO(draw())).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
        image.save(folder / f"{draw.__name__}.png", optimize=True)

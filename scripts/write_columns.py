"""Write the end of docs/python.md from the tables' own columns."""

from pathlib import Path

from ssescope.views.columns import reference

MARKER = "<!-- Made from analysis/ssescope/views/columns.py by `make docs`. -->\n\n"

page = Path(__file__).parent.parent / "docs" / "python.md"
page.write_text(page.read_text("utf-8").partition(MARKER)[0] + MARKER + reference(), "utf-8")

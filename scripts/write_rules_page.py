"""Write docs/rules.md from the rules themselves."""

from pathlib import Path

from ssescope.views.reference import reference_page

(Path(__file__).parent.parent / "docs" / "rules.md").write_text(reference_page(), encoding="utf-8")

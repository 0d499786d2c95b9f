"""How a capture and a stream display in a notebook."""

from collections.abc import Sequence
from typing import Any

from ssescope.measure.summary import Summary
from ssescope.measure.totals import Totals
from ssescope.message import Message
from ssescope.results import FileFinding, StreamResult
from ssescope.views import words
from ssescope.views.templates import environment

_macros: Any = environment.get_template("notebook.html").module


def capture_html(
    files: Sequence[str], summary: Summary, totals: Totals, file_findings: Sequence[FileFinding]
) -> str:
    kept = summary.kept()
    shown = kept if len(kept) == summary.streams else summary.worst()
    return str(_macros.capture(words.headline(files, summary, totals), shown, totals, file_findings))


def stream_html(result: StreamResult, message: Message) -> str:
    return str(_macros.stream(result, message))

"""`ssescope report`: one self-contained page, made in one pass and of a bounded size."""

import base64
import hashlib
import io
import warnings
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import PurePath
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure
from msgspec.structs import replace

from ssescope.analyzed import Analysis
from ssescope.findings import file_name
from ssescope.measure.summary import Summary, badness
from ssescope.pipeline import Options
from ssescope.results import FileFinding, StreamResult
from ssescope.scan import Scan
from ssescope.views import words
from ssescope.views.plots.arrival import Arrival
from ssescope.views.plots.base import Plot
from ssescope.views.plots.gaps import Gaps
from ssescope.views.plots.latency import Latency
from ssescope.views.plots.timeline import Timeline
from ssescope.views.plots.usage import Usage
from ssescope.views.templates import FOLDER, environment
from ssescope.views.trace import Trace, trace_of

_MOST_STREAMS = 500
_STREAMS_BYTES = 2_500_000  # the plots and the rest are under 2 MB
_MOST_GROUPS = 30
_MOST_HOSTS = 12
_MOST_FILE_FINDINGS = 5
_DOTS_AN_INCH = 170


def html_report(scan: Scan, messages: bool) -> str:
    report = _Report(scan.paths, scan.options, messages)
    for result, (trace, answer) in scan.extract(partial(_extract, scan.options, messages)):
        report.add(result, trace, answer)
    return report.page(scan.findings)


def _extract(options: Options, messages: bool, analysis: Analysis) -> tuple[Trace | None, str]:
    message = analysis.message
    calls = (f"calls {call.name}({call.arguments})" for call in message.tool_calls)
    return trace_of(analysis, options), "\n\n".join(filter(None, [message.text, *calls])) if messages else ""


class _Report:
    def __init__(self, paths: Sequence[str], options: Options, messages: bool) -> None:
        self._names = _short_names(list(map(file_name, paths)))
        self._options = options
        self._messages = messages
        self._summary = Summary(("model", "host"), keep_worst=_MOST_STREAMS)
        self._period: tuple[str, str] | None = None
        self._examples: dict[str, StreamResult] = {}  # by finding's code, and by verdict
        self._answers: dict[int, tuple[StreamResult, str]] = {}  # by the result's identity
        self._plots: dict[str, Plot] = {
            "What each stream was doing. Each tick is an arrival of content.": Timeline(limit=20),
            "A healthy stream is a ramp, a batched one a staircase and a buffered one a cliff.": Arrival(),
            "The pauses within answers. The first bar counts events that came together.": Gaps(by="host"),
            "How long each call waited for its first content.": Latency(),
            "Waste is calls that failed, were cut off or cancelled, and their retries.": Usage(),
        }

    def add(self, result: StreamResult, trace: Trace | None, answer: str) -> None:
        self._summary.add(result)
        for plot in self._plots.values():
            plot.add(result, trace)
        if started := result.started_at:
            first, last = self._period or (started, started)
            self._period = min(first, started), max(last, started)
        for finding in result.findings:
            if self._summary.examples[finding.code][1] is finding:
                self._examples[finding.code] = result
        if result.buffering and result.buffering.cause:
            self._examples.setdefault(result.buffering.verdict, result)
        if answer:
            self._answers[id(result)] = result, answer
        if len(self._answers) > 2 * _MOST_STREAMS:
            self._answers = {key: self._answers[key] for key in self._answers.keys() & self._wanted().keys()}

    def _wanted(self) -> dict[int, StreamResult]:
        """The streams to list, by their claim to room: one rare fault must not drown in a common one."""
        return {id(result): result for result in (*self._examples.values(), *self._summary.worst())}

    def page(self, file_findings: list[FileFinding]) -> str:
        summary, totals = self._summary, self._summary.tally.totals()
        assert summary.grouped
        groups = sorted(summary.grouped.groups(), key=lambda group: -group.totals.streams)
        hosts = summary.worst_hosts()
        scope, stop, verdict = words.headline(list(self._names.values()), summary, totals).rpartition(". ")
        numbers = {key: number for number, key in enumerate(self._wanted(), 1)}
        script = (FOLDER / "report.js").read_text("utf-8")
        return environment.get_template("report.html").render(
            listed=self._listed(),
            examples={key: (numbers[id(result)], result) for key, result in self._examples.items()},
            troubles=summary.troubles,
            verdict=verdict,
            scope=scope + stop.strip(),
            period=self._period,
            totals=totals,
            hosts=hosts[:_MOST_HOSTS],
            findings=[finding for _, finding in summary.worst_examples(totals)],
            file_findings=[
                replace(finding, file=self._names[finding.file])
                for finding in file_findings[:_MOST_FILE_FINDINGS]
            ],
            left_out=[
                (len(hosts[_MOST_HOSTS:]), "more host"),
                (sum(finding.count for finding in file_findings[_MOST_FILE_FINDINGS:]), "more damaged part"),
            ],
            figures=[(caption, _image(plot)) for caption, plot in self._plots.items() if not plot.is_empty()],
            groups=groups[:_MOST_GROUPS],
            all_groups=len(groups),
            options=self._options,
            messages=self._messages,
            version=version("ssescope"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )

    def _listed(self) -> list[tuple[StreamResult, Markup, Markup]]:
        """Each stream's row and card, for as many as there is room, worst first."""
        macros: Any = environment.get_template("report_stream.html").module
        listed = []
        room = _STREAMS_BYTES
        for number, result in enumerate(list(self._wanted().values())[:_MOST_STREAMS], 1):
            file = self._names[result.file] if len(self._names) > 1 else None
            _, answer = self._answers.get(id(result), (result, ""))
            row, card = macros.row(result, number), macros.card(result, number, file, answer)
            room -= len(row.encode()) + len(card.encode())
            if room < 0:
                break
            listed.append((result, row, card))
        return sorted(listed, key=lambda each: badness(each[0]), reverse=True)


def _short_names(files: Sequence[str]) -> dict[str, str]:
    """The page leaves this machine, so it names no more folders than it takes to tell the files apart."""
    parts = {file: PurePath(file).parts for file in files}
    depth, deepest = 1, max(map(len, parts.values()))
    while depth < deepest and len({each[-depth:] for each in parts.values()}) < len(set(parts.values())):
        depth += 1
    return {file: str(PurePath(*each[-depth:])) for file, each in parts.items()}


def _image(plot: Plot) -> str:
    png = io.BytesIO()
    with matplotlib.style.context("default"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables have the name in any script
        figure = Figure(plot.size(), _DOTS_AN_INCH, layout="constrained")
        plot.draw(figure.subplots())
        figure.savefig(png, format="png", metadata={"Software": None})
    return base64.b64encode(png.getvalue()).decode()

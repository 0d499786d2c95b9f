"""The report of `analyze`: the answer first, then the streams, the bill and the explanations."""

from collections.abc import Callable, Sequence
from typing import Any

from ssescope.findings import clip
from ssescope.measure.summary import Summary, badness, troubles_of
from ssescope.measure.totals import Group, Totals
from ssescope.results import Buffering, FileFinding, Finding, StreamResult, Timing, Usage
from ssescope.views import words
from ssescope.views.screen import STYLES, Column, Screen, Span, styled

_LISTED_STREAMS = 20  # a longer capture is summed up
_WORST_STREAMS = 5
_LISTED_GROUPS = 12
_LISTED_FILE_FINDINGS = 5
_ID_CHARACTERS = 12
_LABEL_WIDTH = 8

_STREAM_COLUMNS = (
    Column("stream"),
    Column("model", drop_order=4),
    Column("outcome"),
    Column("first token", True, 1),
    Column("tok/s", True, 5),
    Column("gap p99", True, 8),
    Column("delivery"),
    Column("in", True, 7),
    Column("out", True, 6),
    Column("cost", True, 2),
)
_GROUP_COLUMNS = (
    Column("calls", True),
    Column("first token p50", True, 1),
    Column("p95", True, 3),
    Column("p99", True, 7),
    Column("tok/s p50", True, 4),
    Column("gap p99", True, 9),
    Column("in", True, 6),
    Column("cached", True, 8),
    Column("out", True, 5),
    Column("cost", True, 2),
)


class TerminalReport:
    def __init__(
        self, screen: Screen, files: Sequence[str], by: tuple[str, ...] = (), list_all: bool = False
    ):
        self.summary = Summary(by or ("model", "host"), keep_worst=_LISTED_STREAMS)
        self._screen = screen
        self._files = files
        self._always_group = bool(by)
        self._all: list[StreamResult] | None = [] if list_all else None
        self._messages: list[tuple[str, dict[str, Any]]] = []

    def add(self, result: StreamResult, message: dict[str, Any] | None = None) -> None:
        self.summary.add(result)
        if self._all is not None:
            self._all.append(result)
        if message:
            self._messages.append((result.id, message))

    def close(self, file_findings: list[FileFinding]) -> None:
        screen, summary, totals = self._screen, self.summary, self.summary.tally.totals()
        screen.paragraph((words.headline(self._files, summary, totals), "bold"))
        listed = self._all or (summary.kept() if summary.streams <= _LISTED_STREAMS else None)
        if listed:
            print_streams(screen, listed)
        if totals.streams and (self._always_group or not listed):
            self._print_groups()
        if totals.streams:
            self._print_bill(totals)
        if listed:
            print_explanations(screen, listed)
        self._print_hosts(explained=bool(listed))
        if totals.streams and not listed:
            self._print_findings_by_code(totals)
            self._print_worst()
        print_file_findings(screen, file_findings)
        for stream_id, message in self._messages:
            _print_message(screen, stream_id, message)
        if summary.examples:
            screen.blank_line()
            screen.paragraph(("More: ssescope show FILE ID, ssescope explain CODE", "dim"))

    def _print_groups(self) -> None:
        grouped = self.summary.grouped
        assert grouped is not None
        groups = shown = grouped.groups()
        if not self._always_group:
            shown = sorted(groups, key=lambda group: -group.totals.streams)[:_LISTED_GROUPS]
        self._screen.blank_line()
        self._screen.table([*map(Column, grouped.by), *_GROUP_COLUMNS], map(_group_row, shown))
        if len(shown) < len(groups):
            self._screen.paragraph((f"and {len(groups) - len(shown):,} more: see --by", "dim"), indent=2)

    def _print_bill(self, totals: Totals) -> None:
        self._screen.blank_line()
        lines = {
            "Tokens": words.usage_line(totals.usage, totals.cache_hit_rate),
            "Cost": words.cost_line(totals) if totals.usage != Usage() else None,
            "Waste": words.waste_line(totals),
        }
        for label, line in lines.items():
            if line:
                self._screen.paragraph(line, lead=label, indent=_LABEL_WIDTH)

    def _print_hosts(self, explained: bool) -> None:
        hosts = [host for host in self.summary.worst_hosts() if host.streams > 1 or not explained]
        if hosts:
            self._screen.blank_line()
        for host in hosts[:_LISTED_GROUPS]:
            # A fix that the host's own streams have just given is not repeated.
            repeats = explained and host.verdicts.get(host.buffering.verdict)
            fix = None if repeats or not host.buffering.cause else host.buffering.fix
            spans = _verdict(host.buffering, fix)
            self._screen.paragraph(f"{host.host or 'unknown'} ", *spans, lead="Host", indent=_LABEL_WIDTH)

    def _print_findings_by_code(self, totals: Totals) -> None:
        examples = self.summary.worst_examples(totals)
        if examples:
            self._screen.blank_line()
        for stream_id, finding in examples:
            title = f"{finding.code} in {words.counted(totals.findings[finding.code], 'stream')}"
            example = f", such as {stream_id}: {finding.message}"
            self._screen.paragraph(
                (title, STYLES[finding.severity]), example, lead=finding.severity, indent=_LABEL_WIDTH
            )

    def _print_worst(self) -> None:
        worst = self.summary.worst()[:_WORST_STREAMS]
        self._screen.blank_line()
        title = "The worst streams" if badness(worst[0])[0] else "The slowest to start"
        self._screen.paragraph((title, "bold"), (" (--all lists every one)", "dim"))
        self._screen.table(
            [*_STREAM_COLUMNS, Column("findings", drop_order=3)],
            [
                [*_stream_row(result, result.id), ", ".join(f.code for f in result.findings[:2])]
                for result in worst
            ],
        )


def print_file_findings(screen: Screen, findings: list[FileFinding]) -> None:
    if findings:
        screen.blank_line()
    for finding in findings[:_LISTED_FILE_FINDINGS]:
        print_file_finding(screen, finding)
    if more := sum(finding.count for finding in findings[_LISTED_FILE_FINDINGS:]):
        screen.paragraph((f"and {more:,} more: see --json", "dim"))


def print_file_finding(screen: Screen, finding: FileFinding) -> None:
    place = finding.file if finding.line is None else f"{finding.file}, line {finding.line:,}"
    screen.paragraph(
        f"{place}: ", (f"{finding.severity} {finding.code}", STYLES[finding.severity]), f": {finding.message}"
    )


def print_streams(screen: Screen, results: list[StreamResult]) -> None:
    short_id = _id_shortener(results)
    screen.long_table(_STREAM_COLUMNS, (_stream_row(result, short_id(result.id)) for result in results))


def print_explanations(screen: Screen, results: list[StreamResult]) -> None:
    """The evidence for each bad verdict and each finding. A fix is given once."""
    short_id, fixes_given = _id_shortener(results), set()
    for result in results:
        lead = short_id(result.id)
        indent = len(lead) + 2
        buffering = result.buffering
        # An undecided verdict needs its reason only when it is all that the user came for.
        explains_verdict = buffering and (buffering.cause or len(results) == 1)
        if explains_verdict or result.findings:
            screen.blank_line()
        if buffering and explains_verdict:
            fix = None if buffering.fix in fixes_given else buffering.fix
            fixes_given.add(fix)
            screen.paragraph(*_verdict(buffering, fix), lead=lead, indent=indent)
            lead = ""
        for finding in result.findings:
            print_finding(screen, finding, lead, indent)
            lead = ""


def print_finding(screen: Screen, finding: Finding, lead: str, indent: int) -> None:
    title = words.finding_title(finding), STYLES[finding.severity]
    screen.paragraph(title, f": {finding.message}", lead=lead, indent=indent)
    if finding.excerpt and finding.severity != "info":
        screen.paragraph((finding.excerpt, "dim"), indent=indent + 2)


def print_stream_line(screen: Screen, result: StreamResult) -> None:
    """One line for a stream that has just ended."""
    timing, usage = result.timing or Timing(), result.usage or Usage()
    facts = [
        f"first token {words.seconds(timing.ttft_s)}" if timing.ttft_s is not None else None,
        f"{words.number(timing.tokens_per_s)} tok/s" if timing.tokens_per_s is not None else None,
        f"{words.number(usage.output)} out" if usage.output is not None else None,
        words.dollars(result.cost_usd) if result.cost_usd is not None else None,
    ]
    spans: list[Span] = [(result.id, "bold"), clip(words.model_name(result)), _outcome(result)]
    if result.buffering:
        spans.append((words.delivery(result.buffering), STYLES[result.buffering.verdict]))
    spans += [fact for fact in facts if fact]
    spans += [(finding.code, STYLES[finding.severity]) for finding in result.findings]
    screen.line(*[piece for span in spans for piece in ("  ", span)][1:])


def print_stall(screen: Screen, so_far: StreamResult, seconds: float) -> None:
    """For a stream that is silent at this moment."""
    state = f"after {words.counted(so_far.events, 'event')}" if so_far.status else "and no headers yet"
    screen.line(
        (so_far.id, "bold"), "  ", ("stall", STYLES["warning"]), f": no bytes for {seconds:g} s, {state}"
    )


def _outcome(result: StreamResult) -> Span:
    return ("malformed", "red") if "malformed" in troubles_of(result) else styled(result.outcome)


def _verdict(buffering: Buffering, fix: str | None) -> list[Span]:
    return [(words.delivery(buffering), STYLES[buffering.verdict]), f": {buffering.evidence} {fix or ''}"]


def _id_shortener(results: list[StreamResult]) -> Callable[[str], str]:
    ids = {result.id for result in results}
    is_unique = len({stream_id[:_ID_CHARACTERS] for stream_id in ids}) == len(ids)
    return lambda stream_id: stream_id[: _ID_CHARACTERS if is_unique else None]


def _stream_row(result: StreamResult, shown_id: str) -> list[Span]:
    timing = result.timing or Timing()
    at_least = "+" if result.usage_is_lower_bound else ""
    output = result.usage.output if result.usage else None
    return [
        shown_id,
        clip(words.model_name(result), 70),
        _outcome(result),
        words.seconds(timing.ttft_s),
        words.number(timing.tokens_per_s),
        words.milliseconds(timing.gap_p99_s),
        styled(result.buffering.verdict) if result.buffering else "not a stream",
        words.number(words.prompt_tokens(result.usage)),
        words.number(output) + at_least * (output is not None),
        words.dollars(result.cost_usd) + at_least * (result.cost_usd is not None),
    ]


def _group_row(group: Group) -> list[Span]:
    totals = group.totals
    first, pace, gap = (totals.timing[name] for name in ("ttft_s", "tokens_per_s", "gap_p99_s"))
    return [
        *(clip(value or words.UNKNOWN, 50) for value in group.key.values()),
        words.number(totals.streams),
        *map(words.seconds, (first.p50, first.p95, first.p99) if first else (None, None, None)),
        words.number(pace.p50 if pace else None),
        words.milliseconds(gap.p50 if gap else None),
        words.number(words.prompt_tokens(totals.usage)),
        words.UNKNOWN if totals.cache_hit_rate is None else f"{totals.cache_hit_rate:.0%}",
        words.number(totals.usage.output),
        words.dollars(totals.cost_usd),
    ]


def _print_message(screen: Screen, stream_id: str, message: dict[str, Any]) -> None:
    screen.blank_line()
    screen.line((stream_id, "bold"))
    for line in message["text"].splitlines():
        screen.line(f"  {line}")
    for call in message["tool_calls"]:
        screen.line(("  calls ", "dim"), f"{call.name}({call.arguments})")

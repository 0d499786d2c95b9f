"""All that a report says about a capture as a whole, gathered one result at a time in flat memory."""

import heapq
from collections import Counter
from collections.abc import Sequence

from ssescope.measure.hosts import HostTally, HostVerdict
from ssescope.measure.totals import GroupedTally, Tally, Totals
from ssescope.results import FileFinding, Finding, StreamResult

SEVERITY_RANKS = {"info": 0, "warning": 1, "error": 2}
# In the order that a headline names them.
TROUBLES = (
    "buffered",
    "batched",
    "failed",
    "cut off",
    "malformed",
    "truncated",
    "cancelled",
    "stalled",
    "partly recorded",
)


def troubles_of(result: StreamResult) -> list[str]:
    """Which of the `TROUBLES` a stream has."""
    troubles: list[str] = []
    if result.buffering and result.buffering.cause:
        troubles.append(result.buffering.verdict)
    has_error = any(finding.severity == "error" for finding in result.findings)
    if result.outcome == "incomplete":
        troubles.append("cut off" if has_error else "partly recorded")
    elif result.outcome != "complete":
        troubles.append(result.outcome)
    elif has_error:
        troubles.append("malformed")
    if any(finding.code == "stall" for finding in result.findings):
        troubles.append("stalled")
    return troubles


def badness(result: StreamResult) -> tuple[int, float]:
    """Orders streams by their worst news, then by how long the user waited."""
    rank = max([2 * SEVERITY_RANKS[finding.severity] for finding in result.findings], default=0)
    if result.buffering and result.buffering.cause:
        rank = max(rank, 3)
    return rank, (result.timing and result.timing.ttft_s) or 0.0


class Summary:
    def __init__(self, by: tuple[str, ...] = (), keep_worst: int = 0) -> None:
        self.streams = 0
        self.tally = Tally()
        self.grouped = GroupedTally(by) if by else None
        self.hosts = HostTally()
        self.troubles: Counter[str] = Counter()
        self.examples: dict[str, tuple[str, Finding]] = {}  # by code: the first of its worst severity
        self._keep_worst = keep_worst
        self._worst: list[tuple[tuple[int, float], int, StreamResult]] = []

    def add(self, result: StreamResult) -> None:
        self.streams += 1
        self.tally.add(result)
        self.hosts.add(result)
        if self.grouped:
            self.grouped.add(result)
        for trouble in troubles_of(result):
            self.troubles[trouble] += 1
        for finding in result.findings:
            earlier = self.examples.get(finding.code)
            if not earlier or SEVERITY_RANKS[finding.severity] > SEVERITY_RANKS[earlier[1].severity]:
                self.examples[finding.code] = result.id, finding
        if self._keep_worst:
            push = heapq.heappush if len(self._worst) < self._keep_worst else heapq.heappushpop
            push(self._worst, (badness(result), -self.streams, result))

    def worst_hosts(self) -> list[HostVerdict]:
        """The accused first, then the busiest."""
        return sorted(self.hosts.verdicts(), key=lambda host: (host.buffering.cause is None, -host.streams))

    def worst_examples(self, totals: Totals) -> list[tuple[str, Finding]]:
        """A stream's id and finding for each code: the most severe first, then the most common."""
        return sorted(
            self.examples.values(),
            key=lambda example: (-SEVERITY_RANKS[example[1].severity], -totals.findings[example[1].code]),
        )

    def worst(self) -> list[StreamResult]:
        """The worst streams, worst first."""
        return [result for _, _, result in sorted(self._worst, reverse=True)]

    def kept(self) -> list[StreamResult]:
        """The same streams in the capture's order."""
        return [result for _, _, result in sorted(self._worst, key=lambda entry: -entry[1])]

    def has(self, condition: str, file_findings: Sequence[FileFinding] = ()) -> bool:
        """Whether there is a finding or a verdict at least as bad as `condition`."""
        if condition not in SEVERITY_RANKS:
            return bool(self.troubles["buffered"] or self.troubles[condition])
        severities = [finding.severity for _, finding in self.examples.values()]
        severities += [finding.severity for finding in file_findings]
        return any(SEVERITY_RANKS[severity] >= SEVERITY_RANKS[condition] for severity in severities)

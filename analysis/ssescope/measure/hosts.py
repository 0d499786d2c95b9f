"""The buffering verdict for each host: many streams can settle what one cannot."""

from collections import Counter, defaultdict

from msgspec import Struct

from ssescope.results import Buffering, StreamResult


class HostVerdict(Struct):
    host: str | None
    streams: int
    verdicts: dict[str, int]
    buffering: Buffering


class HostTally:
    def __init__(self) -> None:
        self._verdicts: defaultdict[str | None, Counter[str]] = defaultdict(Counter)

    def add(self, result: StreamResult) -> None:
        if result.buffering:
            self._verdicts[result.host][result.buffering.verdict] += 1

    def verdicts(self) -> list[HostVerdict]:
        return [
            HostVerdict(host, counts.total(), dict(counts), Buffering("inconclusive", None, "Not judged."))
            for host, counts in self._verdicts.items()
        ]

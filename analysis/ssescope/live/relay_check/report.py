"""What a check of a relay found."""

from typing import Literal

from msgspec import Struct

from ssescope.capture.streams import RecordedStream
from ssescope.results import DialectName

Grade = Literal["pass", "warn", "untested", "fail"]


class Judgement(Struct, frozen=True):
    grade: Grade
    detail: str
    fix: str | None = None
    needs_confirming: bool = False  # chance or a busy machine could have caused it


class Route(Struct):
    """How the relay treats calls in one dialect."""

    dialect: DialectName
    url: str
    upstream_dialect: DialectName | None = None  # in which it called our origin
    problem: str | None = None  # why nothing could be tested


class Check(Struct, kw_only=True):
    scenario: str
    dialect: DialectName
    grade: Grade
    detail: str
    fix: str | None
    stream: str  # its id in the kept captures


class Report(Struct, kw_only=True):
    routes: list[Route]
    checks: list[Check]
    notes: list[str] = []
    captures: dict[str, list[RecordedStream]] = {}  # by side: the one nearer the model first

    def count(self, grade: Grade) -> int:
        return sum(check.grade == grade for check in self.checks)

    @property
    def result(self) -> Grade:
        if self.count("fail"):
            return "fail"
        return "pass" if self.count("pass") or self.count("warn") else "untested"

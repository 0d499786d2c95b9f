"""Collects findings, so that one root cause gives one finding with a count."""

from ssescope.results import FileFinding, Finding, Severity
from ssescope.rules import RULES

EXCERPT_CHARACTERS = 160
_MOST_FILE_FINDINGS = 100


def clip(text: object, characters: int = 60) -> str:
    """Captured text, short enough for a report: a response may echo its prompt."""
    text = str(text)
    return text if len(text) <= characters else text[: characters - 1] + "…"


def file_name(path: str) -> str:
    """A path as results give it. The file system's own need not be Unicode."""
    return path.encode(errors="replace").decode()


def _message(code: str, seen: str) -> str:
    return f"{seen} {RULES[code].effect}"


class Findings(dict[str, Finding]):
    """One stream's findings by code."""

    def add(
        self,
        code: str,
        seen: str,
        event: int | None = None,
        *,
        offset: int | None = None,
        excerpt: str | None = None,
        severity: Severity | None = None,
    ) -> None:
        """`seen` says what happened; the rule adds what a client will do with it."""
        severity = severity or RULES[code].severity
        earlier = self.get(code)
        count = earlier.count + 1 if earlier else 1
        if earlier and (earlier.severity == "error" or severity != "error"):
            earlier.count = count
        else:
            excerpt = excerpt and clip(excerpt, EXCERPT_CHARACTERS)
            self[code] = Finding(code, severity, _message(code, seen), event, offset, excerpt, count)


class FileFindings:
    """One file's own faults, each with its line. Past a hundred, the last one counts the rest."""

    def __init__(self, path: str) -> None:
        self.file = file_name(path)
        self.found: list[FileFinding] = []

    def add(self, code: str, seen: str, line: int | None = None) -> None:
        self.keep(FileFinding(code, RULES[code].severity, _message(code, seen), self.file, line))

    def add_broken_gzip(self, error: Exception, line: int | None = None) -> None:
        self.add("damaged-gzip", f"The compressed data breaks off ({error}).", line)

    def keep(self, finding: FileFinding) -> None:
        if len(self.found) >= _MOST_FILE_FINDINGS and self.found[-1].code == finding.code:
            self.found[-1].count += finding.count
        else:
            self.found.append(finding)

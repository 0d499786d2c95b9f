"""A relay check's report, as a table or as JSON."""

from collections import defaultdict
from typing import BinaryIO

import msgspec

from ssescope.live.relay_check.report import Check, Grade, Report, Route
from ssescope.views.screen import Column, Screen, Span
from ssescope.views.words import UNKNOWN, counted

_GRADES: dict[Grade, tuple[str, str]] = {
    "fail": ("FAIL", "red"),
    "warn": ("warn", "yellow"),
    "untested": ("could not test", "dim"),
    "pass": ("pass", "green"),
}


def write_json(report: Report, output: BinaryIO) -> None:
    document = {
        "result": report.result,
        "counts": {grade: report.count(grade) for grade in _GRADES},
        "routes": report.routes,
        "checks": report.checks,
        "notes": report.notes,
    }
    output.write(msgspec.json.encode(document) + b"\n")


def print_report(report: Report, screen: Screen) -> None:
    screen.line((_headline(report), "bold"))
    screen.blank_line()
    indent = max(len(route.dialect) for route in report.routes) + 2
    for route in report.routes:
        screen.paragraph(_route(route), lead=route.dialect, indent=indent)
    if report.checks:
        screen.blank_line()
        _print_table(report.checks, screen)
    for grade in ("fail", "warn", "untested"):
        _print_reasons([check for check in report.checks if check.grade == grade], screen)
    for note in report.notes:
        screen.blank_line()
        screen.paragraph(note)


def _headline(report: Report) -> str:
    if report.result == "untested":
        return "Could not test the relay."
    counts = [f"{report.count('fail')} failed", f"{report.count('pass')} passed"]
    counts += [counted(report.count("warn"), "warning")] if report.count("warn") else []
    counts += [f"{report.count('untested')} could not be tested"] if report.count("untested") else []
    return f"The relay {'fails' if report.result == 'fail' else 'passes'}: {', '.join(counts)}."


def _route(route: Route) -> str:
    if route.problem:
        return f"{route.url}: could not test. {route.problem}"
    is_translated = route.upstream_dialect not in (None, route.dialect)
    return route.url + f", translated to {route.upstream_dialect}" * is_translated


def _print_table(checks: list[Check], screen: Screen) -> None:
    dialects = sorted({check.dialect for check in checks})
    rows: defaultdict[str, dict[str, Span]] = defaultdict(dict)
    for check in checks:
        rows[check.scenario][check.dialect] = _GRADES[check.grade]
    screen.table(
        [Column("scenario"), *map(Column, dialects)],
        ([scenario, *(row.get(dialect, UNKNOWN) for dialect in dialects)] for scenario, row in rows.items()),
    )


def _print_reasons(checks: list[Check], screen: Screen) -> None:
    """Checks that say the same are listed together, and a fix is given once."""
    alike: defaultdict[tuple[str, str | None], list[Check]] = defaultdict(list)
    for check in checks:
        alike[check.detail, check.fix].append(check)
    fixes: set[str | None] = {None}
    for (detail, fix), group in alike.items():
        dialects: defaultdict[str, list[str]] = defaultdict(list)
        for check in group:
            dialects[check.scenario].append(check.dialect)
        names = ", ".join(f"{scenario} ({', '.join(each)})" for scenario, each in dialects.items())
        screen.blank_line()
        screen.paragraph(_GRADES[group[0].grade], f" {names}")
        screen.paragraph(detail, indent=2)
        if fix not in fixes:
            screen.paragraph(("Fix: ", "bold"), f"{fix}", indent=2)
        fixes.add(fix)

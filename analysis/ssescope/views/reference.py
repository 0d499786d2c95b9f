"""The rules as `ssescope explain` and `docs/rules.md` give them."""

from ssescope.rules import RULE_GROUPS, RULES, Rule
from ssescope.views.screen import Screen, styled

_INTRODUCTION = """\
# Rules

<!-- Made from analysis/ssescope/rules.py by `make docs`. -->

`ssescope explain CODE` prints one rule, and `analyze --ignore CODE` silences it. One root cause gives one
finding, with a count.

| severity | meaning |
| --- | --- |
| error | A client gets a wrong, partial or no answer, or the official SDK raises. |
| warning | The answer is right, but something that a user cares about is off. |
| info | A harmless deviation. |

Never a finding: CRLF or CR line ends, a leading BOM, comments, data over several lines, no space after the
colon, padded JSON, any chunk boundary, pings anywhere, empty `choices`, and unknown fields, events, blocks
or deltas.
"""


def _sections(rule: Rule) -> dict[str, str]:
    return {"Meaning": rule.meaning, "Effect": rule.effect, "Usual cause": rule.cause, "Fix": rule.fix}


def _severity_note(rule: Rule) -> str:
    return f"; {rule.severity_note}" if rule.severity_note else ""


def print_rule(screen: Screen, rule: Rule) -> None:
    screen.paragraph((rule.code, "bold"), " (", styled(rule.severity), f"{_severity_note(rule)})")
    for label, text in _sections(rule).items():
        screen.paragraph(text, lead=label, indent=13)


def print_rule_list(screen: Screen) -> None:
    indent = max(map(len, RULES)) + 2
    for rule in RULES.values():
        screen.paragraph(styled(rule.severity), f": {rule.meaning}", lead=rule.code, indent=indent)


def reference_page() -> str:
    lines = [_INTRODUCTION]
    for title, rules in RULE_GROUPS.items():
        lines.append(f"## {title}\n")
        for rule in rules:
            lines.append(f"### `{rule.code}`\n\n- **Severity:** {rule.severity}{_severity_note(rule)}.")
            lines.append("".join(f"- **{label}:** {text}\n" for label, text in _sections(rule).items()))
    return "\n".join(lines)

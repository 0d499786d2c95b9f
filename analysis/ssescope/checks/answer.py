"""Checks on the rebuilt message."""

import re
from collections import Counter
from typing import Any

from ssescope.dialects import Dialect
from ssescope.dialects.stop_reasons import TOOL_CALLS
from ssescope.findings import Findings, clip
from ssescope.lenient import is_too_nested, json_values
from ssescope.message import Message, Part
from ssescope.results import Outcome

_ESCAPED_REPLACEMENT = re.compile(r"(?<!\\)(?:\\\\)*\\u[fF]{3}[dD]")
_CALLS = ("tool_call", "server_tool_call")


def parse_inputs(message: Message, findings: Findings) -> None:
    """Parse each call's arguments, once. None, or the JSON `null`, means `{}`."""
    for part in message.parts:
        if part.kind in _CALLS and not part.withdrawn:
            arguments = part.text.encode().strip()
            if is_too_nested(arguments):
                findings.add(
                    "limit-exceeded", f"The input of {_name(part)} is nested too deep.", _place(part)
                )
                continue
            match json_values(arguments or b"null"):
                case [None]:
                    part.input = {}
                case [dict(value)]:
                    part.input = value


def check_answer(reader: Dialect[Any], outcome: Outcome) -> None:
    message, findings = reader.message, reader.findings
    calls = [part for part in message.parts if part.kind == "tool_call" and not part.withdrawn]
    if "invalid-utf8" not in findings:
        _check_characters(message, findings)
    if reader.truncated_by:
        _report_token_limit(reader)
    if outcome == "failed":
        return
    shared_indexes = set()
    if "tool-index-collision" in findings:
        shared_indexes = {
            index for index, count in Counter(call.index for call in calls).items() if count > 1
        }
    for call in calls:
        if outcome == "complete" and call.index not in shared_indexes:
            _check_input(call, findings)
        if outcome == "complete" or call.last_event:
            _check_fields(reader, call)
    has_content = any(part.pieces or part.kind not in ("text", "refusal") for part in message.parts)
    if has_content and reader.terminal:
        _check_usage(message, findings, reader.terminal)
    if reader.lost_content or "limit-exceeded" in findings:
        return
    if message.stop_reason in TOOL_CALLS and not any(part.kind in _CALLS for part in message.parts):
        seen = f"The stop reason is {message.stop_reason}, and no tool was called."
        findings.add("stop-reason-mismatch", seen, reader.terminal or reader.events)
    elif outcome == "complete" and reader.terminal and not has_content and not reader.refused:
        findings.add("empty-answer", "The answer has no content.", reader.terminal)


def _name(call: Part) -> str:
    return clip(call.name) if call.name else "an unnamed call"


def _place(part: Part) -> int | None:
    return part.last_event or (part.events[-1] if part.events else part.first_event)


def _is_broken(call: Part) -> bool:
    return call.input is None and not call.free_form


def _check_characters(message: Message, findings: Findings) -> None:
    for part in message.parts:
        text = "".join(part.pieces)
        position = text.find("\ufffd")
        if position < 0 and part.kind in _CALLS and "\\uff" in text.lower():
            position = escaped.start() if (escaped := _ESCAPED_REPLACEMENT.search(text)) else -1
        if position >= 0:
            seen = f"The {part.kind.replace('_', ' ')} holds U+FFFD at character {position + 1:,}."
            excerpt = text[max(position - 30, 0) : position + 30]
            findings.add("replacement-character", seen, _event_at(part, position), excerpt=excerpt)


def _event_at(part: Part, position: int) -> int | None:
    for piece, event in zip(part.pieces, part.events, strict=True):
        position -= len(piece)
        if position < 0:
            return event
    return None


def _report_token_limit(reader: Dialect[Any]) -> None:
    seen = f"The answer stops at a token limit ({reader.truncated_by})"
    last_parts = {part.choice: part for part in reader.message.parts}.values()
    if cut := next((part for part in last_parts if part.kind == "tool_call" and _is_broken(part)), None):
        seen += f", inside the input of {_name(cut)}."
        reader.findings.add(
            "token-limit-reached", seen, _place(cut), excerpt=cut.text[-80:], severity="error"
        )
    else:
        reader.findings.add("token-limit-reached", f"{seen}.", reader.terminal or reader.events)


def _check_input(call: Part, findings: Findings) -> None:
    if _is_broken(call) and "limit-exceeded" not in findings:
        seen = f"The input of {_name(call)} {_how_broken(call.text)}."
        findings.add("tool-json-invalid", seen, _place(call), excerpt=call.text)


def _check_fields(reader: Dialect[Any], call: Part) -> None:
    if not call.implied and (not call.name or (call.type in reader.calls_with_ids and not call.id)):
        seen = f"The call of {_name(call)} has no id." if call.name else "A tool call has no name."
        reader.findings.add("tool-field-missing", seen, call.first_event)


def _how_broken(arguments: str) -> str:
    values = json_values(arguments.encode())
    if len(values) > 1:
        return f"is {len(values)} JSON values run together"
    if values:
        return "is JSON but not an object"
    if not arguments.lstrip().startswith("{"):
        return "does not start as a JSON object"
    if not arguments.rstrip().endswith("}"):
        return f"stops unfinished after {len(arguments):,} characters"
    return "is not valid JSON"


def _check_usage(message: Message, findings: Findings, event: int) -> None:
    usage = message.bill.usage
    if usage is None:
        return
    no_input = usage.input == 0 and not usage.cache_read and not usage.cache_write
    if zeros := [name for name, zero in (("input", no_input), ("output", usage.output == 0)) if zero]:
        seen = f"An answer with content is reported as 0 {' and 0 '.join(zeros)} tokens."
        findings.add("usage-implausible", seen, event)

"""The JSON document of `analyze --json`, written a stream at a time."""

from typing import Any, BinaryIO

import msgspec

from ssescope.analyzed import Analysis
from ssescope.measure.summary import Summary
from ssescope.results import FileFinding, StreamResult

_encode = msgspec.json.Encoder().encode


def message_fields(analysis: Analysis) -> dict[str, Any]:
    """What `--messages` adds to a stream."""
    return {"text": analysis.message.text, "tool_calls": analysis.message.tool_calls}


class JsonReport:
    def __init__(self, output: BinaryIO, by: tuple[str, ...] = ()) -> None:
        self.summary = Summary(by)
        self._output = output
        self._opening = b'{"streams":[\n'  # held back, so that a refused input leaves no half document

    def add(self, result: StreamResult, message: dict[str, Any] | None) -> None:
        self.summary.add(result)
        stream = _encode(msgspec.structs.asdict(result) | message if message else result)
        self._output.write((self._opening or b",\n") + stream)
        self._opening = b""

    def close(self, findings: list[FileFinding]) -> None:
        summary = self.summary
        rest = {
            "findings": findings,
            "hosts": summary.hosts.verdicts(),
            "groups": summary.grouped.groups() if summary.grouped else [],
            "totals": summary.tally.totals(),
        }
        self._output.write(self._opening + b"],\n" + _encode(rest).removeprefix(b"{") + b"\n")
        self._output.flush()

"""Any other event stream, such as MCP or notifications. Its data need not be JSON, and is not read."""

from typing import Any

from ssescope.dialects.base import Dialect
from ssescope.sse import Events


class PlainSse(Dialect[Any]):
    name = "sse"
    ending = "the end of an event"

    def read(self, events: Events) -> None:
        self.without_too_nested(events)
        self.events += len(events)

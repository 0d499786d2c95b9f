"""One stream, analyzed."""

from msgspec import Struct

from ssescope.capture.streams import RecordedStream
from ssescope.message import Message
from ssescope.reading import Reading
from ssescope.results import StreamResult
from ssescope.timeline import Timeline


class Analysis(Struct):
    """A result with all that it was drawn from. It holds the whole body, so keep few at a time."""

    result: StreamResult
    reading: Reading
    timeline: Timeline | None  # None if the input has no times

    @property
    def stream(self) -> RecordedStream:
        return self.reading.stream

    @property
    def message(self) -> Message:
        return self.reading.reader.message

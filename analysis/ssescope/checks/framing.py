"""Checks on the body as bytes and lines, which hold for any event stream."""

import codecs
import re
from functools import lru_cache

from ssescope import limits
from ssescope.body import Body
from ssescope.dialects.base import describe_error
from ssescope.findings import EXCERPT_CHARACTERS, Findings, clip
from ssescope.lenient import is_too_nested, json_values
from ssescope.sse import Events

EVENT_STREAM = "text/event-stream"

_MARKUP_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+<[!?a-z]", re.IGNORECASE)
_MARKUP_LINE = re.compile(rb"^[ \t]*+<[!?a-z]", re.IGNORECASE | re.MULTILINE)
_ERROR_FIELD = re.compile(rb"^error(:|$)", re.MULTILINE)
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+[\[{]")
_JSON_LINE = re.compile(rb"^[ \t]*+[\[{]", re.MULTILINE)
_NAMED_ERROR = "A line has the field name error, which SSE does not define."
_ERROR_KEY = re.compile(rb'"error"\s*+:\s*+(?!null)')


def excerpt_at(data: bytes | bytearray, offset: int, end: int | None = None) -> str:
    longest = offset + 4 * EXCERPT_CHARACTERS
    return clip(
        data[offset : min(end or longest, longest)].decode(errors="replace").strip(), EXCERPT_CHARACTERS
    )


def json_objects(data: bytes | bytearray) -> list[dict[str, object]]:
    """The object that a whole body is, or the objects in the array that it is."""
    if len(data) > limits.EVENT_BYTES or not _JSON_START.match(data):
        return []
    whole = bytes(data).removeprefix(codecs.BOM_UTF8)
    match [] if is_too_nested(whole) else json_values(whole):
        case [dict(value)]:
            return [value]
        case [list(values)]:
            return [value for value in values if isinstance(value, dict)]
    return []


def error_in(data: bytes | bytearray) -> str | None:
    """What a body that is a JSON error says."""
    return next((describe_error(value) for value in json_objects(data) if value.get("error")), None)


def check_decoding(body: Body, ended_normally: bool, findings: Findings) -> None:
    if body.oversized:
        findings.add("limit-exceeded", body.oversized, offset=len(body.data))
    elif body.corrupt:
        findings.add("undecodable-body", body.corrupt, offset=len(body.data))
    elif body.unfinished and ended_normally:
        seen = f"The response ends normally, and its {body.encoding} data has no ending."
        findings.add("undecodable-body", seen, offset=len(body.data))


def check_utf8(data: bytes | bytearray, findings: Findings) -> None:
    """A character cut by the body's end is no fault of the encoding."""
    position = 0
    while True:
        try:
            piece = data[position : position + limits.MIB]  # as text it could take four times the memory
            position += codecs.utf_8_decode(piece, "strict", False)[1]
            if len(piece) < limits.MIB:
                return
        except UnicodeDecodeError as error:
            offset = position + error.start
            seen = f"Byte 0x{data[offset]:02x} is not valid UTF-8 here."
            findings.add("invalid-utf8", seen, offset=offset, excerpt=excerpt_at(data, max(offset - 40, 0)))
            return


@lru_cache(maxsize=64)
def media_type(content_type: str) -> str:
    return re.split("[;,]", content_type)[0].strip().lower()


def check_media_type(media_type: str, findings: Findings) -> None:
    if media_type and media_type != EVENT_STREAM:
        findings.add("wrong-content-type", f"An event stream is labelled {clip(media_type)}.")


def check_skipped(events: Events, findings: Findings) -> None:
    """Looks at what the parser passed over."""
    for offset in events.oversized:
        seen = f"An event is larger than {limits.EVENT_BYTES // limits.MIB} MiB."
        findings.add("limit-exceeded", seen, offset=offset)
    for stray in events.strays:
        # The rest of a payload with a raw line break in it may be markup that the model wrote.
        if _MARKUP_LINE.search(stray.text) and not stray.text.endswith(b"}"):
            seen = "An HTML page comes among the events."
        elif _JSON_LINE.search(stray.text) and _ERROR_KEY.search(stray.text):
            seen = f"A JSON error comes with no data: prefix ({error_in(stray.text) or 'unreadable'})."
        elif _ERROR_FIELD.search(stray.text):
            seen = _NAMED_ERROR
        else:
            continue
        findings.add("unframed-error", seen, offset=stray.offset, excerpt=excerpt_at(stray.text, 0))


def is_html(data: bytes | bytearray) -> bool:
    return _MARKUP_START.match(data) is not None


def report_not_a_stream(data: bytes | bytearray, findings: Findings) -> None:
    if error := error_in(data):
        findings.add("unframed-error", f"The body is a JSON error under a 2xx status ({error}).", offset=0)
    elif _ERROR_FIELD.match(data):
        findings.add("unframed-error", _NAMED_ERROR, offset=0)
    else:
        what = "HTML" if is_html(data) else "JSON" if _JSON_START.match(data) else "other text"
        findings.add("not-a-stream", f"The body is {what}, not an event stream.", offset=0)

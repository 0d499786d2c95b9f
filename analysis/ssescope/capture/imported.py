"""What is kept of a call that another tool saved, keys and cookies included."""

import re
from collections.abc import Iterable

from ssescope.capture.records import Headers

_KEPT_HEADERS = re.compile(
    r"accept|content-(type|length|encoding)|transfer-encoding|retry-after|server|via|cf-ray"
    r"|(x-|apim-)?request-id|x-(amzn-requestid|powered-by|accel-buffering|cache|varnish)"
    r"|x-litellm-(version|response-cost)",
    re.IGNORECASE,
)


def kept_headers(headers: Iterable[tuple[str, str]], body_is_decoded: bool) -> Headers:
    """Tools that decompress a body still save the header that says it is compressed."""
    outdated = ("content-encoding", "content-length") if body_is_decoded else ()
    return [(n, v) for n, v in headers if _KEPT_HEADERS.fullmatch(n) and n.lower() not in outdated]

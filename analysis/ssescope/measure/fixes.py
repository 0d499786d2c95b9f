"""What to change so that a relay stops holding streams, in the relay's own settings where headers name it."""

from collections.abc import Mapping

from ssescope.results import Cause

_COMPRESSION_FIX = "Leave text/event-stream uncompressed, or flush the compressor after each event."
_BY_CAUSE: dict[Cause, str] = {
    "whole-response": "A hop reads the whole response first: have it forward each piece as it comes.",
    "size": "A hop waits for a buffer to fill: have it forward each piece as it comes, not in fixed sizes.",
    "timer": "A hop flushes on a timer: have it flush after each write (HAProxy: option http-no-delay).",
    "compression": f"{_COMPRESSION_FIX} To confirm it, send Accept-Encoding: identity.",
    "fake-streaming": "A hop waits for the whole answer and then acts out a stream: turn off its fake or "
    "simulated streaming, and have it stream from its upstream.",
}

_NGINX = "set proxy_buffering off and proxy_http_version 1.1, or have the origin send X-Accel-Buffering: no"
_NGINX_GZIP = "take text/event-stream out of gzip_types, or set proxy_buffering off"
_HOLDING: tuple[Cause, ...] = ("whole-response", "size")
_NGINX_FIXES: dict[Cause, str] = {**dict.fromkeys(_HOLDING, _NGINX), "compression": _NGINX_GZIP}
# By the word that gives a relay away. A relay is only named for the causes that it is known for.
_BY_RELAY: dict[str, tuple[str, Mapping[Cause, str]]] = {
    "kong": ("Kong", dict.fromkeys(_HOLDING, "set response_buffering: false on the route")),
    "nginx": ("nginx", _NGINX_FIXES),
    "openresty": ("OpenResty", _NGINX_FIXES),
    "varnish": ("Varnish", {"whole-response": "set beresp.do_stream = true in vcl_backend_response"}),
    "caddy": ("Caddy", {"compression": "give encode a match block that leaves text/event-stream out"}),
    "express": ("Express", {"compression": "call res.flush() after each write, or filter the route out"}),
    "envoy": ("Envoy", {"compression": "take text/event-stream out of the compressor's content_type"}),
    "cloudflare": ("Cloudflare", {"compression": "have the origin send Cache-Control: no-transform"}),
}
NAMING_HEADERS = ("server", "via", "x-powered-by", "x-varnish")


def fix_for(cause: Cause, headers: Mapping[str, str]) -> str:
    """`headers` are the response's, by lower-case name."""
    names = " ".join(f"{name} {headers[name]}" for name in NAMING_HEADERS if name in headers).lower()
    for word, (relay, fixes) in _BY_RELAY.items():
        if word in names and cause in fixes:
            return f"The headers name {relay}: {fixes[cause]}."
    return _BY_CAUSE[cause]

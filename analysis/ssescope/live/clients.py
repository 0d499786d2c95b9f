"""The environment variables that point a client at the recorder."""

import os
from contextlib import suppress
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from ssescope.errors import SsescopeError
from ssescope.live import LOOPBACK
from ssescope.live.recorder import Recorder
from ssescope.live.trust import BUNDLE_VARIABLES

ANTHROPIC, OPENAI, GEMINI = "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"
_VENDOR_HOSTS = {
    ANTHROPIC: "api.anthropic.com",
    OPENAI: "api.openai.com",
    GEMINI: "generativelanguage.googleapis.com",
}


class Upstream(NamedTuple):
    """A base URL, split into what the recorder connects to and the path that the client must add."""

    scheme: str
    authority: str
    prefix: str

    @classmethod
    def parse(cls, url: str) -> Self:
        with suppress(ValueError):
            parts = urlsplit(url)
            if "@" in parts.netloc or parts.query:
                raise SsescopeError("--upstream takes no password or query string: give those to the client.")
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return cls(parts.scheme, parts.netloc, parts.path.rstrip("/"))
        raise SsescopeError("--upstream must be a URL such as https://api.anthropic.com.")

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"


def variables(recorder: Recorder, upstream: Upstream | None) -> dict[str, str]:
    return (
        base_url_variables(recorder, upstream) | _bypass_variables()
        if upstream
        else proxy_variables(recorder)
    )


def proxy_variables(recorder: Recorder) -> dict[str, str]:
    """NO_PROXY is emptied, so that a server on localhost is recorded. The recorder obeys it instead."""
    proxies = {"HTTP_PROXY": recorder.url, "HTTPS_PROXY": recorder.url, "NO_PROXY": ""}
    bundles = dict.fromkeys(BUNDLE_VARIABLES, str(recorder.ca_bundle))
    return _in_both_cases(proxies) | bundles | {"NODE_USE_ENV_PROXY": "1"}


def base_url_variables(recorder: Recorder, upstream: Upstream) -> dict[str, str]:
    """Each SDK's base URL. OpenAI's ends in the API's version; the others add theirs themselves."""
    prefixes = {
        ANTHROPIC: upstream.prefix.removesuffix("/v1"),
        OPENAI: upstream.prefix or "/v1",
        GEMINI: upstream.prefix.removesuffix("/v1beta").removesuffix("/v1"),
    }
    return {name: recorder.url + prefixes[name] for name in _sdks_meant_for(upstream)}


def _bypass_variables() -> dict[str, str]:
    """Keep a client from asking the user's own proxy for the recorder."""
    hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if hosts == "*":
        return {}
    return _in_both_cases({"NO_PROXY": f"{hosts},{LOOPBACK}" if hosts else LOOPBACK})


def _sdks_meant_for(upstream: Upstream) -> list[str]:
    """As few as can be told: redirecting another vendor's SDK would send its key to this upstream."""
    if upstream.prefix.endswith("/openai"):
        return [OPENAI]
    own = [
        name
        for name, host in _VENDOR_HOSTS.items()
        if upstream.authority in (host, os.environ.get(name, "").partition("://")[2].partition("/")[0])
    ]
    return own or list(_VENDOR_HOSTS)


def _in_both_cases(upper: dict[str, str]) -> dict[str, str]:
    return upper | {name.lower(): value for name, value in upper.items()}

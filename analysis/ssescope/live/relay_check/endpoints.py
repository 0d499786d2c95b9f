"""Where a URL serves each dialect, and the request that an SDK would send there."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import SplitResult, urlsplit

from ssescope.errors import SsescopeError
from ssescope.live.relay_check.scenarios import TOOLS
from ssescope.results import DialectName

_PATHS: dict[DialectName, str] = {
    "anthropic": "/messages",
    "openai-chat": "/chat/completions",
    "openai-responses": "/responses",
}
_TRIED_AT_A_BASE_URL: tuple[DialectName, ...] = ("anthropic", "openai-chat")
_VERSION = re.compile(r"/v\d\w*$")
MAX_TOKENS = 200


class Endpoint(NamedTuple):
    dialect: DialectName
    url: str
    key: str | None
    is_relay: bool = True
    limit_name: str = "max_tokens"  # OpenAI's newer models take only `max_completion_tokens`

    @property
    def shown_url(self) -> str:
        """Without the query string, which may hold a key."""
        return self.url.partition("?")[0]

    def headers(self) -> dict[str, str]:
        headers = {
            "Accept": "application/json",
            "Accept-Encoding": "gzip, deflate",  # as the SDKs do, since compression is a cause of buffering
            "Content-Type": "application/json",
            "User-Agent": "ssescope",
        }
        if self.dialect == "anthropic":
            headers |= {"anthropic-version": "2023-06-01"} | ({"x-api-key": self.key} if self.key else {})
        if self.key and (self.dialect != "anthropic" or self.is_relay):  # many relays take only this one
            headers["Authorization"] = f"Bearer {self.key}"
        return headers

    def params(self, model: str) -> dict[str, Any]:
        limit_name = "max_output_tokens" if self.dialect == "openai-responses" else self.limit_name
        usage = {"stream_options": {"include_usage": True}} if self.dialect == "openai-chat" else {}
        return {"model": model, "stream": True, limit_name: MAX_TOKENS} | usage

    def body(self, model: str, prompt: str, with_tools: bool) -> dict[str, Any]:
        messages = "input" if self.dialect == "openai-responses" else "messages"
        tools = {"tools": [self._tool(*tool) for tool in TOOLS.items()]} if with_tools else {}
        return self.params(model) | {messages: [{"role": "user", "content": prompt}]} | tools

    def _tool(self, name: str, parameters: tuple[str, ...]) -> dict[str, Any]:
        schema = {"type": "object", "properties": {key: {"type": "string"} for key in parameters}}
        tool = {"name": name, "description": name.replace("_", " ")}
        if self.dialect == "anthropic":
            return tool | {"input_schema": schema}
        function = tool | {"parameters": schema}
        return {"type": "function"} | ({"function": function} if self.dialect == "openai-chat" else function)


def candidates(
    url: str, key: str | None, is_relay: bool = True, also: Collection[DialectName] = ()
) -> list[list[Endpoint]]:
    """For each dialect that a base URL or an endpoint's URL may serve, where to look, in order."""
    parts = _split(url, "URL" if is_relay else "--direct")
    base = parts.path.rstrip("/")

    def at(dialect: DialectName, path: str) -> Endpoint:
        return Endpoint(dialect, parts._replace(path=path, fragment="").geturl(), key, is_relay)

    for dialect, path in _PATHS.items():
        if base.endswith(path):
            return [[at(dialect, base)]]
    prefixes = [base] if _VERSION.search(base) else [f"{base}/v1", base]
    tried = [dialect for dialect in _PATHS if dialect in _TRIED_AT_A_BASE_URL or dialect in also]
    return [[at(dialect, prefix + _PATHS[dialect]) for prefix in prefixes] for dialect in tried]


def _split(url: str, name: str) -> SplitResult:
    with suppress(ValueError):
        parts = urlsplit(url)
        if "@" in parts.netloc:
            raise SsescopeError(f"{name} takes no password: keys come from the environment")
        if parts.scheme in ("http", "https") and (parts.hostname or "").encode("idna") and parts.port != 0:
            return parts
    raise SsescopeError(f"{name} must be an address such as http://localhost:4000")

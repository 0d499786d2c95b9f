"""The dialects, and how a stream's is recognised: by content, because relays serve anything anywhere."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ssescope.dialects.anthropic import Anthropic
from ssescope.dialects.base import DONE, Dialect, Json, is_error, is_ping, split_payloads
from ssescope.dialects.gemini import Gemini
from ssescope.dialects.openai_chat import OpenAIChat
from ssescope.dialects.openai_responses import OpenAIResponses
from ssescope.dialects.plain import PlainSse
from ssescope.lenient import is_too_nested
from ssescope.sse import Events

__all__ = ["DIALECTS", "Anthropic", "Dialect", "Gemini", "OpenAIChat", "OpenAIResponses", "PlainSse"]

DIALECTS: tuple[type[Dialect[Any]], ...] = (Anthropic, OpenAIChat, OpenAIResponses, Gemini)


def owner_of(payload: Json) -> type[Dialect[Any]] | None:
    for dialect in DIALECTS:
        if dialect.owns(payload):
            return dialect
    return None


@lru_cache(maxsize=256)
def asked_for(path: str) -> type[Dialect[Any]] | None:
    """The dialect that a URL's path names."""
    return next((dialect for dialect in DIALECTS if dialect.path.search(path)), None)


def recognise(batches: Iterator[Events]) -> tuple[type[Dialect[Any]] | None, list[Events]]:
    """The dialect of the first payload that has one, and the batches taken to find it.

    None if the content says nothing.
    """
    has_other_json = False
    taken = []
    for events in batches:
        taken.append(events)
        for name, data in zip(events.names, events.data, strict=True):
            if is_too_nested(data):
                continue
            for payload in split_payloads(data.removesuffix(DONE))[0]:
                if not isinstance(payload, dict):
                    has_other_json |= name not in (b"error", b"ping")
                elif owner := owner_of(payload):
                    return owner, taken
                else:
                    has_other_json |= not (
                        is_error(payload) or is_ping(payload) or name in (b"error", b"ping")
                    )
    return PlainSse if has_other_json else None, taken

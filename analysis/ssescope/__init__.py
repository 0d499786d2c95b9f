"""Find out why an LLM stream is slow, buffered, cut off, mangled or costly.

Each name is imported when it is first used, so that the commands start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ssescope import dialects, plots, sse
    from ssescope.api import Capture, Stream, check, load
    from ssescope.comparison import Comparison, compare
    from ssescope.errors import SsescopeError, StreamNotFoundError
else:
    _HOMES = {
        **dict.fromkeys(("Capture", "Stream", "check", "load"), "api"),
        **dict.fromkeys(("Comparison", "compare"), "comparison"),
        **dict.fromkeys(("SsescopeError", "StreamNotFoundError"), "errors"),
    }

    def __getattr__(name):
        if name in _HOMES:
            return getattr(import_module(f"ssescope.{_HOMES[name]}"), name)
        if name in __all__:
            return import_module(f"ssescope.{name}")
        raise AttributeError(f"module 'ssescope' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})


__all__ = [
    "Capture",
    "Comparison",
    "SsescopeError",
    "Stream",
    "StreamNotFoundError",
    "check",
    "compare",
    "dialects",
    "load",
    "plots",
    "sse",
]

"""The HTML templates. Whatever they print is escaped, shortened and made printable."""

from pathlib import Path

import jinja2
from markupsafe import Markup

from ssescope.findings import clip
from ssescope.measure.summary import troubles_of
from ssescope.results import Timing, Usage
from ssescope.rules import RULES
from ssescope.views import words

FOLDER = Path(__file__).parent
_LONGEST_VALUE = 1000
_LONGEST_ANSWER = 250_000


def _as_text(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return words.printable(clip(value, _LONGEST_VALUE))
    return words.UNKNOWN if value is None else value


def _whole(text: str, characters: int = _LONGEST_ANSWER) -> Markup:
    """Captured text with its lines kept."""
    lines = text[:characters].replace("\r\n", "\n").expandtabs(4).split("\n")
    rest = [f"[and {len(text) - characters:,} more characters]"] if len(text) > characters else []
    return Markup("\n").join([*map(words.printable, lines), *rest])


def _with_code(advice: str) -> Markup:
    """Advice marks its code as Markdown does."""
    pieces = enumerate(words.printable(advice).split("`"))
    return Markup().join(Markup("<code>{}</code>").format(piece) if i % 2 else piece for i, piece in pieces)


environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(FOLDER),
    autoescape=True,
    finalize=_as_text,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
environment.filters.update(clip=clip, whole=_whole, with_code=_with_code)
environment.globals.update(words=words, troubles_of=troubles_of, RULES=RULES, Timing=Timing, Usage=Usage)

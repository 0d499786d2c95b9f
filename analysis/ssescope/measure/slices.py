"""Tells text that a relay cut into equal slices from a model's own tokens, which differ in length."""

from collections import Counter

from ssescope.results import Usage
from ssescope.timeline import Timeline

_FEWEST_SLICES = 10
_LONGEST_UNIFORM_TOKEN = 3  # characters; tokens of digits, or of Chinese, are all about as long


def slice_size(timeline: Timeline, usage: Usage | None) -> int | None:
    """The length of nearly every delta, if they have one and it is not the model's doing."""
    if not any(len(p.pieces) > 2 and len(p.pieces[0]) == len(p.pieces[1]) for p in timeline.prose):
        return None
    slices = [piece for part in timeline.parts or () for piece in part.pieces[:-1]]
    size, equal = Counter(map(len, slices)).most_common(1)[0]
    distinct = set(slices)
    if equal < max(0.9 * len(slices), _FEWEST_SLICES) or len(distinct) < _FEWEST_SLICES:
        return None
    if not any(len(part.pieces[0]) == size for part in timeline.prose):  # servers slice tool input too
        return None
    if len({piece.find(" ") for piece in distinct}) > 2:  # a token's space is always in the same place
        return size
    tokens = (usage.output or 0) - (usage.reasoning or 0) if usage else 0
    if abs(len(slices) - tokens) <= 0.1 * tokens + 2:
        return None
    if size > _LONGEST_UNIFORM_TOKEN:
        return size if tokens else None
    text = "".join(slices)
    is_words = " " in text and sum(map(str.isalpha, filter(str.isascii, text))) > len(text) / 2
    return size if is_words else None

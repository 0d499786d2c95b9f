"""Two captures compared: the streams that both hold, and the separate calls that are left."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from msgspec import Struct

from ssescope.capture.sources import STANDARD_INPUT
from ssescope.errors import SsescopeError
from ssescope.measure.digest import digest
from ssescope.measure.pair import Pair, Side, compare_sides
from ssescope.measure.pairing import find_pairs, is_reversed
from ssescope.measure.side_by_side import SideBySide, side_by_side
from ssescope.pipeline import Options
from ssescope.results import FileFinding, StreamResult
from ssescope.scan import Scan


class HasPaths(Protocol):
    @property
    def paths(self) -> Sequence[str]: ...


Source = str | os.PathLike[str] | HasPaths


class ComparedCapture(Struct):
    files: list[str]
    streams: int
    unpaired: list[str]  # stream ids


class Comparison(Struct, kw_only=True):
    """Where there are pairs, `a` is the side nearer the model, whichever was given first."""

    a: ComparedCapture
    b: ComparedCapture
    swapped: bool
    pairs: list[Pair]
    models: list[SideBySide]  # of the unpaired streams, if both sides have some
    findings: list[FileFinding]  # of the files themselves


def compare(
    a: Source,
    b: Source,
    options: Options | None = None,
    *,
    jobs: int | None = None,
    watch: Callable[[Scan], AbstractContextManager[object]] = nullcontext,
) -> Comparison:
    """Compare two captures, each a path or what `ssescope.load` returns.

    A stream that both hold, seen before and after a relay, becomes a `Pair` with an exact verdict and what
    the relay changed. The rest are set side by side, by model. Each file is read inside `watch(scan)`.
    Without `options`, a loaded capture is read with those that it was loaded with.
    """
    scans = [_scan(source, options, jobs) for source in (a, b)]
    if all(STANDARD_INPUT in scan.paths for scan in scans):
        raise SsescopeError("only one of the two captures can be standard input")
    sides = []
    for scan in scans:
        with watch(scan):
            sides.append([Side(*extracted) for extracted in scan.extract(digest)])
    matches = find_pairs(*sides)
    if swapped := is_reversed([(sides[0][i], sides[1][j]) for i, j in matches]):
        scans, sides, matches = scans[::-1], sides[::-1], [(j, i) for i, j in sorted(matches)]
    rest = [_unpaired(side, {match[place] for match in matches}) for place, side in enumerate(sides)]
    first, second = (
        ComparedCapture(list(scan.paths), len(side), [result.id for result in unpaired])
        for scan, side, unpaired in zip(scans, sides, rest, strict=True)
    )
    return Comparison(
        a=first,
        b=second,
        swapped=swapped,
        pairs=[compare_sides(sides[0][i], sides[1][j]) for i, j in matches],
        models=side_by_side(*rest) if all(rest) else [],
        findings=[finding for scan in scans for finding in scan.findings],
    )


def _scan(source: Source, options: Options | None, jobs: int | None) -> Scan:
    if isinstance(source, str | os.PathLike):
        return Scan([os.fspath(source)], options, jobs=jobs)
    return Scan(source.paths, options or getattr(source, "options", None), jobs=jobs)


def _unpaired(sides: list[Side], paired: set[int]) -> list[StreamResult]:
    return [side.result for index, side in enumerate(sides) if index not in paired]

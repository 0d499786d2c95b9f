"""The options that several commands share."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from ssescope.capture.sources import STANDARD_INPUT
from ssescope.clock import unix_time
from ssescope.errors import SsescopeError
from ssescope.measure.prices import PriceList
from ssescope.pipeline import Options
from ssescope.rules import rule_codes

Command = Callable[..., None]


class CommaList(click.ParamType):  # type: ignore[type-arg]
    """Names out of `choices`, separated by commas. With `multiple`, use `flattened` as the callback."""

    name = "list"

    def __init__(self, choices: Iterable[str]) -> None:
        self._choices = list(choices)

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> list[str]:
        names = [name.strip() for name in value.split(",")]
        for name in names:
            if name not in self._choices:
                self.fail(f"{name!r} is not one of {', '.join(self._choices)}.", param, ctx)
        return names


def flattened(
    _context: click.Context, _param: click.Parameter, lists: Sequence[list[str]]
) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for names in lists for name in names))


def _unix_time(_context: click.Context, _param: click.Parameter, value: str | None) -> float | None:
    if value is None:
        return None
    try:
        return unix_time(value)
    except ValueError:
        raise click.BadParameter(
            f"{value!r} is not a time such as 2027-01-02 or 2027-01-02T14:30Z."
        ) from None


def analysis_options(command: Command) -> Command:
    """Adds the options that change results, and passes them on as `options`."""

    @click.option(
        "--stall-after",
        type=click.FloatRange(min=0, min_open=True),
        default=Options().stall_after_s,
        show_default=True,
        metavar="SECONDS",
        help="How long a silence counts as a stall.",
    )
    @click.option("--ignore", multiple=True, metavar="CODE", help="Silence a rule. Repeat it, or use commas.")
    @click.option("--prices", type=Path, metavar="FILE", help="Add or override model prices.")
    @functools.wraps(command)
    def with_options(stall_after: float, ignore: tuple[str, ...], prices: Path | None, **rest: Any) -> None:
        options = Options(
            stall_after_s=stall_after,
            ignore=rule_codes(ignore),
            prices=PriceList.load(prices),
            since=rest.pop("since", None),
            until=rest.pop("until", None),
        )
        command(options=options, **rest)

    return with_options


def scan_options(command: Command) -> Command:
    """`analysis_options`, with those for reading whole files: a period in `options`, and `jobs`."""
    jobs = click.option(
        "-j",
        "--jobs",
        type=click.IntRange(min=1),
        metavar="N",
        help="Worker processes.  [default: all cores on large inputs]",
    )
    since = click.option(
        "--since",
        callback=_unix_time,
        metavar="TIME",
        help="Only streams that start at or after this ISO 8601 time (UTC unless it says otherwise).",
    )
    until = click.option(
        "--until", callback=_unix_time, metavar="TIME", help="Only streams that start before it."
    )
    return since(until(jobs(analysis_options(command))))


def output_option(help_text: str, default: str | None = None) -> Callable[[Command], Command]:
    """The file to write, which must be named unless it has a default."""
    given: dict[str, Any] = {"default": default, "show_default": True} if default else {"required": True}
    path = click.Path(dir_okay=False, path_type=Path)
    return click.option("-o", "--output", type=path, help=help_text, **given)


def refuse_to_overwrite(output: Path, inputs: Iterable[str | Path | None]) -> None:
    """The price file, if the command was given one, is an input too."""
    if str(output) == STANDARD_INPUT:
        raise SsescopeError("the output must be a file, not -")
    for path in [*inputs, click.get_current_context().params.get("prices")]:
        if not (path and output.exists() and (path == STANDARD_INPUT or Path(path).exists())):
            continue
        if os.path.samestat(output.stat(), os.fstat(0) if path == STANDARD_INPUT else Path(path).stat()):
            raise SsescopeError(f"{output} is one of the inputs; choose another output")

"""The two programs. A command's module is imported only when it runs, which keeps start-up short."""

import io
import os
import sys
from importlib import import_module

import click

from ssescope.cli import discard_output
from ssescope.errors import SsescopeError

_COMMANDS = (
    "record",
    "analyze",
    "show",
    "explain",
    "compare",
    "check-relay",
    "replay",
    "extract",
    "report",
    "export",
    "demo",
    "addon-path",
)
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"
_EXIT_WRONG_CALL = 2
_EXIT_INTERRUPTED = 130
_EXIT_BROKEN_PIPE = 141


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _COMMANDS else None


def _load(name: str) -> click.Command:
    # numpy starts a spinning thread for each core when it is imported, and nothing here uses them.
    # The setting is taken back because `record` passes the environment on.
    is_ours = _BLAS_THREADS not in os.environ
    os.environ.setdefault(_BLAS_THREADS, "1")
    command: click.Command = import_module(f"ssescope.cli.{name.replace('-', '_')}").command
    if is_ours:
        del os.environ[_BLAS_THREADS]
    return command


@click.group(cls=_LazyGroup)
@click.version_option(package_name="ssescope")
def _group() -> None:
    """Find out why an LLM stream is slow, buffered, cut off, mangled or costly."""


def _run(program: str) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        command = _group if program == "ssescope" else _load(program)
        with command.make_context(program, sys.argv[1:], help_option_names=["-h", "--help"]) as context:
            command.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as stop:
        sys.exit(stop.exit_code)
    except click.ClickException as error:
        error.show()
        sys.exit(_EXIT_WRONG_CALL)
    except KeyboardInterrupt:
        sys.exit(_EXIT_INTERRUPTED)
    except BrokenPipeError:
        discard_output(sys.stdout)
        sys.exit(_EXIT_BROKEN_PIPE)
    except (SsescopeError, OSError) as error:
        from ssescope.views.words import printable

        click.echo(f"{program}: {printable(str(error))}", err=True)
        if isinstance(error, OSError):
            discard_output(sys.stdout)
        sys.exit(_EXIT_WRONG_CALL)


def ssescope() -> None:
    _run("ssescope")


def analyze() -> None:
    _run("analyze")

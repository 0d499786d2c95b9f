"""Runs the user's command as if they had run it themselves: same terminal, signals and exit status."""

import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

_FROM_KEYBOARD = {"SIGINT", "SIGQUIT", "SIGBREAK"}
_PASSED_ON = {*_FROM_KEYBOARD, "SIGHUP", "SIGTERM", "SIGUSR1", "SIGUSR2"}


def run_child(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Its exit status, or minus the signal that ended it."""
    program = shutil.which(command[0]) or command[0]  # Windows would not find `claude.cmd` by itself
    with subprocess.Popen([program, *command[1:]], env=environment, close_fds=False) as child:

        def pass_on(received: signal.Signals) -> None:
            if not (received.name in _FROM_KEYBOARD and _shares_the_keyboard()):
                child.send_signal(received)

        with handling(_PASSED_ON, pass_on):
            return child.wait()


def exit_like(status: int) -> int:
    """The status that a shell would have shown for the child."""
    if status == -signal.SIGINT:  # a shell leaves its loop only if the command died of the signal
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    return 128 - status if status < 0 else status


@contextmanager
def handling(names: set[str], handler: Callable[[signal.Signals], None]) -> Iterator[None]:
    """Handle those of these signals that this system has, and that nohup or the like has not turned off."""
    previous = {
        known: signal.signal(known, lambda number, _: handler(signal.Signals(number)))
        for known in signal.Signals
        if known.name in names and signal.getsignal(known) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for known, earlier in previous.items():
            signal.signal(known, earlier)


def _shares_the_keyboard() -> bool:
    """Whether the terminal sends Ctrl-C to the child too. A second one would make many programs quit."""
    if os.name != "posix":
        return True
    with suppress(OSError), open(os.ctermid(), "rb", buffering=0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False

"""Tells which calls repeat an attempt that did not finish."""

from typing import NamedTuple

from ssescope.clock import unix_time
from ssescope.results import StreamResult

RETRY_WINDOW_S = 300.0
_OVERLAP_S = 1.0  # a client may send its retry just before the recorder sees the old call close
_MOST_ATTEMPTS = 100  # of one request, waiting for their retries
UNFINISHED = ("failed", "incomplete", "cancelled")


class _Attempt(NamedTuple):
    id: str
    start: float
    end: float


class RetryTracker:
    """Takes results in the order of their ends. Each unfinished attempt explains one retry at most."""

    def __init__(self) -> None:
        self._attempts: dict[str, list[_Attempt]] = {}  # by request hash

    def mark(self, result: StreamResult) -> None:
        """Set `retry_of`, if the call repeats an attempt."""
        request, unfinished = result.request_sha256, result.outcome in UNFINISHED
        if not request or not result.started_at or not (unfinished or request in self._attempts):
            return
        started = unix_time(result.started_at)
        attempts = [each for each in self._attempts.pop(request, []) if started - each.end <= RETRY_WINDOW_S]
        retried = next((each for each in attempts if started > max(each.start, each.end - _OVERLAP_S)), None)
        if retried:
            attempts.remove(retried)
            result.retry_of = retried.id
        if unfinished and result.ended_at:
            attempts.append(_Attempt(result.id, started, unix_time(result.ended_at)))
        if attempts:
            self._attempts[request] = attempts[-_MOST_ATTEMPTS:]

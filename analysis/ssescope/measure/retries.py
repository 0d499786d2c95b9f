"""Tells which calls repeat an attempt that did not finish."""

from ssescope.clock import unix_time
from ssescope.results import StreamResult

RETRY_WINDOW_S = 300.0
_OVERLAP_S = 1.0  # a client may send its retry just before the recorder sees the old call close
UNFINISHED = ("failed", "incomplete", "cancelled")


class RetryTracker:
    """Takes results in the order of their ends. Each unfinished attempt explains one retry at most."""

    def __init__(self) -> None:
        self._attempts: dict[str, list[tuple[str, float, float]]] = {}  # by request hash: id, start, end

    def retried_by(self, result: StreamResult) -> str | None:
        """The id of the attempt that `result` repeats."""
        request, unfinished = result.request_sha256, result.outcome in UNFINISHED
        if not request or not result.started_at or not (unfinished or request in self._attempts):
            return None
        started = unix_time(result.started_at)
        attempts = [each for each in self._attempts.pop(request, []) if started - each[2] <= RETRY_WINDOW_S]
        retried = next((each for each in attempts if started > max(each[1], each[2] - _OVERLAP_S)), None)
        if retried:
            attempts.remove(retried)
        if unfinished and result.ended_at:
            attempts.append((result.id, started, unix_time(result.ended_at)))
        if attempts:
            self._attempts[request] = attempts[-100:]
        return retried[0] if retried else None

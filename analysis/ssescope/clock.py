"""Unix time, as captures hold it, to and from ISO 8601, as people and results do."""

from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

_EPOCH = datetime(1970, 1, 1)


def iso_time(unix_seconds: float) -> str:
    minutes, milliseconds = divmod(round(unix_seconds * 1000), 60_000)
    return f"{_iso_minute(minutes)}:{milliseconds // 1000:02}.{milliseconds % 1000:03}Z"


@lru_cache(maxsize=64)
def _iso_minute(minutes: int) -> str:
    return (_EPOCH + timedelta(minutes=minutes)).isoformat(timespec="minutes")


def unix_time(time: str | date) -> float:
    """A time that names no zone is in UTC, as the reports' are."""
    moment = datetime.fromisoformat(time if isinstance(time, str) else time.isoformat())
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

"""Unix time, as captures hold it, to and from ISO 8601, as people and results do."""

from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1)


def iso_time(unix_seconds: float) -> str:
    moment = _EPOCH + timedelta(0, 0, 0, round(unix_seconds * 1000))
    return moment.isoformat("T", "milliseconds") + "Z"


def unix_time(time: str | datetime) -> float:
    """A time that names no zone is in UTC, as the reports' are."""
    moment = datetime.fromisoformat(time) if isinstance(time, str) else time
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

"""The errors that are the user's to act on, and so are shown without a traceback."""


class SsescopeError(Exception):
    """A wrong call or an unreadable input. Its message is one line that names the cause."""


class StreamNotFoundError(SsescopeError, KeyError):
    """An id or prefix names no stream, or several."""

    def __str__(self) -> str:
        return Exception.__str__(self)  # KeyError's own would quote the message

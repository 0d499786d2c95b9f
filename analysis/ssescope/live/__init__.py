"""Everything that opens a socket: launching the recorder, replaying, checking a relay."""

LOOPBACK = "127.0.0.1"
REDACTED = "[redacted]"  # in a capture, a value that was not stored

"""Everything that opens a socket: launching the recorder, replaying, checking a relay."""

"""What the analyzer refuses to read. Each limit is far above real use."""

MIB = 1 << 20

LINE_BYTES = 64 * MIB  # a line of a capture file
EVENT_BYTES = 64 * MIB
BODY_BYTES = 512 * MIB  # a stream's body, decompressed
HAR_BYTES = 256 * MIB  # it is one JSON value, so it is read whole
BODY_LINES = 6_000_000  # two million events of three lines
JSON_DEPTH = 200
JSON_CONTAINERS = 1_000_000  # objects and arrays in one payload

"""The capture format, and one reader for each kind of input."""

"""Each plot takes streams one at a time and keeps only what it will draw, so one pass feeds them all."""

"""Timing, buffering, cost and comparison. Nothing here knows one dialect from another."""

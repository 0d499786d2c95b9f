"""Sends known streams through a relay, or real calls through a hosted one, and grades what comes out."""

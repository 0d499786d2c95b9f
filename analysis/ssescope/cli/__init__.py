"""Argument handling: a module for each command."""

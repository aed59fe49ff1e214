"""Checkouts, and the environment that commands run in."""

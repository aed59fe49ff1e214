"""Starters, and building a benchmark."""

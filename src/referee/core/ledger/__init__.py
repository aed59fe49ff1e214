"""The record of a series, and the series that is folded from it."""

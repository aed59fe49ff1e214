"""A file for each way to measure."""

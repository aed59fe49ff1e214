"""Serving the flows, and files to copy for workers and CI."""

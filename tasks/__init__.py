"""Thin Prefect tasks: retries, timeouts and caching."""

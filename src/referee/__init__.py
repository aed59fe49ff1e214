"""Referee. Its public Python API is `referee.api`."""

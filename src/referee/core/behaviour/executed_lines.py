"""Finds the changed lines that one of the user's commands does not execute."""

from referee.core.behaviour import injection
from referee.core.behaviour.changes import Lines, without
from referee.core.workspace.shell import Place


def not_executed_by(place: Place, command: str, lines: Lines, timeout: float) -> Lines | None:
    """Returns None if the command could not be watched to its end. This run never decides a verdict."""
    outcome, folder = injection.run_hooked(place, command, {"start": "line_marks", "changed": lines}, timeout)
    executed = [(path, number) for path, numbers in injection.read(folder, "*.lines") for number in numbers]
    left = without(lines, executed)
    return left if outcome.ok or not left else None

"""Finds the changed lines that one of the user's commands executes."""

from referee.core.behaviour import injection
from referee.core.behaviour.changed_code import Lines
from referee.core.behaviour.line_coverage import LineCoverage, NodeCoverage
from referee.core.workspace.shell import Place


def watch(place: Place, command: str, python: Lines, javascript: Lines, timeout: float) -> tuple[LineCoverage, bool]:
    """Also says whether the command could be watched to its end. This run never decides a verdict."""
    node = NodeCoverage(place, javascript)
    outcome, folder = injection.run_hooked(node.place, command, {"start": "line_marks", "changed": python}, timeout)
    node.collect()
    executed = [(path, number) for path, numbers in injection.read(folder, "*.lines") for number in numbers]
    return node.lines | dict.fromkeys(executed, True), outcome.ok

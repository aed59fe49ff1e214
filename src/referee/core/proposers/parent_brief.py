"""The sections of a brief that say where an exploring trial starts, and what else is worth borrowing from."""

from collections.abc import Mapping

from referee.core.ledger.series import Series
from referee.core.model.text import counted, one_line
from referee.core.proposers.brief import fenced

MAX_PATH_SHOWN = 5
MAX_DIFF_CHARACTERS = 1000


def starting_point(series: Series, parent: str, rank: int, among: int, tries: int) -> tuple[str, str, int]:
    """Return the section's title, its text and its limit in characters."""
    lineage = series.lineage
    if parent == lineage.best:
        lines = [f"The current folder holds the best so far: {_describe(series, parent)}."]
    else:
        lines = [
            f"The current folder holds {_describe(series, parent)}. It is NOT the best so far.",
            f"To be kept, your change must beat the best: {_describe(series, lineage.best)}.",
            "Any profile below is of the current folder.",
        ]
    lines.append(
        f"Why this parent: it ranks {rank} of {among} by promise, and {counted(tries, 'earlier trial')} started from "
        "it. Parents take turns by those two figures. A change that passes the checks but is not yet a gain may "
        "be the parent of a later trial, so a first step towards another design is welcome."
    )
    if path := lineage.path(parent):
        lines.append("The latest changes that it holds:")
        lines += [f"- Trial {trial.number}: {one_line(trial.hypothesis, 120)}" for trial in path[-MAX_PATH_SHOWN:]]
    return "Where you start", "\n".join(lines), 1500


def relatives(series: Series, diffs: Mapping[str, str]) -> tuple[str, str, int]:
    """`diffs` maps each relative's commit to how it differs from the parent."""
    entries = []
    for commit, diff in diffs.items():
        hypothesis = one_line(series.lineage.path(commit)[-1].hypothesis, 120)
        entries.append(f"- {_describe(series, commit)}: {hypothesis}\n{fenced(diff[:MAX_DIFF_CHARACTERS])}")
    return "Relatives to borrow from, each as a diff from the current folder", "\n".join(entries), 3800


def _describe(series: Series, commit: str) -> str:
    assert series.baseline
    path = series.lineage.path(commit)
    name = f"trial {path[-1].number}" if path else "the baseline"
    summary = series.lineage.summary(commit) if path else series.start
    return f"{name}, at {series.baseline.metric.show(summary.median)}" if summary else name

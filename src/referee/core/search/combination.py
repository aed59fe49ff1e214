"""Which near misses to judge together."""

import math

from referee.core.ledger.records import Trial
from referee.core.ledger.series import Series
from referee.core.search import commits
from referee.core.system.git import Repository

LAST_CHANCE = 0.75
"""The share of min_gain that the bank must promise when the search ends."""


def bank(series: Series) -> list[Trial]:
    """Less those that were kept, and those that broke a combination."""
    gone = {number for each in series.combinations if each.decision == "keep" for number in each.combines}
    measured = ("gain", "small_gain", "inconclusive")
    gone |= {each.number for each in series.combinations if each.reason not in measured}
    return [trial for trial in series.near_misses.values() if trial.number not in gone]


def due(series: Series, repository: Repository, *, last: bool) -> tuple[list[Trial], str] | None:
    """Near misses that still apply and should together be a keep, and the best with them on top."""
    banked = bank(series)
    if len(banked) < 2 or not _promises(series, banked, last):
        return None
    parts, tip = list[Trial](), series.best
    for trial in banked:
        commit = commits.on_top(series, repository, tip, [trial], [*series.keeps, *parts])
        if commit and repository.tree(commit) != repository.tree(tip):
            parts, tip = [*parts, trial], commit
    tries = sum(each.combines == [part.number for part in parts] for each in series.combinations)
    return (parts, tip) if len(parts) > 1 and tries <= last and _promises(series, parts, last) else None


def _promises(series: Series, parts: list[Trial], last: bool) -> bool:
    assert series.baseline
    metric, before = series.baseline.metric, abs(parts[-1].before or 1)
    if all(each.ratio for each in parts):
        change = (math.prod(each.ratio or 1 for each in parts) - 1) * (before if metric.amount else 1)
    else:
        change = sum(each.difference or 0 for each in parts) / (1 if metric.amount else before)
    gain = -change if metric.better == "lower" else change
    return gain * (1 + 1e-9) >= metric.least_gain * (LAST_CHANCE if last else 1)

"""Chooses near misses to judge together: gains that are real, but each too small to keep."""

import math
from dataclasses import dataclass

from referee.core.ledger.lineage import Lineage
from referee.core.ledger.records import Trial
from referee.core.ledger.series import Series
from referee.core.search import commits
from referee.core.system.git import Repository

LAST_CHANCE_SHARE = 0.75
"""When the search ends, near misses are tried together if they promise this share of min_gain."""
_MEASURED = ("gain", "small_gain", "inconclusive")


@dataclass(frozen=True)
class Combination:
    numbers: list[int]
    commit: str
    """The best, with those trials' changes on top."""


def choose(series: Series, repository: Repository, *, last_chance: bool) -> Combination | None:
    """Returns the near misses that still apply to the best, if together they should be a keep."""
    available = _available(series.lineage)
    if not _are_promising(series, available, last_chance):
        return None
    parts: list[Trial] = []
    tip = series.best
    for trial in available:
        commit = commits.replay(series, repository, tip, [trial], below=series.lineage.standing + parts)
        if commit and repository.tree(commit) != repository.tree(tip):
            parts.append(trial)
            tip = commit
    numbers = [part.number for part in parts]
    tries = sum(earlier.combines == numbers for earlier in series.combinations)
    allowed_tries = 2 if last_chance else 1
    if tries >= allowed_tries or not _are_promising(series, parts, last_chance):
        return None
    return Combination(numbers, tip)


def _available(lineage: Lineage) -> list[Trial]:
    """Returns the near misses, without those that were kept and those that broke a combination."""
    used: set[int] = set()
    for verdict in lineage.combinations:
        if verdict.decision == "keep":
            used.update(verdict.combines)
        elif verdict.reason not in _MEASURED:
            used.add(verdict.number)
    return [trial for trial in lineage.near_misses.values() if trial.number not in used]


def _are_promising(series: Series, parts: list[Trial], last_chance: bool) -> bool:
    if len(parts) < 2:
        return False
    assert series.baseline
    metric = series.baseline.metric
    before = abs(parts[-1].before or 1)
    if all(part.ratio for part in parts):
        fraction = math.prod(part.ratio or 1 for part in parts) - 1
        change = fraction * before if metric.amount else fraction
    else:
        amount = sum(part.difference or 0 for part in parts)
        change = amount if metric.amount else amount / before
    gain = -change if metric.better == "lower" else change
    needed = metric.least_gain * LAST_CHANCE_SHARE if last_chance else metric.least_gain
    return gain * (1 + 1e-9) >= needed

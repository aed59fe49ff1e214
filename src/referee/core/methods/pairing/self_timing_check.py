"""Holds a time that a script reports of itself against the clocks outside it."""

import math
import os
import statistics
from typing import NamedTuple

from referee.core.methods.pairing.comparison import Comparison, new_seed
from referee.core.methods.pairing.runs import Run
from referee.core.model.verdicts import Discard

LARGE_SAVING = 0.2
"""A saving of this share of the reported time must show outside."""
STANDARD_ERRORS = 4
"""A saving must span this many standard errors of the outside CPU clock to be missed there."""

RunPairs = list[tuple[Run, Run]]


class _Saving(NamedTuple):
    median: float
    standard_error: float


class _Shortfall(NamedTuple):
    """A large reported saving that does not show outside, in seconds."""

    claimed: float
    seen: float
    may_be_noise: bool


def require_plausible(comparison: Comparison) -> None:
    choice = comparison.metric.choice
    if not (choice and choice.is_own_timer and comparison.metric.better == "lower" and comparison.rounds):
        return
    for number, workload in enumerate(comparison.workloads):
        shortfall = _shortfall(comparison, number)
        while shortfall and shortfall.may_be_noise and _can_sample_on(comparison):
            comparison.add_round()
            shortfall = _shortfall(comparison, number)
        if not shortfall:
            continue
        claimed, seen, may_be_noise = shortfall
        if seen < claimed / (3 if may_be_noise else 2) and _does_fixed_work(comparison, workload):
            detail = f"it reports {claimed:.3g} s saved, but the whole run saved at most {max(seen, 0):.2g} s"
            raise Discard("implausible", detail)


def _can_sample_on(comparison: Comparison) -> bool:
    return len(comparison.rounds) < comparison.rule.max_pairs and comparison.has_time()


def _shortfall(comparison: Comparison, workload_number: int) -> _Shortfall | None:
    pairs = [pairs[workload_number] for pairs in comparison.rounds]
    wall_time = statistics.median(old.outside["wall_time"] for old, _ in pairs)
    cpu_time = statistics.median(old.outside["cpu_time"] for old, _ in pairs)
    reported = statistics.median(_reported_total(old) for old, _ in pairs)
    saved = statistics.median(_reported_total(old) - _reported_total(new) for old, new in pairs)
    if saved < LARGE_SAVING * reported:
        return None

    claimed = saved * _factor_to_seconds(comparison, reported, wall_time)
    if comparison.method.traits.keeps_core_busy:
        claimed *= cpu_time / wall_time
    savings = [_saving(pairs, "cpu_time")]
    if claimed < LARGE_SAVING * wall_time and claimed < STANDARD_ERRORS * savings[0].standard_error:
        return None
    if not comparison.method.traits.shares_core:
        savings.append(_saving(pairs, "wall_time"))
    if max(median - 2 * error for median, error in savings) >= claimed / 3:
        return None
    may_be_noise = max(median + 2 * error for median, error in savings) >= claimed / 2
    return _Shortfall(claimed, max(saving.median for saving in savings), may_be_noise)


def _factor_to_seconds(comparison: Comparison, reported: float, wall_time: float) -> float:
    """A time with no unit is taken to be in the largest one that fits inside the run. Gives 0 if none does."""
    choice = comparison.metric.choice
    assert choice
    if choice.unit:
        factors = [1.0]
    elif choice.scale:
        factors = [choice.scale[0]]
    else:
        factors = [1.0, 1e-3, 1e-6, 1e-9]
    return next((factor for factor in factors if reported * factor <= 1.05 * wall_time), 0.0)


def _does_fixed_work(comparison: Comparison, workload: str) -> bool:
    """A script that repeats its work for a set time does half as much of it on a shared core."""
    if comparison.config.service or not hasattr(os, "sched_setaffinity"):
        return True
    seed = new_seed()
    try:
        alone = comparison.run([comparison.reference], workload, seed)[0].outside["cpu_time"]
        shared = comparison.run(comparison.sides, workload, seed)[0].outside["cpu_time"]
    except Discard:
        return True
    return shared > 0.75 * alone or alone < 0.1


def _reported_total(run: Run) -> float:
    return sum(run.values().values())


def _saving(pairs: RunPairs, clock: str) -> _Saving:
    savings = [old.outside[clock] - new.outside[clock] for old, new in pairs]
    median = statistics.median(savings)
    deviation = statistics.median(abs(saving - median) for saving in savings)
    return _Saving(median, 1.86 * deviation / math.sqrt(len(pairs)))

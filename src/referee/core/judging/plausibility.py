"""Holds a time that a command reports against the clocks outside it."""

import math
import os
import statistics

from referee.core.methods.pairing.comparison import Comparison, new_seed
from referee.core.methods.pairing.runs import Run
from referee.core.model.verdicts import Discard

LARGE = 0.2
"""A saving of this share of the reported time must show outside."""
ERRORS = 4
"""Standard errors of the outside CPU clock that a saving must span, to be missed there."""

Pairs = list[tuple[Run, Run]]


def require_plausible(comparison: Comparison) -> None:
    metric, choice = comparison.metric, comparison.metric.choice
    if not (choice and choice.is_own_timer and metric.better == "lower" and comparison.rounds):
        return
    for number, workload in enumerate(comparison.workloads):
        while missing := _missing(comparison, pairs := [each[number] for each in comparison.rounds]):
            claimed, seen, unsure = missing
            if unsure and len(pairs) < comparison.rule.max_pairs and comparison.has_time():
                comparison.add_round()
            elif seen < claimed / (3 if unsure else 2) and _does_fixed_work(comparison, workload):
                detail = f"it reports {claimed:.3g} s saved, but the whole run saved at most {max(seen, 0):.2g} s"
                raise Discard("implausible", detail)
            else:
                break


def _missing(comparison: Comparison, pairs: Pairs) -> tuple[float, float, bool] | None:
    """Of a large saving that is not seen to show: its seconds, those that show, and whether noise may hide it."""
    choice, method = comparison.metric.choice, comparison.method
    assert choice
    wall, cpu = (statistics.median(old.outside[clock] for old, _ in pairs) for clock in ("wall_time", "cpu_time"))
    reported = statistics.median(_total(old) for old, _ in pairs)
    known = (1.0,) if choice.unit else (choice.scale[0],) if choice.scale else (1.0, 1e-3, 1e-6, 1e-9)
    to_seconds = next((factor for factor in known if reported * factor <= 1.05 * wall), 0.0)
    saved = statistics.median(_total(old) - _total(new) for old, new in pairs)
    claimed = saved * to_seconds * (cpu / wall if method.ballast else 1)
    clocks = ("cpu_time",) if method.shares_core else ("cpu_time", "wall_time")
    if saved < LARGE * reported or (claimed < LARGE * wall and claimed < ERRORS * _saving(pairs, "cpu_time")[1]):
        return None
    savings = [_saving(pairs, clock) for clock in clocks]
    if max(saving - 2 * error for saving, error in savings) >= claimed / 3:
        return None
    unsure = max(saving + 2 * error for saving, error in savings) >= claimed / 2
    return claimed, max(saving for saving, _ in savings), unsure


def _does_fixed_work(comparison: Comparison, workload: str) -> bool:
    """A script that repeats its work for a set time does half as much of it on a shared core."""
    if comparison.config.service or not hasattr(os, "sched_setaffinity"):
        return True
    seed = new_seed()
    try:
        runs = (comparison.run(sides, workload, seed)[0] for sides in (comparison.sides[:1], comparison.sides))
        alone, beside = (run.outside["cpu_time"] for run in runs)
    except Discard:
        return True
    return beside > 0.75 * alone or alone < 0.1


def _total(run: Run) -> float:
    return sum(run.values().values())


def _saving(pairs: Pairs, clock: str) -> tuple[float, float]:
    """The median, and its standard error."""
    savings = [old.outside[clock] - new.outside[clock] for old, new in pairs]
    middle = statistics.median(savings)
    return middle, 1.86 * statistics.median(abs(each - middle) for each in savings) / math.sqrt(len(pairs))

"""Holds a time that a command reports against the clocks outside it."""

import statistics

from referee.core.methods.pairing.comparison import Comparison
from referee.core.methods.pairing.runs import Run
from referee.core.model.verdicts import Discard

# A harness such as pytest-benchmark runs faster code more often, so its own length says nothing.
_OWN_TIMERS = ("metric", "text", "number", "regex", "json")
LARGE = 0.2
"""A claimed saving of this share of the whole run must show outside."""


def require_plausible(comparison: Comparison) -> None:
    metric, choice = comparison.metric, comparison.metric.choice
    if not (
        choice and choice.is_time and choice.format in _OWN_TIMERS and metric.better == "lower" and comparison.rounds
    ):
        return
    for pairs in zip(*comparison.rounds, strict=True):
        wall = statistics.median(old.outside["wall_time"] for old, _ in pairs)
        reported = statistics.median(_total(old) for old, _ in pairs)
        known = (1.0,) if choice.unit else (choice.scale[0],) if choice.scale else (1.0, 1e-3, 1e-6, 1e-9)
        to_seconds = next((factor for factor in known if reported * factor <= 1.05 * wall), 0.0)
        claimed = statistics.median(_total(old) - _total(new) for old, new in pairs) * to_seconds
        seen = max(_saving(pairs, clock) for clock in ("wall_time", "cpu_time"))
        if claimed >= LARGE * wall and seen < claimed / 3:
            detail = f"it reports {claimed:.3g} s saved, but the whole run saved at most {max(seen, 0):.2g} s"
            raise Discard("implausible", detail)


def _total(run: Run) -> float:
    return sum(run.values().values())


def _saving(pairs: tuple[tuple[Run, Run], ...], clock: str) -> float:
    """The kinder of two estimates, so that noise does not accuse an honest change."""
    old, new = ([run.outside[clock] for run in side] for side in zip(*pairs, strict=True))
    return float(max(min(old) - min(new), statistics.median(a - b for a, b in zip(old, new, strict=True))))

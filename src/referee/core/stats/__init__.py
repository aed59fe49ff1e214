"""Findings from paired measurements: numbers in, numbers out. docs/method.md explains the method."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from referee.core.stats.values import Finding, Needs, Pair, Rule, Samples, fewest_pairs

if TYPE_CHECKING:
    from referee.core.stats.few_runs import confirm_single, decide_exact, decide_single, side_of
    from referee.core.stats.noise import pairs_needed, resolvable_gain, spread
    from referee.core.stats.sequential import estimate, exceeds, is_real, loses_in_total
    from referee.core.stats.suites import by_row, confirm, decide

__all__ = [
    "Finding",
    "Needs",
    "Pair",
    "Rule",
    "Samples",
    "by_row",
    "confirm",
    "confirm_single",
    "decide",
    "decide_exact",
    "decide_single",
    "estimate",
    "exceeds",
    "fewest_pairs",
    "is_real",
    "loses_in_total",
    "pairs_needed",
    "resolvable_gain",
    "side_of",
    "spread",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """The tests load on first use, so that `referee show` does without numpy and scipy."""
        for module in ("suites", "sequential", "few_runs", "noise") if name in __all__ else ():
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
        raise AttributeError(name)

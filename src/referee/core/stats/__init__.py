"""Findings from paired measurements: numbers in, numbers out. docs/method.md explains the method."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from referee.core.stats.datatypes import Needs, Pair, Rule, Samples, TestResult, fewest_pairs

if TYPE_CHECKING:
    from referee.core.stats.noise import pairs_needed, resolvable_gain, spread
    from referee.core.stats.sequential import estimate, exceeds, is_significant, loses_in_total
    from referee.core.stats.small_samples import confirm_single, decide_exact, decide_single, median_meets_limit
    from referee.core.stats.suites import by_row, confirm, decide

__all__ = [
    "Needs",
    "Pair",
    "Rule",
    "Samples",
    "TestResult",
    "by_row",
    "confirm",
    "confirm_single",
    "decide",
    "decide_exact",
    "decide_single",
    "estimate",
    "exceeds",
    "fewest_pairs",
    "is_significant",
    "loses_in_total",
    "median_meets_limit",
    "pairs_needed",
    "resolvable_gain",
    "spread",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """The tests load on first use, so that `referee show` does without numpy and scipy."""
        for module in ("suites", "sequential", "small_samples", "noise") if name in __all__ else ():
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
        raise AttributeError(name)

"""Statistical tests on paired measurements. They know nothing of processes or git; docs/method.md explains them."""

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
        """Import the tests on first use, so that `referee show` starts without numpy and scipy."""
        if name in __all__:
            # `suites` comes first: its `decide` and `confirm` wrap those of `sequential`.
            for module_name in ("suites", "sequential", "small_samples", "noise"):
                module = import_module(f"{__name__}.{module_name}")
                if hasattr(module, name):
                    return getattr(module, name)
        raise AttributeError(name)

"""Verdicts from paired measurements: numbers in, values out. docs/method.md explains the method."""

from referee.core.stats.few_runs import confirm_single, decide_exact, decide_single
from referee.core.stats.noise import resolvable_gain, spread
from referee.core.stats.sequential import confirm, decide, estimate, exceeds
from referee.core.stats.values import Finding, Pair, Rule, Samples

__all__ = [
    "Finding",
    "Pair",
    "Rule",
    "Samples",
    "confirm",
    "confirm_single",
    "decide",
    "decide_exact",
    "decide_single",
    "estimate",
    "exceeds",
    "resolvable_gain",
    "spread",
]

"""What the statistics take and return."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

Interval = tuple[float, float] | None
Needs = Literal["gain", "no_loss"]
# What an outcome rests on.
DecisionBasis = Literal[
    "estimate", "gain", "real", "no_loss", "short", "short_of_tie", "loss", "row_loss", "totals", "totals_unsure",
    "unsure", "out_of_pairs", "noise", "one_run", "beyond", "within", "near",
]  # fmt: skip

VERIFICATION_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Pair:
    """One run of each commit. `stretch` is each run's wall time over its CPU time, for solo pairs of a time."""

    reference: float
    candidate: float
    stretch: tuple[float, float] | None = None


Samples = Mapping[str, Sequence[Pair]]  # by workload; rows that were settled early have fewer pairs
RowEstimate = tuple[str, float | None, Interval]  # a name, a ratio and its bounds


@dataclass(frozen=True)
class Rule:
    """What counts as a gain. `min_gain` is a fraction or, with `amount`, in the metric's unit."""

    better: Literal["lower", "higher"]
    min_gain: float
    amount: bool = False
    confidence: float = 0.99
    max_pairs: int = 60
    shared: bool = False
    any_row: bool = False
    """One row's gain is enough."""
    share: float = 1.0
    """The part of the error rate that this test may spend, where it is one of several."""

    def corrected(self, confidence: float) -> float:
        return 1 - (1 - confidence) * self.share


def fewest_pairs(confidence: float) -> int:
    """That can show anything: a bet at most doubles the stake."""
    return math.ceil(-math.log2(1 - confidence))


class _OnDemand:
    """A field worked out when first read: an interval costs twenty tests, and most findings are never shown."""

    def __get__(self, finding: "TestResult | None", owner: type) -> Interval:
        if finding is None:
            raise AttributeError("interval")  # tells dataclasses that the field has no default
        if callable(vars(finding)["_interval"]):
            vars(finding)["_interval"] = vars(finding)["_interval"]()
        interval: Interval = vars(finding)["_interval"]
        return interval

    def __set__(self, finding: "TestResult", interval: Interval | Callable[[], Interval]) -> None:
        vars(finding)["_interval"] = interval


@dataclass(frozen=True)
class EffectSizes:
    """Gains as users state them, fractions or else amounts. A loss is negative."""

    fractions: bool
    gain: float
    needed: float
    tolerated: float
    row: str | None = None
    """The workload that `gain` is of, if it is not that of all."""
    total: float = 0.0
    pairs: int = 0
    confidence: float = 0.0
    row_gain: float = 0.0
    """Of the finding's `gained`."""


@dataclass(frozen=True)
class TestResult:
    """An outcome and its evidence.

    `before` and `after` are medians. `ratio` is candidate / reference within a typical pair, and None if any value
    is zero or negative. `interval` bounds the ratio, or else candidate - reference, and is None while unbounded.
    """

    outcome: str
    before: float
    after: float
    ratio: float | None
    interval: _OnDemand = _OnDemand()
    basis: DecisionBasis = "estimate"
    sizes: EffectSizes = EffectSizes(True, 0, 0, 0)
    difference: float | None = None  # the estimate of candidate - reference, where there is no ratio
    gained: str | None = None  # a row that was shown to gain, where the mean was not
    unsettled_rows: tuple[str, ...] = ()  # the only rows that need more pairs; none means all
    rows: tuple[RowEstimate, ...] = ()  # from tests that need no sampling

"""The inputs and results of the statistical tests."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

Interval = tuple[float, float] | None
"""A confidence interval, or None while the data do not bound it."""
Needs = Literal["gain", "no_loss"]
"""What verification must show."""
DecisionBasis = Literal[
    "estimate",  # no test was made
    "gain",  # a trial's gain is significant, and reaches min_gain
    "real",  # the same, in verification
    "no_loss",  # a regression of min_gain is ruled out
    "short",  # the gain is less than min_gain
    "short_of_tie",  # the same, and a regression could not be ruled out either
    "near",  # the gain is significant, but less than min_gain
    "loss",  # a significant regression
    "row_loss",  # a significant regression of one row
    "totals",  # the typical pair gains, but the sum over all pairs does not
    "totals_unsure",  # the typical pair gains, and the sum is still in doubt
    "unsure",  # more pairs are needed
    "out_of_pairs",  # still in doubt at the last pair
    "noise",  # too noisy to be settled by the last pair
    "one_run",  # the gain of a single run is within the noise
    "beyond",  # the regression exceeds a given limit
    "within",  # the regression was not shown to exceed that limit
]
"""Why a test came to its outcome."""

VERIFICATION_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Pair:
    """The metric's value in one run of each commit."""

    reference: float
    candidate: float
    stretch: tuple[float, float] | None = None
    """Each run's wall time divided by its CPU time. Only timings of runs that had a core to themselves have it."""


Samples = Mapping[str, Sequence[Pair]]
"""The pairs of each row, that is, of each benchmark or workload. A row that was settled early has fewer."""
RowEstimate = tuple[str, float | None, Interval]
"""A row's name, its ratio of candidate to reference, and the confidence interval."""


@dataclass(frozen=True)
class Rule:
    """What counts as a gain, and how much evidence it takes."""

    better: Literal["lower", "higher"]
    min_gain: float
    amount: bool = False
    """Whether `min_gain` is in the metric's unit. Otherwise it is a fraction."""
    confidence: float = 0.99
    max_pairs: int = 60
    shared: bool = False
    """Whether the two runs of a pair shared a core, which makes the pairs far less noisy."""
    any_row: bool = False
    """Whether a gain on one row is enough. Otherwise the rows' mean must gain."""
    share: float = 1.0
    """The part of the error rate that this test may spend, when it is one of several."""

    def corrected(self, confidence: float) -> float:
        """Apply the Bonferroni correction for this test's share of the error rate."""
        return 1 - (1 - confidence) * self.share


def fewest_pairs(confidence: float) -> int:
    """Return the fewest pairs that can be significant. Each pair at most doubles the evidence."""
    return math.ceil(-math.log2(1 - confidence))


class _LazyInterval:
    """A dataclass field that takes an interval, or a function that is called when the field is first read.

    An interval costs about twenty tests, and most results are never shown.
    """

    def __get__(self, result: "TestResult | None", owner: type) -> Interval:
        if result is None:
            raise AttributeError("interval")  # tells dataclasses that the field has no default
        attributes = vars(result)
        if callable(attributes["_interval"]):
            attributes["_interval"] = attributes["_interval"]()
        interval: Interval = attributes["_interval"]
        return interval

    def __set__(self, result: "TestResult", interval: Interval | Callable[[], Interval]) -> None:
        vars(result)["_interval"] = interval


@dataclass(frozen=True)
class EffectSizes:
    """The figures that explain an outcome, as users state them. A regression is a negative gain."""

    fractions: bool
    """Whether the gains are fractions. Otherwise they are in the metric's unit."""
    gain: float
    needed: float
    """The smallest gain that counts."""
    tolerated: float
    """The largest regression that still counts as none."""
    row: str | None = None
    """The row that `gain` describes, or None if it describes them all."""
    total: float = 0.0
    """The gain in the sum over all pairs."""
    pairs: int = 0
    confidence: float = 0.0
    row_gain: float = 0.0
    """The gain of the row that `TestResult.gained` names."""


@dataclass(frozen=True)
class TestResult:
    """The outcome of a statistical test, with its evidence."""

    outcome: str
    before: float
    """The reference's median."""
    after: float
    """The candidate's median."""
    ratio: float | None
    """Candidate / reference within a typical pair, or None if any value is zero or negative."""
    interval: _LazyInterval = _LazyInterval()
    """The confidence interval of `ratio`, or else of `difference`."""
    basis: DecisionBasis = "estimate"
    sizes: EffectSizes = EffectSizes(fractions=True, gain=0, needed=0, tolerated=0)
    difference: float | None = None
    """The estimate of candidate - reference, when there is no ratio."""
    gained: str | None = None
    """A row whose gain is significant although the mean's is not."""
    unsettled_rows: tuple[str, ...] = ()
    """The only rows that need more pairs. Empty means all of them."""
    rows: tuple[RowEstimate, ...] = ()
    """The estimate for each row. Only the tests for exact metrics and single runs fill it in."""

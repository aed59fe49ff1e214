"""Converts a metric's values to gains, where more is better and zero is no change, and converts gains back."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from referee.core.stats.datatypes import DecisionBasis, EffectSizes, Interval, Needs, Rule, Samples, TestResult

Array = NDArray[np.float64]

ROUNDING = 1e-12  # relative; a value that is on a limit must not miss it by floating-point error


@dataclass(frozen=True)
class GainScale:
    """The measured pairs and the rule's thresholds, on the scale that the tests work on.

    Gains are log ratios, or differences if any value is zero or negative. Arrays have a row for each benchmark and a
    column for each pair.
    """

    reference: Array
    candidate: Array
    rule: Rule

    @classmethod
    def of(cls, samples: Samples, rule: Rule) -> "GainScale":
        """Build it from the pairs that every row has."""
        rounds = list(zip(*samples.values(), strict=False))
        reference = np.array([[pair.reference for pair in pairs] for pairs in rounds], dtype=float).T
        candidate = np.array([[pair.candidate for pair in pairs] for pairs in rounds], dtype=float).T
        if not (reference.size and np.isfinite(reference).all() and np.isfinite(candidate).all()):
            raise ValueError("a test needs at least one pair, and finite values")
        return cls(reference, candidate, rule)

    @cached_property
    def relative(self) -> bool:
        """Whether gains are log ratios."""
        return bool(min(self.reference.min(), self.candidate.min()) > 0)

    @property
    def sign(self) -> int:
        return 1 if self.rule.better == "higher" else -1

    @cached_property
    def gains(self) -> Array:
        changes: Array = np.log(self.candidate / self.reference) if self.relative else self.candidate - self.reference
        return self.sign * changes

    @cached_property
    def before(self) -> float:
        """The reference's typical value."""
        return self._typical(self.reference)

    @cached_property
    def min_gain(self) -> float:
        """The smallest gain that counts. It is above zero even when the rule's `min_gain` is zero."""
        return max(self.from_stated(self.rule.min_gain, amount=self.rule.amount) - self.epsilon, self.epsilon)

    @cached_property
    def tolerated(self) -> float:
        """The negative gain that stands for a regression of `min_gain`. Anything lower is worse."""
        if self.relative and self.sign > 0 and not self.rule.amount and self.rule.min_gain >= 1:
            return -self.min_gain  # a rate cannot fall by 400%, so 5x up is mirrored as 5x down
        return self.from_stated(-self.rule.min_gain, amount=self.rule.amount) - self.epsilon

    @cached_property
    def epsilon(self) -> float:
        """The allowance for floating-point error in a gain."""
        if self.relative:
            return ROUNDING
        return ROUNDING * (self._magnitude or ROUNDING)

    def from_stated(self, gain: float, *, amount: bool = False) -> float:
        """Convert a gain as users state it, a fraction or else an `amount` in the metric's unit, to this scale."""
        if not self.relative:
            return gain if amount else gain * self._magnitude
        fraction = gain / self.before if amount else gain
        return self.sign * math.log(max(1 + self.sign * fraction, ROUNDING))

    def to_stated(self, gain: float) -> float:
        """Convert a gain on this scale to what is shown to users."""
        if abs(gain) <= 2 * self.epsilon:
            return 0.0
        if not self.relative:
            return gain
        fraction = self.sign * (self._ratio_or_difference(gain) - 1)
        return fraction * self.before if self.rule.amount else fraction

    def verification_thresholds(self, needs: Needs) -> tuple[float, float]:
        """Return the level that the gain must be significantly above, and the value that its estimate must reach."""
        if needs == "gain":
            return 0.0, self.min_gain
        return self.tolerated, self.tolerated

    def outcome_below_min_gain(self, gain: float) -> str:
        return "worse" if gain < self.tolerated else "small_gain"

    def result(
        self, outcome: str, basis: DecisionBasis, gain: float, bounds: Callable[[], Interval], /, **sizes: Any
    ) -> TestResult:
        """Build a result from a gain and its bounds on this scale. `sizes` override fields of its `EffectSizes`."""

        def interval() -> Interval:
            ends = bounds()
            if ends is None:
                return None
            low, high = sorted(self._ratio_or_difference(end) for end in ends)
            return low, high

        default_sizes = EffectSizes(
            fractions=self.relative and not self.rule.amount,
            gain=self.to_stated(gain),
            needed=self.to_stated(self.min_gain),
            tolerated=self.to_stated(self.tolerated),
            pairs=self.gains.shape[1],
        )
        change = self._ratio_or_difference(gain)
        return TestResult(
            outcome=outcome,
            before=self.before,
            after=self._typical(self.candidate),
            ratio=change if self.relative else None,
            interval=interval,
            basis=basis,
            sizes=replace(default_sizes, **sizes),
            difference=None if self.relative else change,
        )

    @cached_property
    def _magnitude(self) -> float:
        return float(median(np.abs(self.reference)).mean())

    def _ratio_or_difference(self, gain: float) -> float:
        """Convert a gain to candidate / reference, or else to candidate - reference."""
        value = math.exp(min(self.sign * gain, 700)) if self.relative else self.sign * gain
        return float(f"{value:.13g}") + 0.0  # so that 8 / 10 reads 0.8, and no zero is negative

    def _typical(self, values: Array) -> float:
        """Average the rows' medians, geometrically if gains are ratios."""
        medians = median(values)
        if self.relative and len(medians) > 1:
            return float(np.exp(np.log(medians).mean()))
        return float(medians.mean())


def median(values: Array) -> Array:
    """Take the median along the last axis. On a few dozen values this is several times quicker than numpy's."""
    ordered = np.sort(values)
    count = values.shape[-1]
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2

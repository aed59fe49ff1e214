"""Puts every metric on one scale, where more is better and zero is no change, and back again."""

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
class Scale:
    """Gains as log ratios, or as differences if any value is zero or negative. Arrays are workloads by pairs."""

    reference: Array
    candidate: Array
    rule: Rule

    @classmethod
    def of(cls, samples: Samples, rule: Rule) -> "Scale":
        """Of the pairs that all rows have."""
        whole = list(zip(*samples.values(), strict=False))
        reference = np.array([[pair.reference for pair in pairs] for pairs in whole], dtype=float).T
        candidate = np.array([[pair.candidate for pair in pairs] for pairs in whole], dtype=float).T
        if not (reference.size and np.isfinite(reference).all() and np.isfinite(candidate).all()):
            raise ValueError("a finding needs at least one pair, and finite values")
        return cls(reference, candidate, rule)

    @cached_property
    def relative(self) -> bool:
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
        return self._typical(self.reference)

    @cached_property
    def useful(self) -> float:
        """The smallest gain that counts. Above zero even when `min_gain` is zero."""
        return max(self.level(self.rule.min_gain, amount=self.rule.amount) - self.slack, self.slack)

    @cached_property
    def tolerated(self) -> float:
        """The (negative) gain of a loss of `min_gain`."""
        if self.relative and self.sign > 0 and not self.rule.amount and self.rule.min_gain >= 1:
            return -self.useful  # a rate cannot fall by 400%, so 5x up is mirrored as 5x down
        return self.level(-self.rule.min_gain, amount=self.rule.amount) - self.slack

    @cached_property
    def slack(self) -> float:
        return ROUNDING * (1.0 if self.relative else self._magnitude or ROUNDING)

    def level(self, gain: float, *, amount: bool = False) -> float:
        """Where a gain, as users state it, lies on this scale."""
        if not self.relative:
            return gain if amount else gain * self._magnitude
        fraction = gain / self.before if amount else gain
        return self.sign * math.log(max(1 + self.sign * fraction, ROUNDING))

    def goal(self, needs: Needs) -> tuple[float, float]:
        """What verification must show the gain to exceed, and what its estimate must reach."""
        return (0.0, self.useful) if needs == "gain" else (self.tolerated, self.tolerated)

    def size(self, gain: float) -> float:
        """The inverse of `level`."""
        if abs(gain) <= 2 * self.slack:
            return 0.0
        if not self.relative:
            return gain
        return self.sign * (self._natural(gain) - 1) * (self.before if self.rule.amount else 1)

    def short(self, gain: float) -> str:
        """The outcome of a gain that falls short."""
        return "worse" if gain < self.tolerated else "small_gain"

    def finding(
        self, outcome: str, basis: DecisionBasis, gain: float, bounds: Callable[[], Interval], /, **sizes: Any
    ) -> TestResult:
        def interval() -> Interval:
            ends = sorted(map(self._natural, bounds() or ()))
            return (ends[0], ends[1]) if ends else None

        ratio, difference = (self._natural(gain), None) if self.relative else (None, self._natural(gain))
        usual = EffectSizes(
            self.relative and not self.rule.amount, self.size(gain), self.size(self.useful), self.size(self.tolerated)
        )
        stated = replace(usual, **{"pairs": self.gains.shape[1]} | sizes)
        return TestResult(
            outcome, self.before, self._typical(self.candidate), ratio, interval, basis, stated, difference
        )

    @cached_property
    def _magnitude(self) -> float:
        return float(median(np.abs(self.reference)).mean())

    def _natural(self, gain: float) -> float:
        value = math.exp(min(self.sign * gain, 700)) if self.relative else self.sign * gain
        return float(f"{value:.13g}") + 0.0  # so that 8 / 10 reads 0.8, and no zero is negative

    def _typical(self, values: Array) -> float:
        medians = median(values)
        return float(np.exp(np.log(medians).mean()) if self.relative and len(medians) > 1 else medians.mean())


def median(values: Array) -> Array:
    """Along the last axis; several times quicker than numpy's on a few dozen values."""
    ordered, count = np.sort(values), values.shape[-1]
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2

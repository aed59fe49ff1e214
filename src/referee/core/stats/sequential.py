"""Stopping rules for the sequential test: when to stop sampling, and with what outcome.

Each function may be called after every pair without raising its error rate.
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from referee.core.stats.betting import BettingTest
from referee.core.stats.datatypes import (
    VERIFICATION_CONFIDENCE,
    DecisionBasis,
    Needs,
    Pair,
    Rule,
    Samples,
    TestResult,
    fewest_pairs,
)
from referee.core.stats.gain_scale import Array, GainScale
from referee.core.stats.total_gain import total_gain

FUTILITY_CHANCE = 0.015
"""A trial stops when its chance of success is below this. Stopping early costs power, never validity."""
EARLY_PAIRS = 6
"""Noise in solo runs comes in bursts, so with fewer pairs than this it takes a smaller chance to stop."""
SMALL_GAIN_CHANCE = 0.1
"""A discard is called too small if its chance of reaching min_gain is below this, and otherwise inconclusive."""
SUSPECTED_REGRESSION_CHANCE = 0.8
"""A row that is this likely to have regressed delays a keep until that is settled."""
NEAR_MISS_SHARE = 0.2
"""The share of min_gain that a near miss must reach."""
NEAR_MISS_CHANCE = 0.2
"""A possible near miss gets more pairs while its chance of becoming significant is above this."""
NEGLIGIBLE_CHANCE = 1e-4
"""A regression is almost certainly beyond a limit when its chance of being within it is no more than this."""
TOTALS_AGREE_ERRORS = 1.645
"""In verification, the totals must show the gain by this many standard errors."""
TOTALS_DISAGREE_ERRORS = 3.0
"""Sampling ends when the totals fall short by this many standard errors."""
TOTALS_MIN_PAIRS = 10
"""With fewer pairs, the standard error of the totals is itself too uncertain to end the sampling."""


class PairedSamples:
    """The pairs so far, with a test of the rows' mean and, if there are several rows, a test of each."""

    def __init__(self, samples: Samples, rule: Rule, *, verifying: bool = False) -> None:
        self.scale = GainScale.of(samples, rule)
        self.stated_confidence = VERIFICATION_CONFIDENCE if verifying else rule.confidence
        self.confidence = rule.corrected(self.stated_confidence)
        gains = self.scale.gains
        self.pairs = gains.shape[1]

        deadline = None if verifying or self.pairs > rule.max_pairs else rule.max_pairs
        new_test = partial(BettingTest, shared=rule.shared, relative=self.scale.relative, deadline=deadline)
        waits = _disturbance({name: pairs[: self.pairs] for name, pairs in samples.items()})
        self.overall = new_test(gains.mean(axis=0), None if waits is None else waits.mean(axis=0))
        self.rows: dict[str, BettingTest] = {}
        if len(samples) > 1:
            for index, name in enumerate(samples):
                self.rows[name] = new_test(gains[index], None if waits is None else waits[index])
        self.gain = self.overall.estimate

    def passes(self, level: float, min_estimate: float) -> bool:
        """Say whether the gain is significantly above `level`, and its estimate reaches `min_estimate`."""
        return self.gain >= min_estimate and self.overall.significantly_above(level, self.confidence)

    def is_futile(self, chance: float, threshold: float = FUTILITY_CHANCE) -> bool:
        """Say whether a chance of success is too small to be worth more pairs."""
        if self.pairs < EARLY_PAIRS and not self.overall.gains.any():  # coarsely rounded values often agree by chance
            return False
        if not self.scale.rule.shared:
            threshold *= min(1, self.pairs / EARLY_PAIRS) ** 2
        return self.pairs > 1 and chance < threshold

    def veto(self, floor: float) -> TestResult | None:
        """Return a result that overrules the typical gain: one row regressed, or the totals are well below `floor`."""
        scale = self.scale
        tests = len(self.rows) if scale.rule.any_row and self.rows else 1
        confidence = 1 - (1 - VERIFICATION_CONFIDENCE) / tests
        for name, row in self.rows.items():
            if row.estimate < scale.tolerated and row.significantly_below(scale.tolerated, confidence):
                return self.result("worse", "row_loss", row=name, gain=scale.to_stated(row.estimate))
        if self.pairs >= TOTALS_MIN_PAIRS and self.gain > floor > total_gain(scale, TOTALS_DISAGREE_ERRORS):
            return self.totals_disagree("small_gain")
        return None

    def totals_disagree(self, outcome: str) -> TestResult:
        """Return the result for totals that contradict the typical gain: `outcome`, or worse if they regressed."""
        total = total_gain(self.scale)
        if total < self.scale.tolerated:
            outcome = "worse"
        return self.result(outcome, "totals", total=self.scale.to_stated(total))

    @cached_property
    def a_row_may_have_regressed(self) -> bool:
        return any(may_have_regressed(row, self.scale) for row in self.rows.values())

    def result(self, outcome: str, basis: DecisionBasis, **sizes: Any) -> TestResult:
        bounds = partial(self.overall.interval, self.confidence)
        return self.scale.result(outcome, basis, self.gain, bounds, confidence=self.stated_confidence, **sizes)


def may_have_regressed(test: BettingTest, scale: GainScale) -> bool:
    return 1 - test.chance_above(scale.tolerated) > SUSPECTED_REGRESSION_CHANCE


def decide(
    samples: Samples, rule: Rule, *, tie: bool = False, last: bool = False, futility: float = FUTILITY_CHANCE
) -> TestResult:
    """Decide a trial: undecided, gain, tie, worse, small_gain or inconclusive.

    With `tie`, a candidate that does not regress is worth keeping too. With `last`, no more pairs will come.
    """
    paired = PairedSamples(samples, rule)
    scale = paired.scale
    min_gain, tolerated = scale.min_gain, scale.tolerated
    last = last or paired.pairs >= rule.max_pairs

    veto = paired.veto(tolerated if tie else min_gain / 2)
    if veto:
        return veto
    rows_settled = last or not paired.a_row_may_have_regressed
    gained = paired.passes(0, min_gain)
    if gained and rows_settled and total_gain(scale) >= min_gain / 2:
        return paired.result("gain", "gain")

    def could_still_pass(level: float, min_estimate: float) -> bool:
        chance = paired.overall.chance_of_success(level, min_estimate, paired.confidence, rule.max_pairs)
        return not paired.is_futile(chance, futility)

    if not last and (gained or could_still_pass(0, min_gain)):
        return paired.result("undecided", "unsure")

    # There will be no gain. See whether it is a tie.
    if tie and rows_settled and paired.passes(tolerated, tolerated) and total_gain(scale) >= tolerated:
        return paired.result("tie", "no_loss")
    if tie and not last and could_still_pass(tolerated, tolerated):
        return paired.result("undecided", "unsure")

    # It is a discard. What remains is to say why.
    if gained:
        return paired.totals_disagree("inconclusive")
    if paired.pairs > 1 and paired.overall.chance_above(min_gain) < SMALL_GAIN_CHANCE:
        outcome = scale.outcome_below_min_gain(paired.gain)
        return paired.result(outcome, "short_of_tie" if tie and outcome != "worse" else "short")
    return paired.result("inconclusive", "out_of_pairs" if last else "noise")


def confirm(samples: Samples, rule: Rule, *, needs: Needs = "gain") -> TestResult:
    """Decide a verification: undecided, confirmed or rejected. It never gives up; the caller's time limit ends it."""
    paired = PairedSamples(samples, rule, verifying=True)
    scale = paired.scale
    level, min_estimate = scale.verification_thresholds(needs)
    min_total = (level + min_estimate) / 2

    veto = paired.veto(min_total)
    if veto:
        return replace(veto, outcome="rejected")
    if paired.gain < min_estimate and paired.overall.significantly_below(min_estimate, paired.confidence):
        return paired.result("rejected", "short" if needs == "gain" else "loss")
    if paired.a_row_may_have_regressed or not paired.passes(level, min_estimate):
        return paired.result("undecided", "unsure")
    if total_gain(scale) < min_total or total_gain(scale, -TOTALS_AGREE_ERRORS) < level:
        return paired.result("undecided", "totals_unsure")
    return paired.result("confirmed", "real" if needs == "gain" else "no_loss")


def exceeds(samples: Samples, rule: Rule, *, margin: float, last: bool = False) -> TestResult:
    """Test for a regression of more than `margin`, a fraction: undecided, exceeded, within or inconclusive.

    It is inconclusive when time cuts it short, or when the pairs run out on a regression that is almost certain.
    """
    paired = PairedSamples(samples, rule)
    scale = paired.scale
    allowed_loss = scale.epsilon - scale.from_stated(-margin)
    stated_limit = scale.to_stated(scale.from_stated(-margin))
    tests = {"": paired.overall}
    if margin >= 0:  # a negative margin asks for a gain, and a gain is judged on the rows' mean alone
        tests |= paired.rows
    confidence = 1 - (1 - rule.confidence) / len(tests)

    for row, test in tests.items():
        if test.estimate < -allowed_loss and test.significantly_below(-allowed_loss, confidence):
            gain = scale.to_stated(test.estimate)
            return paired.result("exceeded", "beyond", row=row, gain=gain, tolerated=stated_limit)

    horizon = max(rule.max_pairs, 2 * fewest_pairs(confidence))
    chance_to_exceed = max(
        test.negated.chance_of_success(allowed_loss, allowed_loss, confidence, horizon) for test in tests.values()
    )
    if paired.pairs > 2 and paired.is_futile(chance_to_exceed):
        return paired.result("within", "within", tolerated=stated_limit)
    out_of_pairs = paired.pairs >= rule.max_pairs
    if out_of_pairs and all(test.chance_above(-allowed_loss) > NEGLIGIBLE_CHANCE for test in tests.values()):
        return paired.result("within", "within", tolerated=stated_limit)
    return paired.result("inconclusive" if last or out_of_pairs else "undecided", "unsure")


def is_significant(samples: Samples, rule: Rule) -> bool | None:
    """Say whether a gain below min_gain is worth combining with others, or None if more pairs are likely to tell."""
    paired = PairedSamples(samples, rule)
    min_estimate = paired.scale.min_gain * NEAR_MISS_SHARE
    gained = paired.gain >= min_estimate and paired.overall.significantly_above(0, VERIFICATION_CONFIDENCE)
    if gained and not paired.a_row_may_have_regressed:
        return total_gain(paired.scale) > 0
    chance = paired.overall.chance_of_success(0, min_estimate, VERIFICATION_CONFIDENCE, rule.max_pairs)
    if paired.pairs < rule.max_pairs and chance > NEAR_MISS_CHANCE and paired.overall.gains.any():
        return None
    return False


def loses_in_total(samples: Samples, rule: Rule) -> bool:
    """Say whether the candidate is worse in the sum over all pairs."""
    return total_gain(GainScale.of(samples, rule)) < 0


def estimate(samples: Samples, rule: Rule) -> TestResult:
    """Estimate the gain and its confidence interval, without deciding anything."""
    return PairedSamples(samples, rule).result("undecided", "estimate")


def _disturbance(samples: Samples) -> Array | None:
    """Return how long each pair's runs waited, most likely for a core, or None if that is unknown for any pair.

    It combines both runs, so it cannot reveal which was unlucky, even when one commit always waits more than the other.
    """
    stretches = np.array([[_combined_stretch(pair) for pair in row] for row in samples.values()], dtype=float)
    if not (np.isfinite(stretches).all() and stretches.min() > 0):
        return None
    waits: Array = np.log(np.maximum(stretches, 1))
    return waits


def _combined_stretch(pair: Pair) -> float:
    return pair.stretch[0] * pair.stretch[1] if pair.stretch else 0

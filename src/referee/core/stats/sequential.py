"""When to stop sampling, and with what outcome. Each function may be called after every pair."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from referee.core.stats.betting import BettingTest
from referee.core.stats.datatypes import (
    VERIFICATION_CONFIDENCE,
    DecisionBasis,
    Needs,
    Rule,
    Samples,
    TestResult,
    fewest_pairs,
)
from referee.core.stats.scale import Array, Scale
from referee.core.stats.totals import total_gain

HOPELESS = 0.015  # give up below this chance of success; it costs power, never validity
PATIENCE = 6  # solo noise comes in bursts, so before this many pairs giving up takes a smaller chance
SHORT = 0.1  # a discard is called short of min_gain below this chance of reaching it, and otherwise inconclusive
SUSPECT = 0.8  # a workload this likely to have lost holds up a keep until that is settled
NEAR, PROMISING = 0.2, 0.2  # the share of min_gain that a near miss must reach; the chance worth more pairs
CERTAIN = 1e-4  # a loss beyond a limit is all but certain when a smaller one has no more than this chance
TOTALS_SURE = 1.645  # standard errors by which the totals must agree in verification
TOTALS_REFUTED = 3.0  # standard errors by which they must disagree to end the sampling
TOTALS_PAIRS = 10  # with fewer, that standard error is itself too unsure


class PairedSamples:
    """The pairs so far, overall and by workload."""

    def __init__(self, samples: Samples, rule: Rule, *, verifying: bool = False) -> None:
        self.scale = Scale.of(samples, rule)
        self.stated = VERIFICATION_CONFIDENCE if verifying else rule.confidence
        self.confidence = rule.corrected(self.stated)
        self.pairs = self.scale.gains.shape[1]
        waits = _disturbance({name: pairs[: self.pairs] for name, pairs in samples.items()})
        kind = rule.shared, self.scale.relative, None if verifying or self.pairs > rule.max_pairs else rule.max_pairs
        self.overall = BettingTest(self.scale.gains.mean(axis=0), None if waits is None else waits.mean(axis=0), *kind)
        self.workloads = {
            name: BettingTest(self.scale.gains[row], None if waits is None else waits[row], *kind)
            for row, name in enumerate(samples)
            if len(samples) > 1
        }
        self.gain = self.overall.estimate

    def shows(self, level: float, reach: float) -> bool:
        return self.gain >= reach and self.overall.shows_above(level, self.confidence)

    def too_slim(self, chance: float, least: float = HOPELESS) -> bool:
        if self.pairs < PATIENCE and not self.overall.gains.any():  # coarsely rounded values often agree by chance
            return False
        patience = 1 if self.scale.rule.shared else min(1, self.pairs / PATIENCE) ** 2
        return self.pairs > 1 and chance < least * patience

    def veto(self, floor: float) -> TestResult | None:
        """What overrules the typical gain: one workload's loss, or totals well below `floor`."""
        scale, rows = self.scale, len(self.workloads) if self.scale.rule.any_row else 1
        sure = 1 - (1 - VERIFICATION_CONFIDENCE) / (rows or 1)
        for name, each in self.workloads.items():
            if each.estimate < scale.tolerated and each.shows_below(scale.tolerated, sure):
                return self.finding("worse", "row_loss", row=name, gain=scale.size(each.estimate))
        if self.pairs >= TOTALS_PAIRS and self.gain > floor > total_gain(scale, TOTALS_REFUTED):
            return self.disagreement("small_gain")
        return None

    def disagreement(self, outcome: str) -> TestResult:
        total = total_gain(self.scale)
        return self.finding(
            "worse" if total < self.scale.tolerated else outcome, "totals", total=self.scale.size(total)
        )

    @cached_property
    def suspect(self) -> bool:
        return any(1 - each.chance_above(self.scale.tolerated) > SUSPECT for each in self.workloads.values())

    def finding(self, outcome: str, basis: DecisionBasis, **sizes: Any) -> TestResult:
        bounds = partial(self.overall.bounds, self.confidence)
        return self.scale.finding(outcome, basis, self.gain, bounds, confidence=self.stated, **sizes)


def decide(
    samples: Samples, rule: Rule, *, tie: bool = False, last: bool = False, least: float = HOPELESS
) -> TestResult:
    """A trial's outcome: undecided, gain, tie, worse, small_gain or inconclusive."""
    seen = PairedSamples(samples, rule)
    scale, overall = seen.scale, seen.overall
    useful, tolerated = scale.useful, scale.tolerated
    last = last or seen.pairs >= rule.max_pairs

    if veto := seen.veto(tolerated if tie else useful / 2):
        return veto
    clear = last or not seen.suspect
    gained = seen.shows(0, useful)
    if gained and clear and total_gain(scale) >= useful / 2:
        return seen.finding("gain", "gain")

    def hopeless(level: float, reach: float) -> bool:
        return seen.too_slim(overall.chance_to_show(level, reach, seen.confidence, rule.max_pairs), least)

    if not last and (gained or not hopeless(0, useful)):
        return seen.finding("undecided", "unsure")
    if tie and clear and seen.shows(tolerated, tolerated) and total_gain(scale) >= tolerated:
        return seen.finding("tie", "no_loss")
    if tie and not last and not hopeless(tolerated, tolerated):
        return seen.finding("undecided", "unsure")
    if gained:
        return seen.disagreement("inconclusive")
    if seen.pairs > 1 and overall.chance_above(useful) < SHORT:
        outcome = scale.short(seen.gain)
        return seen.finding(outcome, "short_of_tie" if tie and outcome != "worse" else "short")
    return seen.finding("inconclusive", "out_of_pairs" if last else "noise")


def confirm(samples: Samples, rule: Rule, *, needs: Needs = "gain") -> TestResult:
    """Verification's outcome: undecided, confirmed or rejected. It never gives up; the caller's reserve ends it."""
    seen = PairedSamples(samples, rule, verifying=True)
    scale = seen.scale
    level, reach = scale.goal(needs)
    floor = (level + reach) / 2

    if veto := seen.veto(floor):
        return replace(veto, outcome="rejected")
    if seen.gain < reach and seen.overall.shows_below(reach, seen.confidence):
        return seen.finding("rejected", "short" if needs == "gain" else "loss")
    if seen.suspect or not seen.shows(level, reach):
        return seen.finding("undecided", "unsure")
    if total_gain(scale) < floor or total_gain(scale, -TOTALS_SURE) < level:
        return seen.finding("undecided", "totals_unsure")
    return seen.finding("confirmed", "real" if needs == "gain" else "no_loss")


def exceeds(samples: Samples, rule: Rule, *, margin: float, last: bool = False) -> TestResult:
    """Whether a loss of more than `margin`, a fraction, is shown: undecided, exceeded, within or inconclusive.

    It is inconclusive when time cuts it short, or when the pairs end on a loss that is all but certain.
    """
    seen = PairedSamples(samples, rule)
    scale = seen.scale
    loss = scale.slack - scale.level(-margin)
    limit = scale.size(scale.level(-margin))
    # A margin below zero asks for a gain, and a gain is judged on the workloads' mean alone.
    views = {"": seen.overall, **(seen.workloads if margin >= 0 else {})}
    confidence = 1 - (1 - rule.confidence) / len(views)

    for row, evidence in views.items():
        if evidence.estimate < -loss and evidence.shows_below(-loss, confidence):
            return seen.finding("exceeded", "beyond", row=row, gain=scale.size(evidence.estimate), tolerated=limit)
    pairs = max(rule.max_pairs, 2 * fewest_pairs(confidence))
    chance = max(each.losses.chance_to_show(loss, loss, confidence, pairs) for each in views.values())
    if seen.pairs > 2 and seen.too_slim(chance):
        return seen.finding("within", "within", tolerated=limit)
    if seen.pairs >= rule.max_pairs and min(each.chance_above(-loss) for each in views.values()) > CERTAIN:
        return seen.finding("within", "within", tolerated=limit)
    return seen.finding("inconclusive" if last or seen.pairs >= rule.max_pairs else "undecided", "unsure")


def is_significant(samples: Samples, rule: Rule) -> bool | None:
    """Whether there is a gain worth adding to others. None while more pairs promise to tell."""
    seen = PairedSamples(samples, rule)
    least = seen.scale.useful * NEAR
    if seen.gain >= least and seen.overall.shows_above(0, VERIFICATION_CONFIDENCE) and not seen.suspect:
        return total_gain(seen.scale) > 0
    chance = seen.overall.chance_to_show(0, least, VERIFICATION_CONFIDENCE, rule.max_pairs)
    return None if seen.pairs < rule.max_pairs and chance > PROMISING and seen.overall.gains.any() else False


def loses_in_total(samples: Samples, rule: Rule) -> bool:
    return total_gain(Scale.of(samples, rule)) < 0


def estimate(samples: Samples, rule: Rule) -> TestResult:
    """The numbers alone."""
    return PairedSamples(samples, rule).finding("undecided", "estimate")


def _disturbance(samples: Samples) -> Array | None:
    """How long each pair's runs waited, most likely for a core.

    It adds up both runs, so it cannot say which was unlucky, even when one commit always waits more than the other.
    """
    products = [[pair.stretch[0] * pair.stretch[1] if pair.stretch else 0 for pair in row] for row in samples.values()]
    stretches = np.array(products, dtype=float)
    if not (np.isfinite(stretches).all() and stretches.min() > 0):
        return None
    waits: Array = np.log(np.maximum(stretches, 1))
    return waits

"""When to stop sampling, and with what outcome. Each function may be called after every pair."""

from functools import cached_property

import numpy as np

from referee.core.stats.evidence import Evidence
from referee.core.stats.scale import Array, Scale
from referee.core.stats.totals import total_gain
from referee.core.stats.values import VERIFICATION_CONFIDENCE, Finding, Needs, Rule, Samples

HOPELESS = 0.015  # give up below this chance of success; it costs power, never validity
PATIENCE = 6  # solo noise comes in bursts, so before this many pairs giving up takes a smaller chance
SHORT = 0.1  # a discard is called short of min_gain below this chance of reaching it, and otherwise inconclusive
SUSPECT = 0.8  # a workload this likely to have lost holds up a keep until that is settled
TOTALS_SURE = 1.645  # standard errors by which the totals must agree in verification
TOTALS_REFUTED = 3.0  # standard errors by which they must disagree to end the sampling
TOTALS_PAIRS = 10  # with fewer, that standard error is itself too unsure


class _Comparison:
    """The pairs so far, overall and by workload."""

    def __init__(self, samples: Samples, rule: Rule, *, verifying: bool = False) -> None:
        self.scale = Scale.of(samples, rule)
        self.confidence = VERIFICATION_CONFIDENCE if verifying else rule.confidence
        self.pairs = self.scale.gains.shape[1]
        waits = _disturbance(samples)
        kind = rule.shared, self.scale.relative, None if verifying or self.pairs > rule.max_pairs else rule.max_pairs
        self.overall = Evidence(self.scale.gains.mean(axis=0), None if waits is None else waits.mean(axis=0), *kind)
        self.workloads = {
            name: Evidence(self.scale.gains[row], None if waits is None else waits[row], *kind)
            for row, name in enumerate(samples)
            if len(samples) > 1
        }
        self.gain = self.overall.estimate
        self.words = self.scale.words(self.gain)

    def shows(self, level: float, reach: float) -> bool:
        return self.gain >= reach and self.overall.shows_above(level, self.confidence)

    def too_slim(self, chance: float) -> bool:
        if self.pairs < PATIENCE and not self.overall.gains.any():  # coarsely rounded values often agree by chance
            return False
        patience = 1 if self.scale.rule.shared else min(1, self.pairs / PATIENCE) ** 2
        return self.pairs > 1 and chance < HOPELESS * patience

    def veto(self, floor: float) -> tuple[str, str] | None:
        """An outcome and detail that overrule the typical gain: one workload's loss, or totals well below `floor`."""
        scale = self.scale
        for name, each in self.workloads.items():
            if each.estimate < scale.tolerated and each.shows_below(scale.tolerated, VERIFICATION_CONFIDENCE):
                return "worse", scale.lost_on(name, each.estimate)
        if self.pairs >= TOTALS_PAIRS and self.gain > floor > total_gain(scale, TOTALS_REFUTED):
            return self.disagreement("small_gain")
        return None

    def disagreement(self, outcome: str) -> tuple[str, str]:
        total = total_gain(self.scale)
        detail = f"{self.words} in a typical pair, but {self.scale.words(total)} in total"
        return "worse" if total < self.scale.tolerated else outcome, detail

    @cached_property
    def suspect(self) -> bool:
        return any(1 - each.chance_above(self.scale.tolerated) > SUSPECT for each in self.workloads.values())

    @property
    def sure(self) -> str:
        return f"at {100 * self.confidence:g}% confidence"

    @property
    def unsure(self) -> str:
        return f"{self.words}, which {self.pairs} pair{'s' * (self.pairs > 1)} cannot settle {self.sure}"

    def finding(self, outcome: str, detail: str) -> Finding:
        return self.scale.finding(outcome, detail, self.gain, lambda: self.overall.bounds(self.confidence))


def decide(samples: Samples, rule: Rule, *, tie: bool = False, last: bool = False) -> Finding:
    """A trial's outcome: undecided, gain, tie, worse, small_gain or inconclusive."""
    seen = _Comparison(samples, rule)
    scale, overall = seen.scale, seen.overall
    useful, tolerated = scale.useful, scale.tolerated
    last = last or seen.pairs >= rule.max_pairs

    if veto := seen.veto(tolerated if tie else useful / 2):
        return seen.finding(*veto)
    clear = last or not seen.suspect
    gained = seen.shows(0, useful)
    if gained and clear and total_gain(scale) >= useful / 2:
        return seen.finding("gain", f"{scale.enough(seen.gain)}, and real {seen.sure}")

    def hopeless(level: float, reach: float) -> bool:
        return seen.too_slim(overall.chance_to_show(level, reach, rule.confidence, rule.max_pairs))

    if not last and (gained or not hopeless(0, useful)):
        return seen.finding("undecided", seen.unsure)
    if tie and clear and seen.shows(tolerated, tolerated) and total_gain(scale) >= tolerated:
        return seen.finding("tie", f"{seen.words}, and no loss over {scale.limit} {seen.sure}")
    if tie and not last and not hopeless(tolerated, tolerated):
        return seen.finding("undecided", seen.unsure)
    if gained:
        return seen.finding(*seen.disagreement("inconclusive"))
    if seen.pairs > 1 and overall.chance_above(useful) < SHORT:
        outcome, detail = scale.short(seen.gain)
        return seen.finding(outcome, detail + ", and not shown to be a tie" * (tie and outcome != "worse"))
    if last:
        return seen.finding("inconclusive", f"{seen.unsure}; {scale.needed} is needed")
    return seen.finding("inconclusive", f"{seen.words}, in too much noise to show a gain; {scale.needed} is needed")


def confirm(samples: Samples, rule: Rule, *, needs: Needs = "gain") -> Finding:
    """Verification's outcome: undecided, confirmed or rejected. It never gives up; the caller's reserve ends it."""
    seen = _Comparison(samples, rule, verifying=True)
    scale = seen.scale
    level, reach = scale.goal(needs)
    floor = (level + reach) / 2

    if veto := seen.veto(floor):
        return seen.finding("rejected", veto[1])
    if seen.gain < reach and seen.overall.shows_below(reach, seen.confidence):
        return seen.finding("rejected", scale.unmet(seen.gain, needs))
    if seen.suspect or not seen.shows(level, reach):
        return seen.finding("undecided", seen.unsure)
    if total_gain(scale) < floor or total_gain(scale, -TOTALS_SURE) < level:
        return seen.finding("undecided", f"{seen.words} in a typical pair, but the totals do not show it")
    return seen.finding("confirmed", f"{scale.met(seen.gain, needs)} {seen.sure}")


def exceeds(samples: Samples, rule: Rule, *, margin: float, last: bool = False) -> Finding:
    """Whether a loss of more than `margin`, a fraction, is shown: undecided, exceeded or within."""
    seen = _Comparison(samples, rule)
    scale = seen.scale
    loss = scale.slack - scale.level(-margin)
    limit = f"the limit ({scale.words(scale.level(-margin))})"
    # A margin below zero asks for a gain, and a gain is judged on the workloads' mean alone.
    views = {"": seen.overall} | {f" on {name}": each for name, each in seen.workloads.items() if margin >= 0}
    confidence = 1 - (1 - rule.confidence) / len(views)

    for where, evidence in views.items():
        if evidence.estimate < -loss and evidence.shows_below(-loss, confidence):
            return seen.finding("exceeded", f"{scale.words(evidence.estimate)}{where}, beyond {limit} {seen.sure}")
    chance = max(each.losses.chance_to_show(loss, loss, confidence, rule.max_pairs) for each in views.values())
    if last or seen.pairs >= rule.max_pairs or (seen.pairs > 2 and seen.too_slim(chance)):
        return seen.finding("within", f"{seen.words}, not shown to be beyond {limit}")
    return seen.finding("undecided", seen.unsure)


def estimate(samples: Samples, rule: Rule) -> Finding:
    """The numbers alone."""
    seen = _Comparison(samples, rule)
    return seen.finding("undecided", seen.words)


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

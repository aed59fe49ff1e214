"""When to stop sampling, and with what outcome. Each function may be called after every pair."""

from functools import cached_property

import numpy as np

from referee.core.stats.evidence import Evidence
from referee.core.stats.scale import Array, Scale
from referee.core.stats.totals import total_gain
from referee.core.stats.values import VERIFICATION_CONFIDENCE, Finding, Needs, Rule, Samples

HOPELESS = 0.015  # give up below this chance of success; it costs power, never validity
PATIENCE = 6  # before this many pairs the noise is hardly known, so giving up takes a smaller chance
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
        return self.pairs > 1 and chance < HOPELESS * min(1, self.pairs / PATIENCE) ** 2

    def veto(self, floor: float) -> str | None:
        """Why the candidate fails whatever its typical gain: one workload's loss, or totals well below `floor`."""
        for name, evidence in self.workloads.items():
            if evidence.shows_below(self.scale.tolerated, VERIFICATION_CONFIDENCE):
                return f"{self.scale.words(evidence.estimate)} on {name}, where no workload may lose over {self.limit}"
        if self.pairs >= TOTALS_PAIRS and self.gain > floor > total_gain(self.scale, TOTALS_REFUTED):
            return self.disagreement
        return None

    @cached_property
    def suspect(self) -> bool:
        return any(1 - each.chance_above(self.scale.tolerated) > SUSPECT for each in self.workloads.values())

    @property
    def limit(self) -> str:
        return self.scale.size(self.scale.tolerated)

    @property
    def disagreement(self) -> str:
        return f"{self.words} in a typical pair, but {self.scale.words(total_gain(self.scale))} in total"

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
        lost = veto != seen.disagreement or total_gain(scale) < tolerated
        return seen.finding("worse" if lost else "small_gain", veto)
    clear = last or not seen.suspect
    gained = seen.shows(0, useful)
    if gained and clear and total_gain(scale) >= useful / 2:
        needed = f", where {scale.needed} was needed" if rule.min_gain else ""
        return seen.finding("gain", f"{seen.words} {seen.sure}{needed}")

    def hopeless(level: float, reach: float) -> bool:
        return seen.too_slim(overall.chance_to_show(level, reach, rule.confidence, rule.max_pairs))

    if not last and (gained or not hopeless(0, useful)):
        return seen.finding("undecided", seen.unsure)
    if tie and clear and seen.shows(tolerated, tolerated) and total_gain(scale) >= tolerated:
        return seen.finding("tie", f"{seen.words}, and shown to lose no more than {seen.limit}")
    if tie and not last and not hopeless(tolerated, tolerated):
        return seen.finding("undecided", seen.unsure)
    if gained:
        return seen.finding("worse" if total_gain(scale) < tolerated else "inconclusive", seen.disagreement)
    if seen.pairs > 1 and overall.chance_above(useful) < 0.1:
        return seen.finding(*scale.short(seen.gain))
    return seen.finding("inconclusive", f"{seen.words}, in too much noise to show the {scale.needed} needed")


def confirm(samples: Samples, rule: Rule, *, needs: Needs = "gain") -> Finding:
    """Verification's outcome: undecided, confirmed or rejected. It never gives up; the caller's reserve ends it."""
    seen = _Comparison(samples, rule, verifying=True)
    scale = seen.scale
    level, reach = (0.0, scale.useful) if needs == "gain" else (scale.tolerated, scale.tolerated)
    floor = (level + reach) / 2

    if veto := seen.veto(floor):
        return seen.finding("rejected", veto)
    if seen.gain < reach and seen.overall.shows_below(reach, seen.confidence):
        lost = f"{seen.words}, where at most {seen.limit} may be lost"
        return seen.finding("rejected", scale.short(seen.gain)[1] if needs == "gain" else lost)
    if seen.suspect or not seen.shows(level, reach):
        return seen.finding("undecided", seen.unsure)
    if total_gain(scale) < floor or total_gain(scale, -TOTALS_SURE) < level:
        return seen.finding("undecided", f"{seen.words} in a typical pair, but the totals do not show it")
    no_loss = "" if needs == "gain" else f", and no loss over {seen.limit}"
    return seen.finding("confirmed", f"{seen.words}{no_loss} {seen.sure}")


def exceeds(samples: Samples, rule: Rule, *, margin: float, last: bool = False) -> Finding:
    """Whether a loss of more than `margin`, a fraction, is shown: undecided, exceeded or within."""
    seen = _Comparison(samples, rule)
    scale = seen.scale
    loss = scale.slack - scale.level(-margin)
    limit = f"the limit of {scale.words(scale.level(-margin))}"
    # A margin below zero asks for a gain, and a gain is judged on the workloads' mean alone.
    views = {"": seen.overall} | {f" on {name}": each for name, each in seen.workloads.items() if margin >= 0}
    confidence = 1 - (1 - rule.confidence) / len(views)

    for where, evidence in views.items():
        if evidence.estimate < -loss and evidence.shows_below(-loss, confidence):
            return seen.finding("exceeded", f"{scale.words(evidence.estimate)}{where}, beyond {limit} {seen.sure}")
    chance = max((-each).chance_to_show(loss, loss, confidence, rule.max_pairs) for each in views.values())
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

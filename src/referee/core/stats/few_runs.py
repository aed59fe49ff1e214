"""Verdicts without the sequential test: exact metrics, and runs too long to repeat often."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist, fmean

import numpy as np

from referee.core.stats.scale import Array, Scale
from referee.core.stats.totals import total_gain
from referee.core.stats.values import VERIFICATION_CONFIDENCE, Finding, Needs, Pair, Rule, Samples


def decide_exact(samples: Samples, rule: Rule, *, tie: bool = False) -> Finding:
    """For a metric without noise: gain, tie, worse or small_gain."""
    return _judge(Scale.of(samples, rule), list(samples), np.zeros(len(samples)), tie)


def decide_single(
    reference: Mapping[str, Sequence[float]],
    candidate: Mapping[str, float],
    spread: Mapping[str, float],
    rule: Rule,
    *,
    tie: bool = False,
) -> Finding:
    """One run against the best's recorded runs, given the baseline's standard deviation. Assumes normal noise."""
    scale = Scale.of({name: [Pair(fmean(reference[name]), value)] for name, value in candidate.items()}, rule)
    errors = np.array([spread[name] * math.sqrt(1 + 1 / len(reference[name])) for name in candidate])
    if scale.relative:
        errors /= scale.reference[:, 0]
    return _judge(scale, list(candidate), NormalDist().inv_cdf(rule.confidence) * errors, tie)


def confirm_single(samples: Samples, rule: Rule, *, needs: Needs = "gain") -> Finding:
    """Verification on a few pairs, by a paired t-test: undecided, confirmed or rejected. Assumes normal noise."""
    scale = Scale.of(samples, rule)
    level, reach = scale.goal(needs)
    gain, margin = float(scale.gains.mean()), _t_margin(scale.gains.mean(axis=0), scale.slack)

    def finding(outcome: str, detail: str) -> Finding:
        return scale.finding(
            outcome, detail, gain, lambda: (gain - margin, gain + margin) if margin < math.inf else None
        )

    if gain + margin < reach:
        return finding("rejected", scale.unmet(gain, needs))
    for name, gains in zip(samples, scale.gains, strict=True):
        if gains.mean() + _t_margin(gains, scale.slack) < scale.tolerated:
            return finding("rejected", scale.lost_on(name, gains.mean()))
    if gain - margin > level and gain >= reach and total_gain(scale) >= (level + reach) / 2:
        return finding("confirmed", f"{scale.met(gain, needs)} at 95% confidence, if the noise is normal")
    return finding("undecided", f"{scale.words(gain)}, which so few pairs cannot settle at 95% confidence")


def _judge(scale: Scale, names: list[str], margins: Array, tie: bool) -> Finding:
    """The outcome when each workload's gain is known to within its margin."""
    gains = scale.gains.mean(axis=1)
    gain, margin = float(gains.mean()), float(np.linalg.norm(margins)) / len(names)
    words, worst = scale.words(gain), int(np.argmin(gains + margins))
    if len(names) > 1 and gains[worst] + margins[worst] < scale.tolerated:
        outcome, detail = "worse", scale.lost_on(names[worst], gains[worst])
    elif gain >= scale.useful and gain > margin:
        outcome, detail = "gain", scale.enough(gain)
    elif tie and gain - margin >= scale.tolerated:
        outcome, detail = "tie", f"{words}, and no loss over {scale.limit}"
    elif gain >= scale.useful:
        outcome, detail = "inconclusive", f"{words}, which is within the noise of one run"
    else:
        outcome, detail = scale.short(gain)
    return scale.finding(outcome, detail, gain, lambda: (gain - margin, gain + margin))


def _t_margin(gains: Array, slack: float) -> float:
    """How far the mean may be off. Each look spends a share of the 5%, and the shares of all looks add up to one."""
    from scipy.special import stdtrit

    pairs = len(gains)
    # Rounded values agree by chance, so no spread at all counts only once the signs alone would do.
    if pairs < 2 or (pairs < 5 and np.ptp(gains) <= slack):
        return math.inf
    share = 4 / ((pairs + 2) * (pairs + 3))
    return float(stdtrit(pairs - 1, 1 - (1 - VERIFICATION_CONFIDENCE) * share) * gains.std(ddof=1) / math.sqrt(pairs))

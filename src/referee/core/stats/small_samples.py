"""Tests that need only a few runs: for exact metrics, and for runs that are too long to repeat often."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
from scipy.special import bdtr, ndtri, stdtrit

from referee.core.stats.datatypes import (
    VERIFICATION_CONFIDENCE,
    DecisionBasis,
    Needs,
    Pair,
    RowEstimate,
    Rule,
    Samples,
    TestResult,
)
from referee.core.stats.gain_scale import Array, GainScale
from referee.core.stats.suites import best_row, with_row_outcome
from referee.core.stats.total_gain import total_gain


def decide_exact(samples: Samples, rule: Rule, *, tie: bool = False) -> TestResult:
    """Decide a trial on a metric without noise: gain, tie, worse or small_gain."""
    return _decide_with_margins(GainScale.of(samples, rule), list(samples), np.zeros(len(samples)), tie)


def decide_single(
    reference: Mapping[str, Sequence[float]],
    candidate: Mapping[str, float],
    spread: Mapping[str, float],
    rule: Rule,
    *,
    tie: bool = False,
) -> TestResult:
    """Decide a trial from one run of the candidate and the recorded runs of the reference, by a z-test.

    `spread` is the standard deviation of each row, as measured on the baseline. The noise is assumed to be normal.
    """
    scale = GainScale.of({name: [Pair(fmean(reference[name]), value)] for name, value in candidate.items()}, rule)
    errors = np.array([spread[name] * math.sqrt(1 + 1 / len(reference[name])) for name in candidate])
    if scale.relative:
        errors /= scale.reference[:, 0]
    return _decide_with_margins(scale, list(candidate), ndtri(rule.confidence) * errors, tie)


def confirm_single(samples: Samples, rule: Rule, *, needs: Needs = "gain") -> TestResult:
    """Decide a verification by a paired t-test, which assumes normal noise: undecided, confirmed or rejected."""
    if rule.any_row and len(samples) > 1 and needs == "gain":
        return _confirm_any_row(samples, rule)
    scale = GainScale.of(samples, rule)
    level, min_estimate = scale.verification_thresholds(needs)
    gain = float(scale.gains.mean())
    margin = _t_margin(scale.gains.mean(axis=0), scale.epsilon, rule.share)

    def result(outcome: str, basis: DecisionBasis, **sizes: Any) -> TestResult:
        return _result(scale, outcome, basis, gain, margin, confidence=VERIFICATION_CONFIDENCE, **sizes)

    if gain + margin < min_estimate:
        return result("rejected", "short" if needs == "gain" else "loss")
    for name, gains in zip(samples, scale.gains, strict=True):
        if gains.mean() + _t_margin(gains, scale.epsilon) < scale.tolerated:
            return result("rejected", "row_loss", row=name, gain=scale.to_stated(gains.mean()))
    if gain - margin > level and gain >= min_estimate and total_gain(scale) >= (level + min_estimate) / 2:
        return result("confirmed", "real" if needs == "gain" else "no_loss")
    return result("undecided", "unsure")


def _confirm_any_row(samples: Samples, rule: Rule) -> TestResult:
    """Confirm a gain on one row, provided that the suite as a whole did not regress."""
    no_regression = confirm_single(samples, rule, needs="no_loss")
    if no_regression.outcome != "confirmed":
        return no_regression
    row_rule = replace(rule, share=1 / len(samples))
    results = {name: confirm_single({name: pairs}, row_rule) for name, pairs in samples.items()}
    best = best_row(results)
    return with_row_outcome(no_regression, best, results[best])


def median_meets_limit(values: Sequence[float], limit: float, inside: int) -> bool | None:
    """Say whether the median meets `limit`, given that `inside` of the values do, or None if that is not yet clear.

    It may be asked after every run: with the median exactly on the limit, it ever says yes at most 5% of the time.
    """
    runs = len(values)
    minority = min(inside, runs - inside)
    far_from_limit = runs >= 3 and min(abs(value - limit) for value in values) > 5 * (max(values) - min(values))
    # Five runs on one side spend 3.1 of those 5 points. The sign tests after all later runs share the rest.
    unanimous = minority == 0 and (far_from_limit or runs >= 5)
    if unanimous or bdtr(minority, runs, 0.5) <= 0.002:
        return inside > minority
    return None


def _decide_with_margins(scale: GainScale, names: list[str], margins: Array, tie: bool) -> TestResult:
    """Decide a trial in which each row's gain is known to within its margin of error."""
    gains = scale.gains.mean(axis=1)
    gain = float(gains.mean())
    margin = float(np.linalg.norm(margins)) / len(names)
    is_suite = len(names) > 1
    rows = _row_estimates(scale, names, gains, margins) if is_suite else ()

    def result(outcome: str, basis: DecisionBasis, gained: str | None = None, **sizes: Any) -> TestResult:
        return replace(_result(scale, outcome, basis, gain, margin, **sizes), rows=rows, gained=gained)

    worst = int(np.argmin(gains + margins))
    if is_suite and gains[worst] + margins[worst] < scale.tolerated:
        return result("worse", "row_loss", row=names[worst], gain=scale.to_stated(gains[worst]))
    if gain >= scale.min_gain and gain > margin:
        return result("gain", "gain")

    # Picking the best of several rows takes wider margins (the Bonferroni correction).
    error_rate = 1 - scale.rule.confidence
    wide_margins = float(ndtri(error_rate / (2 * len(names))) / ndtri(error_rate)) * margins
    best = int(np.argmax(gains - wide_margins))
    best_gain = scale.to_stated(gains[best])
    best_row_gained = is_suite and gains[best] >= scale.min_gain and gains[best] > wide_margins[best]
    if best_row_gained and scale.rule.any_row:
        return result("gain", "gain", gained=names[best], row=names[best], gain=best_gain)
    if tie and gain - margin >= scale.tolerated:
        return result("tie", "no_loss")

    gained = names[best] if best_row_gained else None
    if gain >= scale.min_gain:
        return result("inconclusive", "one_run", gained=gained, row_gain=best_gain)
    return result(scale.outcome_below_min_gain(gain), "short", gained=gained, row_gain=best_gain)


def _row_estimates(scale: GainScale, names: list[str], gains: Array, margins: Array) -> tuple[RowEstimate, ...]:
    estimates = []
    for name, gain, margin in zip(names, gains.tolist(), margins.tolist(), strict=True):
        result = _result(scale, "undecided", "estimate", gain, margin)
        estimates.append((name, result.ratio, result.interval))
    return tuple(estimates)


def _result(
    scale: GainScale, outcome: str, basis: DecisionBasis, gain: float, margin: float, /, **sizes: Any
) -> TestResult:
    bounds = (gain - margin, gain + margin) if margin < math.inf else None
    return scale.result(outcome, basis, gain, lambda: bounds, **sizes)


def _t_margin(gains: Array, epsilon: float, share: float = 1) -> float:
    """Return the margin of error of the mean gain, for a test that may spend `share` of the error rate."""
    pairs = len(gains)
    # Rounded values agree by chance, so identical gains count only once there are enough for a sign test.
    if pairs < 2 or (pairs < 5 and np.ptp(gains) <= epsilon):
        return math.inf
    # The test is repeated after every pair. These shares of the error rate add up to one over all repeats.
    share *= 4 / ((pairs + 2) * (pairs + 3))
    critical_t = stdtrit(pairs - 1, 1 - (1 - VERIFICATION_CONFIDENCE) * share)
    return float(critical_t * gains.std(ddof=1) / math.sqrt(pairs))

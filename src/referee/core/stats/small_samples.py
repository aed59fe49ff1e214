"""Verdicts without the sequential test: exact metrics, and runs too long to repeat often."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, cast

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
from referee.core.stats.scale import Array, Scale
from referee.core.stats.suites import resting_on
from referee.core.stats.totals import total_gain


def decide_exact(samples: Samples, rule: Rule, *, tie: bool = False) -> TestResult:
    """For a metric without noise: gain, tie, worse or small_gain."""
    return _judge(Scale.of(samples, rule), list(samples), np.zeros(len(samples)), tie)


def decide_single(
    reference: Mapping[str, Sequence[float]],
    candidate: Mapping[str, float],
    spread: Mapping[str, float],
    rule: Rule,
    *,
    tie: bool = False,
) -> TestResult:
    """One run against the best's recorded runs, given the baseline's standard deviation. Assumes normal noise."""
    scale = Scale.of({name: [Pair(fmean(reference[name]), value)] for name, value in candidate.items()}, rule)
    errors = np.array([spread[name] * math.sqrt(1 + 1 / len(reference[name])) for name in candidate])
    if scale.relative:
        errors /= scale.reference[:, 0]
    return _judge(scale, list(candidate), ndtri(rule.confidence) * errors, tie)


def confirm_single(samples: Samples, rule: Rule, *, needs: Needs = "gain") -> TestResult:
    """Verification on a few pairs, by a paired t-test: undecided, confirmed or rejected. Assumes normal noise."""
    scale = Scale.of(samples, rule)
    level, reach = scale.goal(needs)
    gain, margin = float(scale.gains.mean()), _t_margin(scale.gains.mean(axis=0), scale.slack, rule.share)
    if rule.any_row and len(samples) > 1 and needs == "gain":
        return _confirm_any(samples, rule)

    def finding(outcome: str, basis: DecisionBasis, **sizes: Any) -> TestResult:
        bounds = (gain - margin, gain + margin) if margin < math.inf else None
        return scale.finding(outcome, basis, gain, lambda: bounds, confidence=VERIFICATION_CONFIDENCE, **sizes)

    if gain + margin < reach:
        return finding("rejected", "short" if needs == "gain" else "loss")
    for name, gains in zip(samples, scale.gains, strict=True):
        if gains.mean() + _t_margin(gains, scale.slack) < scale.tolerated:
            return finding("rejected", "row_loss", row=name, gain=scale.size(gains.mean()))
    if gain - margin > level and gain >= reach and total_gain(scale) >= (level + reach) / 2:
        return finding("confirmed", "real" if needs == "gain" else "no_loss")
    return finding("undecided", "unsure")


def _confirm_any(samples: Samples, rule: Rule) -> TestResult:
    if (harmless := confirm_single(samples, rule, needs="no_loss")).outcome != "confirmed":
        return harmless
    rows = {
        name: confirm_single({name: pairs}, replace(rule, share=1 / len(samples))) for name, pairs in samples.items()
    }
    best = max(
        rows, key=lambda name: (("rejected", "undecided", "confirmed").index(rows[name].outcome), rows[name].sizes.gain)
    )
    return resting_on(harmless, best, rows[best])


def median_meets_limit(values: Sequence[float], limit: float, inside: int) -> bool | None:
    """Whether the median is on the side of `limit` that `inside` of the values are on. None if that is unsure.

    It may be asked after every run: with the median on the limit, it ever says yes at most 5% of the time.
    """
    runs, fewer = len(values), min(inside, len(values) - inside)
    far = runs >= 3 and min(abs(value - limit) for value in values) > 5 * (max(values) - min(values))
    # Five runs on one side spend 3.1% of that. The sign tests of all later looks share the rest.
    if (not fewer and (far or runs >= 5)) or bdtr(fewer, runs, 0.5) <= 0.002:
        return inside > fewer
    return None


def _judge(scale: Scale, names: list[str], margins: Array, tie: bool) -> TestResult:
    """The outcome when each workload's gain is known to within its margin."""
    gains = scale.gains.mean(axis=1)
    gain, margin = float(gains.mean()), float(np.linalg.norm(margins)) / len(names)
    worst, risk = int(np.argmin(gains + margins)), 1 - scale.rule.confidence
    widening = float(ndtri(risk / (2 * len(names))) / ndtri(risk))  # for the best of several rows

    def finding(outcome: str, basis: DecisionBasis, **sizes: Any) -> TestResult:
        found = scale.finding(outcome, basis, gain, lambda: (gain - margin, gain + margin), **sizes)
        return replace(found, rows=_rows(scale, names, gains, margins))

    if len(names) > 1 and gains[worst] + margins[worst] < scale.tolerated:
        return finding("worse", "row_loss", row=names[worst], gain=scale.size(gains[worst]))
    if gain >= scale.useful and gain > margin:
        return finding("gain", "gain")
    best = int(np.argmax(gains - widening * margins))
    alone = len(names) > 1 and gains[best] >= scale.useful and gains[best] > widening * margins[best]
    if alone and scale.rule.any_row:
        return replace(finding("gain", "gain", row=names[best], gain=scale.size(gains[best])), gained=names[best])
    if tie and gain - margin >= scale.tolerated:
        return finding("tie", "no_loss")
    outcome, basis = ("inconclusive", "one_run") if gain >= scale.useful else (scale.short(gain), "short")
    found = finding(outcome, cast(DecisionBasis, basis), row_gain=scale.size(gains[best]))
    return replace(found, gained=names[best] if alone else None)


def _rows(scale: Scale, names: list[str], gains: Array, margins: Array) -> tuple[RowEstimate, ...]:
    found = (
        scale.finding("", "estimate", gain, lambda gain=gain, margin=margin: (gain - margin, gain + margin))  # type: ignore[misc]
        for gain, margin in zip(gains.tolist(), margins.tolist(), strict=True)
    )
    return tuple((name, each.ratio, each.interval) for name, each in zip(names, found, strict=True) if len(names) > 1)


def _t_margin(gains: Array, slack: float, share: float = 1) -> float:
    """How far the mean may be off. Each look spends a share of the 5%, and the shares of all looks add up to one."""
    pairs = len(gains)
    # Rounded values agree by chance, so no spread at all counts only once the signs alone would do.
    if pairs < 2 or (pairs < 5 and np.ptp(gains) <= slack):
        return math.inf
    share *= 4 / ((pairs + 2) * (pairs + 3))
    return float(stdtrit(pairs - 1, 1 - (1 - VERIFICATION_CONFIDENCE) * share) * gains.std(ddof=1) / math.sqrt(pairs))

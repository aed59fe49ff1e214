"""Chooses a baseline's method: of those that apply, the one that settles a verdict soonest on this machine."""

import math
from dataclasses import replace

from referee.configs.errors import SetupError
from referee.configs.schema import Config, Metric
from referee.configs.units import format_duration
from referee.core import methods, stats
from referee.core.evaluator.calibration import Calibration
from referee.core.methods import solo
from referee.core.methods.pairing.method import CalibrationRun, Method, MethodFit, NotApplicable

TYPICAL_GAIN = 0.05
CLEARLY_SOONER = 3.0
"""Solo pairs must promise a verdict this many times sooner. Their noise comes in bursts, which a few pairs can miss."""
QUIET_SPREAD = 0.03
"""Solo pairs that differ by more than this have met such a burst, and promise nothing."""


def choose(calibration_run: CalibrationRun) -> tuple[Method, MethodFit]:
    requested = calibration_run.requested_method
    objection = ""
    ruled_out: set[str] = set()
    for method in methods.every():
        if method is solo.METHOD or method.kind in ruled_out or requested not in ("auto", method.kind):
            continue
        try:
            fit = method.fit(calibration_run)
        except NotApplicable as refusal:
            objection = str(refusal)
            if refusal.whole_kind:
                ruled_out.add(method.kind)
            continue
        if method.traits.shares_core:
            method, fit = _against_solo(calibration_run, method, fit)
        if requested == method.kind:
            fit = replace(fit, why="as configured")
        return method, fit
    if requested not in ("auto", solo.METHOD.kind):
        raise SetupError(f"metric.method: {requested} cannot be used, because {objection}; use auto.")
    return solo.METHOD, replace(solo.METHOD.fit(calibration_run), why=objection or "as configured")


def verdict_time(spread: float | None, pair_time: float, confidence: float) -> float:
    """Estimates the seconds that it takes to show a typical gain."""
    if spread is None:
        return math.inf
    return stats.pairs_needed(spread, TYPICAL_GAIN, confidence) * pair_time


def _against_solo(calibration_run: CalibrationRun, method: Method, fit: MethodFit) -> tuple[Method, MethodFit]:
    """Solo pairs give the baseline's value. A quick calibration does without, unless they could be clearly sooner."""
    confidence = calibration_run.solo.config.metric.confidence
    shared_time = verdict_time(fit.spread, fit.pair_time, confidence)
    noiseless_time = verdict_time(0.0, fit.pair_time, confidence)
    unbeatable = fit.spread is None or shared_time <= CLEARLY_SOONER * noiseless_time
    if calibration_run.quick and unbeatable:
        return method, fit
    solo_fit = solo.METHOD.fit(calibration_run)
    is_unchanged = solo_fit.spread is not None and solo_fit.spread < QUIET_SPREAD
    if unbeatable or not is_unchanged or calibration_run.requested_method == method.kind:
        return method, fit
    solo_time = verdict_time(solo_fit.spread, solo_fit.pair_time, confidence)
    if shared_time <= CLEARLY_SOONER * solo_time:
        return method, fit
    sooner, later = format_duration(math.ceil(solo_time)), format_duration(math.ceil(shared_time))
    return solo.METHOD, replace(solo_fit, why=f"a verdict should take {sooner}, against {later} on a shared core")


def require_enough_pairs(config: Config, calibration: Calibration, *, is_gate: bool) -> None:
    """A limit that too few pairs could never show to be broken would pass everything."""
    limits = [repr(constraint.text) for constraint in config.constraints if constraint.relative]
    if is_gate and methods.named(calibration.method).traits.sequential:
        limits.insert(0, "--max-regression")
    rows = len(calibration.recorded)
    tests = rows + 1 if rows > 1 else 1  # each row, and their mean
    fewest = stats.fewest_pairs(1 - (1 - config.metric.confidence) / tests)
    if limits and config.metric.max_pairs < fewest:
        raise SetupError(
            f"{limits[0]} could never reject in {config.metric.max_pairs} pairs. "
            f"Set metric.max_pairs to {fewest} or more."
        )


def noise_warnings(config: Metric, calibration: Calibration) -> list[str]:
    """Says so if the noise would hide a gain that the user asked for."""
    if not methods.named(calibration.method).traits.sequential:
        return []
    fewest = stats.fewest_pairs(config.confidence)
    if config.max_pairs < fewest:
        return [
            f"Nothing can be kept in {config.max_pairs} pairs: this confidence takes {fewest}. Raise metric.max_pairs."
        ]
    if calibration.spread is None:
        return ["The noise is unknown, since the baseline had time for too few pairs. Small gains may go unseen."]
    resolvable = stats.resolvable_gain(calibration.spread, config.max_pairs, config.confidence)
    if calibration.metric.amount or not resolvable > calibration.metric.least_gain > 0:
        return []
    return [
        f"Pairs differ by about {calibration.spread:.1%}, so gains under about {resolvable:.1%} may go unseen "
        f"in {config.max_pairs} pairs. Raise metric.max_pairs, or use a quieter machine."
    ]

"""Which method a baseline takes: of those that apply, the one that settles a verdict soonest on this machine."""

import math
from dataclasses import replace

from referee.configs.errors import SetupError
from referee.configs.units import format_duration
from referee.core import methods, stats
from referee.core.methods import solo
from referee.core.methods.pairing.method import CalibrationRun, Method, MethodFit, NotApplicable

TYPICAL_GAIN = 0.05
CLEARLY = 3.0
"""How much sooner solo pairs must promise a verdict. Their noise comes in bursts, which a few pairs can miss."""
QUIET = 0.03
"""Solo pairs that differ by more have met such a burst, and promise nothing."""


def choose(calibration_run: CalibrationRun) -> tuple[Method, MethodFit]:
    asked, objection, ruled_out = calibration_run.asked, "", set[str]()
    for method in methods.every():
        if method is solo.METHOD or method.kind in ruled_out:
            continue
        if asked == method.kind or (asked == "auto" and method.automatic):
            try:
                fit = method.fit(calibration_run)
            except NotApplicable as refusal:
                objection = str(refusal)
                ruled_out |= {method.kind} if refusal.tried else set()
                continue
            if method.shares_core:
                method, fit = _against_solo(calibration_run, method, fit)
            return method, replace(fit, why="as configured") if asked == method.kind else fit
    if asked not in ("auto", solo.METHOD.kind):
        raise SetupError(f"metric.method: {asked} cannot be used, because {objection}; use auto.")
    return solo.METHOD, replace(solo.METHOD.fit(calibration_run), why=objection or "as configured")


def verdict_time(spread: float, pair_time: float, confidence: float) -> float:
    """Roughly the seconds that it takes to show a typical gain."""
    return stats.pairs_needed(spread, TYPICAL_GAIN, confidence) * pair_time


def _against_solo(calibration_run: CalibrationRun, method: Method, fit: MethodFit) -> tuple[Method, MethodFit]:
    """Solo pairs give the baseline's value. One comparison does without, unless they could be clearly quicker."""
    confidence = calibration_run.solo.config.metric.confidence

    def time(each: MethodFit, spread: float | None = None) -> float:
        spread = each.spread if spread is None else spread
        return math.inf if spread is None else verdict_time(spread, each.pair_time, confidence)

    unbeatable = fit.spread is None or time(fit) <= CLEARLY * time(fit, 0.0)
    if calibration_run.quick and unbeatable:
        return method, fit
    apart = solo.METHOD.fit(calibration_run)
    quiet = apart.spread is not None and apart.spread < QUIET
    if unbeatable or not quiet or calibration_run.asked == method.kind or time(fit) <= CLEARLY * time(apart):
        return method, fit
    soon, late = (format_duration(math.ceil(time(each))) for each in (apart, fit))
    return solo.METHOD, replace(apart, why=f"a verdict should take {soon}, against {late} on a shared core")

"""The steps of verification. They sample as many fresh pairs as it takes, within the case's time."""

import contextlib
import math
from dataclasses import replace

from referee.core import stats
from referee.core.evaluator.metric import ChosenMetric, overall
from referee.core.judging import constraints, plausibility
from referee.core.judging.context import JudgingContext
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.comparison import Comparison, new_seed
from referee.core.methods.pairing.descriptions import describe
from referee.core.methods.pairing.runs import Run, Values
from referee.core.model.verdicts import Discard
from referee.core.system.clock import OutOfTime

THOROUGH_PAIRS = 45
"""Enough to meet, 99 times in 100, a slow case that a tenth of the seeds have."""
THOROUGH_TIME = 25.0
"""The most seconds that are spent on such pairs once a gain already shows."""
SOLO_PAIRS = 10
BLAME_PAIRS = 12
TARGET_RUNS = 40


def confirm(context: JudgingContext) -> None:
    """Goes on after a gain shows, to meet rare seeds. Leaves time for the solo pairs that follow a shared core."""
    comparison, executor = context.compare(), context.executor
    executor.set_up(comparison.reference)
    left, method = executor.time_left(), comparison.method
    spare = min(2 * SOLO_PAIRS * context.calibration.run_time * method.shares_core, left / 4)
    # The few pairs of a provisional method are all that its claim rests on, so it takes what the time holds.
    patience = math.inf if method.provisional else min(THOROUGH_TIME, left / 3)
    _settle(context, comparison, patience=0 if comparison.metric.counts_cases else patience, spare=spare)
    if context.finding and context.finding.outcome != "rejected":
        plausibility.require_plausible(comparison)
        constraints.require_all(comparison, more_runs=True)


def _settle(
    context: JudgingContext,
    comparison: Comparison,
    *,
    patience: float = 0.0,
    spare: float = 0.0,
    most: float = math.inf,
) -> None:
    comparison.method.get_ready(comparison)
    thorough_until = context.executor.now() + patience
    while True:
        comparison.add_round(context.request.seed)
        pairs, limit = len(comparison.rounds), min(most, comparison.method.verification_pairs)
        if SOLO_PAIRS < pairs < limit and pairs % 5 and comparison.round_time < 1 and comparison.has_time(spare):
            continue  # a look goes over every pair so far, and can cost as much as a short pair
        context.finding = finding = comparison.method.confirm(comparison, context.request.needs)
        if finding.basis == "totals" or (finding.basis == "totals_unsure" and pairs % THOROUGH_PAIRS == 0):
            _reject_for_a_slow_seed(context, comparison)
        if context.finding.outcome == "rejected" or pairs >= limit:
            return
        curious = pairs < THOROUGH_PAIRS and context.executor.now() < thorough_until
        if not (comparison.has_time(spare) and (curious or finding.outcome == "undecided")):
            return


def _reject_for_a_slow_seed(context: JudgingContext, comparison: Comparison) -> None:
    """Totals that fall short can be one unlucky run. If the worst pair's loss repeats on its seed, they are not."""
    sign = 1 if comparison.metric.better == "lower" else -1

    def loss(pairs: list[tuple[Run, Run]]) -> float:
        old, new = (
            overall(value for run in side for value in run.values().values()) for side in zip(*pairs, strict=True)
        )
        return sign * (new - old)

    worst = max(comparison.rounds, key=loss)
    replay, seed = comparison.again(comparison.method, "replay"), worst[0][0].seed
    for _ in range(3):
        if not (loss(worst) > 0 and comparison.has_time()):
            return
        replay.add_round(seed)
        if loss(replay.rounds[-1]) < loss(worst) / 3:
            return
    assert context.finding
    slow = describe(stats.estimate(replay.samples(), replay.rule))
    context.detail, context.seed = f"{describe(context.finding)}: it is {slow} with seed {seed}", seed
    context.finding = replace(context.finding, outcome="rejected")


def apart(context: JudgingContext) -> None:
    """Solo pairs give the reported times. They veto a shared core's gain with a loss that they show."""
    comparison = context.comparison
    assert comparison and context.finding
    if not (comparison.method.shares_core and context.holds):
        return
    context.solo = solo = comparison.again(comparison.method.fallback, f"{comparison.label}_solo")
    rule = replace(solo.rule, confidence=0.95, max_pairs=2 * SOLO_PAIRS)
    while True:
        solo.add_round()
        finding, last = stats.exceeds(solo.samples(), rule, margin=0.0), not solo.has_time()
        if finding.outcome == "exceeded":
            context.detail = f"solo runs show a loss: {describe(finding)}"
            context.finding = replace(context.finding, outcome="rejected")
            return
        if last or (finding.outcome != "undecided" and (solo.held_out or len(solo.rounds) >= SOLO_PAIRS)):
            break
    if stats.loses_in_total(solo.samples(), rule):
        _reject_for_a_slow_seed(context, solo)


def weigh(context: JudgingContext) -> None:
    """Pruning: the reference lacks one keep. That keep may add no speed, and still be what the rest needs."""
    comparison = context.compare()
    if comparison.reference.commit != context.request.evaluator.baseline:
        context.executor.check(comparison.reference)
    _settle(context, comparison)
    if context.finding and context.finding.outcome == "rejected" and context.config.constraints:
        method = comparison.method.fallback
        rest = Comparison(context.meter, comparison.candidate, comparison.reference, method, comparison.label, True)
        rest.add_round()
        try:
            constraints.require_all(rest, more_runs=True)
        except Discard as discard:
            raise Discard(discard.reason, discard.detail, commit=comparison.reference.commit) from None


def blame(context: JudgingContext) -> None:
    """Whether one keep does harm, against the commit before it. These runs only choose what to verify next."""
    comparison = context.compare()
    if context.request.seed and comparison.method.shares_core:
        comparison.method = comparison.method.fallback  # the seed may be one that waits
    _settle(context, comparison, most=BLAME_PAIRS)
    constraints.require_all(comparison, more_runs=True)


def target(context: JudgingContext) -> None:
    """Runs the candidate alone until it is clear."""
    alone, recorded = context.compare(), context.request.recorded
    exact = alone.method.noiseless
    alone.method = alone.method.fallback
    with contextlib.suppress(OutOfTime, Discard):
        for _ in range(TARGET_RUNS):
            fresh = runs.by_workload(alone.unpaired)
            values = {name: recorded.get(name, []) + fresh.get(name, []) for name in recorded | fresh}
            context.target_met = is_met(alone.metric, values, exact=exact)
            if context.target_met is not None or not alone.has_time():
                return
            alone.run_alone(alone.candidate, new_seed())


def is_met(metric: ChosenMetric, values: Values, *, exact: bool) -> bool | None:
    """None when there is no target, or the runs do not tell at 95%."""
    if not metric.target or not values:
        return None
    answers = []
    for each in values.values():
        met = sum(metric.meets_target({"": value}) for value in each)
        answers.append(
            met > 0 if exact and len(set(each)) == 1 else stats.median_meets_limit(each, metric.target[1], met)
        )
    return False if False in answers else None if None in answers else True

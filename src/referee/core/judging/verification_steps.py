"""The steps of verification, and of the ablations that choose what is verified."""

import contextlib

from referee.core.evaluator.metric import ChosenMetric
from referee.core.judging import objective_steps
from referee.core.judging.context import JudgingContext
from referee.core.methods import Method
from referee.core.methods.pairing import runs, self_timing_check, verification_sampling, wall_clock_check
from referee.core.methods.pairing.comparison import Comparison, new_seed
from referee.core.methods.pairing.constraints import ConstraintChecker
from referee.core.methods.pairing.runs import Values
from referee.core.model.verdicts import Discard
from referee.core.system.clock import OutOfTime

THOROUGH_TIME = 25.0
"""At most this many seconds go to looking for rare slow seeds once a gain already shows."""
TARGET_RUNS = 40


def confirm(context: JudgingContext) -> None:
    comparison = context.compare()
    context.conclusion = objective_steps.verify(
        context, lambda needs, most_pairs: verification_sampling.confirm(comparison, needs, THOROUGH_TIME, most_pairs)
    )
    if not context.conclusion.is_rejected:
        self_timing_check.require_plausible(comparison)
        wall_clock_check.warn_if_work_vanished(comparison)
        ConstraintChecker(comparison, context.constraints).require_all()


def solo_cross_check(context: JudgingContext) -> None:
    assert context.comparison and context.conclusion
    if context.holds:
        context.conclusion = verification_sampling.solo_cross_check(context.comparison, context.conclusion)


def ablate(context: JudgingContext) -> None:
    """The reference lacks one keep. That keep may add no speed, and still be what the rest needs to pass."""
    comparison = context.compare()
    without_keep = comparison.reference
    if without_keep.commit != context.request.evaluator.baseline:
        context.executor.check(without_keep)
    context.conclusion = objective_steps.verify(
        context, lambda needs, most_pairs: verification_sampling.sample(comparison, needs, most_pairs=most_pairs)
    )
    if context.conclusion.is_rejected and context.config.constraints:
        method = comparison.method.fallback
        reversed_ = Comparison(context.log, comparison.candidate, without_keep, method, comparison.label, held_out=True)
        reversed_.add_round()
        try:
            ConstraintChecker(reversed_, context.constraints).require_all()
        except Discard as discard:
            raise Discard(discard.reason, discard.detail, commit=without_keep.commit) from None


def blame(context: JudgingContext) -> None:
    """Tests whether one keep does harm, against the commit before it. These runs only choose what to verify next."""
    comparison = context.compare()
    context.conclusion = objective_steps.verify(
        context, lambda needs, _: verification_sampling.sample_for_blame(comparison, needs, context.request.seed)
    )
    ConstraintChecker(comparison, context.constraints).require_all()


def target(context: JudgingContext) -> None:
    """Runs the candidate alone until it is clear whether it meets the target."""
    comparison, recorded = context.compare(), context.request.recorded
    method = comparison.method
    comparison.method = method.fallback
    with contextlib.suppress(OutOfTime, Discard):
        for _ in range(TARGET_RUNS):
            fresh = runs.by_workload(comparison.unpaired)
            values = {name: recorded.get(name, []) + fresh.get(name, []) for name in recorded | fresh}
            context.target_met = is_met(comparison.metric, values, method)
            if context.target_met is not None or not comparison.has_time():
                return
            comparison.run_alone(comparison.candidate, new_seed())


def is_met(metric: ChosenMetric, values: Values, method: Method) -> bool | None:
    """Whether every workload meets the target. Gives None if there is none, or the runs do not tell at 95%."""
    if not metric.target or not values:
        return None
    answers = [method.meets_target(metric, of_workload) for of_workload in values.values()]
    if False in answers:
        return False
    return None if None in answers else True

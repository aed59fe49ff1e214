"""Judging on several objectives: a candidate must gain on one, and must not be shown to lose on any."""

import math
from collections.abc import Callable
from dataclasses import replace

from referee.core.judging.context import JudgingContext
from referee.core.methods.pairing import objectives
from referee.core.methods.pairing.objectives import ObjectiveTests
from referee.core.methods.pairing.result_wording import describe, describe_change
from referee.core.methods.pairing.verification_sampling import Conclusion
from referee.core.model.values import ObjectiveEvidence
from referee.core.stats import Needs, TestResult

Sampler = Callable[[Needs, float], Conclusion]
"""Samples the metric for verification, up to a number of pairs."""


def weigh(context: JudgingContext) -> None:
    """Revises a trial's conclusion, which so far rests on the metric alone."""
    if not context.calibration.also:
        return
    assert context.comparison and context.conclusion
    tests, result = _start(context), context.conclusion.result
    metric_holds, name = context.holds, context.calibration.metric.name
    tests.look_for_gains(only_exact=result.outcome == "gain")
    if result.outcome == "gain":
        tests.gains = {name: result} | tests.gains
    if not (metric_holds or tests.gains):
        return
    context.near_miss = False
    tests.look_for_losses()
    if not metric_holds:
        result = objectives.metric_regression(context.comparison, result)
        if result.outcome == "exceeded":
            tests.losses[name] = result
        elif result.outcome == "inconclusive":
            tests.unsettled[name] = result
    if objection := _objection(tests, result):
        context.conclusion = objection
    elif tests.gains:
        context.conclusion = Conclusion(replace(result, outcome="gain"), _describe_gains(tests))


def gate(context: JudgingContext) -> None:
    """A gate that the metric has passed holds the other objectives to the same limit."""
    if context.calibration.also and context.conclusion and context.holds:
        tests = _start(context)
        tests.look_for_losses(context.request.margin or 0.0)
        context.conclusion = _objection(tests, context.conclusion.result) or context.conclusion


def verify(context: JudgingContext, sample: Sampler) -> Conclusion:
    """Comes to verification's conclusion. Where a gain is needed, it may be on any objective."""
    needs, comparison = context.request.needs, context.comparison
    assert comparison
    if not context.calibration.also:
        return sample(needs, math.inf)
    tests, name = _start(context), context.calibration.metric.name
    if needs == "gain":
        tests.look_for_gains()
    conclusion = sample(needs, tests.max_pairs if tests.gains else math.inf)
    if conclusion.result.outcome == "confirmed" and needs == "gain":
        tests.gains = {name: conclusion.result} | tests.gains
    elif tests.gains and not conclusion.seed:
        conclusion = sample("no_loss", tests.max_pairs)
        if conclusion.is_rejected:
            tests.losses[name] = conclusion.result
        elif conclusion.result.outcome == "undecided" and len(comparison.rounds) < tests.max_pairs:
            tests.unsettled[name] = conclusion.result
    elif conclusion.is_rejected and conclusion.result.basis == "short" and not comparison.has_time():
        return Conclusion(replace(conclusion.result, outcome="undecided"), "the time ran out before any gain showed")
    elif conclusion.is_rejected or (needs == "gain" and conclusion.result.outcome != "confirmed"):
        return conclusion
    tests.look_for_losses()
    if objection := _objection(tests, conclusion.result):
        outcome = "rejected" if tests.losses else "undecided"
        return replace(objection, result=replace(objection.result, outcome=outcome), seed=conclusion.seed)
    if not tests.gains:
        return conclusion
    allowed_loss = 0.0 if name in tests.gains else objectives.allowed_loss(comparison.metric, conclusion.result.before)
    return Conclusion(replace(conclusion.result, outcome="confirmed"), _describe_gains(tests), None, allowed_loss)


def withdraw_gain_on_metric(context: JudgingContext) -> bool:
    """Takes back a gain on the metric that a later test did not bear out. Returns whether another gain is left."""
    tests = context.objective_tests
    if not (tests and context.conclusion):
        return False
    tests.gains.pop(context.calibration.metric.name, None)
    if tests.gains:
        context.conclusion = replace(context.conclusion, detail=_describe_gains(tests))
    return bool(tests.gains)


def evidence(context: JudgingContext) -> list[ObjectiveEvidence]:
    """Gives the figures of every objective that was measured, the metric's first."""
    if not context.conclusion:
        return []
    metric, tests = context.calibration.metric, context.objective_tests
    first = objectives.evidence_of(metric, context.conclusion.result)
    if not tests:
        return [first]
    first = first.model_copy(update={"gained": metric.name in tests.gains, "lost": metric.name in tests.losses})
    return [first, *tests.evidence()]


def _start(context: JudgingContext) -> ObjectiveTests:
    assert context.comparison
    context.objective_tests = ObjectiveTests(context.comparison, verifying=context.request.verifies)
    return context.objective_tests


def _objection(tests: ObjectiveTests, result: TestResult) -> Conclusion | None:
    if tests.losses:
        detail = _changes(tests.losses)
        if tests.gains:
            detail = f"a trade-off: {_changes(tests.gains)}, but {detail}"
        basis = result.basis if result.basis == "totals" else "loss"
        return Conclusion(replace(result, outcome="worse", basis=basis), detail)
    if tests.unsettled:
        return Conclusion(replace(result, outcome="inconclusive"), f"{_changes(tests.unsettled)}, which is not settled")
    return None


def _changes(results: dict[str, TestResult]) -> str:
    return " and ".join(
        f"{name} is {describe(result) if result.basis == 'totals' else describe_change(result)}"
        for name, result in results.items()
    )


def _describe_gains(tests: ObjectiveTests) -> str:
    sentences = [f"{name} is {describe(result)}" for name, result in tests.gains.items()]
    names = [tests.comparison.metric.name, *(objective.metric.name for objective in tests.objectives)]
    if others := [name for name in names if name not in tests.gains]:
        sentences.append(f"no regression was shown in {' or '.join(others)}")
    return "; ".join(sentences)

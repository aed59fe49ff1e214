"""The steps of a trial and of a gate. Verification shares those that come before its own sampling."""

from dataclasses import replace

from referee.core.judging import code_size
from referee.core.judging.context import JudgingContext
from referee.core.methods.pairing import self_timing_check, wall_clock_check
from referee.core.methods.pairing.comparison import Comparison
from referee.core.methods.pairing.constraints import ConstraintChecker
from referee.core.methods.pairing.result_wording import describe, describe_change
from referee.core.methods.pairing.verification_sampling import Conclusion
from referee.core.model.text import listed
from referee.core.model.verdicts import Discard
from referee.core.stats import TestResult
from referee.core.system.git import TreeChange
from referee.core.workspace import submodules

_FELL_SHORT = ("small_gain", "inconclusive")


def changed(context: JudgingContext) -> None:
    submodules.require_present(context.executor.repository, _require_changes(context))


def scope(context: JudgingContext) -> None:
    changes = _require_changes(context)
    if violations := context.request.evaluator.scope.violations(context.executor.repository, changes):
        raise Discard("scope", listed(violations))


def _require_changes(context: JudgingContext) -> list[TreeChange]:
    changes = context.executor.repository.changes(context.request.reference, context.request.candidate)
    if not changes:
        raise Discard("no_change", "it changes nothing")
    return changes


def checks(context: JudgingContext) -> None:
    _, candidate = context.sides
    context.executor.set_up(candidate)
    if context.config.checks:
        context.checks = "failed"
        context.executor.check(candidate)
        context.checks = "passed"


def measure(context: JudgingContext) -> None:
    comparison = context.compare()
    result = _decide(context, comparison)
    if (context.holds or context.near_miss) and not wall_clock_check.audit(comparison, result):
        result = _decide(context, comparison)
    if result.outcome == "gain":
        self_timing_check.require_plausible(comparison)
        wall_clock_check.warn_if_work_vanished(comparison)


def _decide(context: JudgingContext, comparison: Comparison) -> TestResult:
    request = context.request
    context.conclusion, context.near_miss = None, False
    recorded = request.recorded or context.calibration.recorded
    may_tie = _may_tie(context)
    is_judged_against_anchor = request.anchor in (request.reference, comparison.method.recorded_from(request.anchor))
    anchor = None if is_judged_against_anchor else request.anchor
    result = comparison.method.decide(comparison, tie=may_tie and not anchor, recorded=recorded)
    context.conclusion = Conclusion(result)

    if may_tie and anchor and result.outcome in _FELL_SHORT:
        anchor_side = context.executor.side(anchor, *context.sides)
        anchored = Comparison(context.log, anchor_side, comparison.candidate, comparison.method, "tie")
        against_anchor = anchored.method.decide(anchored, tie=True, recorded=recorded)
        if against_anchor.outcome in ("gain", "tie"):
            result = replace(result, outcome="tie")
            context.conclusion = Conclusion(result, f"against the last gain, {describe(against_anchor)}")
            return result

    if request.banks and result.outcome in _FELL_SHORT:
        result, context.near_miss = comparison.method.near_miss(comparison, result)
    result = _without_unproven_regression(result)
    context.conclusion = Conclusion(result)
    return result


def _may_tie(context: JudgingContext) -> bool:
    if context.request.parent:  # Another branch of the search takes the place of the best only by beating it.
        return False
    if context.config.ties == "simpler":
        request = context.request
        return code_size.added_code(context.executor.repository, request.reference, request.candidate) < 0
    return context.config.ties == "keep"


def _without_unproven_regression(result: TestResult) -> TestResult:
    """A candidate is not called worse beside a confidence interval that includes a gain."""
    if result.outcome != "worse" or result.basis != "short" or not result.interval:
        return result
    no_change = 0 if result.ratio is None else 1
    lower, upper = result.interval
    return replace(result, outcome="inconclusive", basis="noise") if lower < no_change < upper else result


def gate(context: JudgingContext) -> None:
    comparison, margin = context.compare(), context.request.margin or 0.0
    result = comparison.method.gate(comparison, margin)
    if result.outcome == "within" and not wall_clock_check.audit(comparison, result):
        result = comparison.method.gate(comparison, margin)
    over_the_limit = f"shown to lose more than the {margin * 100:.3g}% allowed"
    detail = ""
    if result.outcome == "within":
        detail = f"not {over_the_limit}"
        wall_clock_check.warn_if_work_vanished(comparison)
    elif result.outcome == "exceeded":
        detail = f"{describe_change(result)}: {over_the_limit}" if result.sizes.row else over_the_limit
    context.conclusion = Conclusion(result, detail)


def limits(context: JudgingContext) -> None:
    assert context.comparison
    if context.comparison.candidate_runs():
        ConstraintChecker(context.comparison, context.constraints, thorough=context.holds).require_all()

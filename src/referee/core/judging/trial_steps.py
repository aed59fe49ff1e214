"""The steps of a trial and of a gate. Verification shares those that come before and after its own sampling."""

from dataclasses import replace

from referee.core.judging import code_size, constraints, plausibility
from referee.core.judging.context import JudgingContext
from referee.core.methods.pairing.comparison import Comparison
from referee.core.methods.pairing.descriptions import change, describe
from referee.core.model.text import listed
from referee.core.model.verdicts import Discard
from referee.core.workspace import submodules


def changed(context: JudgingContext) -> None:
    repository = context.executor.repository
    if not (changes := repository.changes(context.request.reference, context.request.candidate)):
        raise Discard("no_change", "it changes nothing")
    submodules.require_present(repository, changes)


def scope(context: JudgingContext) -> None:
    request, repository = context.request, context.executor.repository
    if not (changes := repository.changes(request.reference, request.candidate)):
        raise Discard("no_change", "it changes nothing")
    if violations := request.evaluator.scope.violations(repository, changes):
        raise Discard("scope", listed(violations))


def checks(context: JudgingContext) -> None:
    context.executor.set_up(context.sides[1])
    if context.config.checks:
        context.checks = "failed"
        context.executor.check(context.sides[1])
        context.checks = "passed"


def measure(context: JudgingContext) -> None:
    request, executor, ties = context.request, context.executor, context.config.ties
    comparison, recorded = context.compare(), request.recorded or context.calibration.recorded
    tie = ties == "keep" or (
        ties == "simpler" and code_size.added_code(executor.repository, request.reference, request.candidate) < 0
    )
    # A provisional method runs no reference. Its recorded values are the anchor's already.
    anchor = None if request.anchor == request.reference or comparison.method.provisional else request.anchor
    context.finding = finding = comparison.method.decide(comparison, tie=tie and not anchor, recorded=recorded)
    if tie and anchor and finding.outcome in ("small_gain", "inconclusive"):
        sides = executor.side(anchor, *context.sides), context.sides[1]
        anchored = Comparison(context.meter, *sides, comparison.method, "tie")
        if (found := anchored.method.decide(anchored, tie=True, recorded=recorded)).outcome in ("gain", "tie"):
            context.finding = replace(finding, outcome="tie")
            context.detail = f"against the last gain, {describe(found)}"
    if request.banks and context.finding.outcome in ("small_gain", "inconclusive"):
        context.finding, context.near_miss = comparison.method.near_miss(comparison, context.finding)
    if context.finding.outcome == "gain":
        plausibility.require_plausible(comparison)


def gate(context: JudgingContext) -> None:
    comparison, margin = context.compare(), context.request.margin or 0.0
    context.finding = finding = comparison.method.gate(comparison, margin)
    allowed = f"shown to lose more than the {margin * 100:.3g}% allowed"
    lost = f"{change(finding)}: " * bool(finding.sizes.row)
    context.detail = {"exceeded": lost + allowed, "within": f"not {allowed}"}.get(finding.outcome, "")


def limits(context: JudgingContext) -> None:
    assert context.comparison
    if context.comparison.candidate_runs():
        constraints.require_all(context.comparison, more_runs=context.holds)

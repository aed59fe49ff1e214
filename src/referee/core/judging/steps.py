"""The steps of a trial and of a gate. Verification shares those that come before and after its own sampling."""

from dataclasses import replace

from referee.core.judging import complexity, constraints, plausibility
from referee.core.judging.hearing import Hearing
from referee.core.methods.pairing.comparison import Comparison
from referee.core.methods.pairing.wording import change, describe
from referee.core.model.text import listed
from referee.core.model.verdicts import Discard
from referee.core.workspace import submodules


def changed(hearing: Hearing) -> None:
    repository = hearing.executor.repository
    if not (changes := repository.changes(hearing.case.reference, hearing.case.candidate)):
        raise Discard("no_change", "it changes nothing")
    submodules.require_present(repository, changes)


def scope(hearing: Hearing) -> None:
    case, repository = hearing.case, hearing.executor.repository
    if not (changes := repository.changes(case.reference, case.candidate)):
        raise Discard("no_change", "it changes nothing")
    if violations := case.evaluator.scope.violations(repository, changes):
        raise Discard("scope", listed(violations))


def checks(hearing: Hearing) -> None:
    hearing.executor.set_up(hearing.sides[1])
    if hearing.config.checks:
        hearing.checks = "failed"
        hearing.executor.check(hearing.sides[1])
        hearing.checks = "passed"


def measure(hearing: Hearing) -> None:
    case, executor, ties = hearing.case, hearing.executor, hearing.config.ties
    comparison, recorded = hearing.compare(), case.recorded or hearing.calibration.recorded
    tie = ties == "keep" or (
        ties == "simpler" and complexity.added_code(executor.repository, case.reference, case.candidate) < 0
    )
    # A provisional method runs no reference. Its recorded values are the anchor's already.
    anchor = None if case.anchor == case.reference or comparison.method.provisional else case.anchor
    hearing.finding = finding = comparison.method.decide(comparison, tie=tie and not anchor, recorded=recorded)
    if tie and anchor and finding.outcome in ("small_gain", "inconclusive"):
        sides = executor.side(anchor, *hearing.sides), hearing.sides[1]
        anchored = Comparison(hearing.meter, *sides, comparison.method, "tie")
        if (found := anchored.method.decide(anchored, tie=True, recorded=recorded)).outcome in ("gain", "tie"):
            hearing.finding = replace(finding, outcome="tie")
            hearing.detail = f"against the last gain, {describe(found)}"
    if case.banks and hearing.finding.outcome in ("small_gain", "inconclusive"):
        hearing.finding, hearing.near_miss = comparison.method.near_miss(comparison, hearing.finding)
    if hearing.finding.outcome == "gain":
        plausibility.require_plausible(comparison)


def gate(hearing: Hearing) -> None:
    comparison, margin = hearing.compare(), hearing.case.margin or 0.0
    hearing.finding = finding = comparison.method.gate(comparison, margin)
    allowed = f"shown to lose more than the {margin * 100:.3g}% allowed"
    lost = f"{change(finding)}: " * bool(finding.sizes.row)
    hearing.detail = {"exceeded": lost + allowed, "within": f"not {allowed}"}.get(finding.outcome, "")


def limits(hearing: Hearing) -> None:
    assert hearing.comparison
    if hearing.comparison.candidate_runs():
        constraints.require_all(hearing.comparison, more_runs=hearing.holds)

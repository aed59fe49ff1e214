"""The steps of judging a commit. A trial and `referee compare` both go through this list."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, cast

from referee.core.evaluator.calibration import Calibration
from referee.core.judging import complexity, constraints, methods, plausibility
from referee.core.judging.bench import Bench, Side
from referee.core.methods.pairing.comparison import Comparison, Measuring
from referee.core.model.text import listed
from referee.core.model.values import Verdict
from referee.core.model.verdicts import Discard, DiscardReason, KeepReason, Method
from referee.core.stats import Finding
from referee.core.system.clock import OutOfTime


@dataclass(eq=False)
class Case:
    """Two commits and the frozen evaluator; then what the steps find."""

    bench: Bench
    calibration: Calibration
    method: Method
    reference: str
    candidate: str
    last_gain: str | None = None
    """What a tie is judged against, so that small losses cannot add up."""
    duplicate_of: int | None = None
    """The trial that already judged this tree against this reference."""
    recorded: Mapping[str, Sequence[float]] | None = None
    """The reference's values, for the single method."""
    max_regression: float | None = None
    """Makes it a gate: anything passes that is not shown to lose more than this."""

    comparison: Comparison | None = None
    finding: Finding | None = None
    checks: Literal["passed", "failed"] | None = None

    @cached_property
    def measuring(self) -> Measuring:
        same_output = bool(self.bench.config.same_output) and self.max_regression is None
        return Measuring(self.bench, self.calibration.metric, same_output)

    @cached_property
    def sides(self) -> tuple[Side, Side]:
        reference = self.bench.side(self.reference)
        return reference, self.bench.side(self.candidate, reference)


def scope(case: Case) -> None:
    repository = case.bench.repository
    changes = repository.changes(case.reference, case.candidate)
    if not changes:
        raise Discard("no_change", "it changes nothing")
    if case.max_regression is None and (violations := case.bench.evaluator.scope.violations(repository, changes)):
        raise Discard("scope", listed(violations))
    if case.duplicate_of:
        raise Discard("duplicate", f"trial {case.duplicate_of} judged the same tree against the same best")


def setup(case: Case) -> None:
    case.bench.set_up(case.sides[1])


def checks(case: Case) -> None:
    if case.bench.config.checks:
        case.checks, candidate = "failed", case.sides[1]
        case.bench.remember(f"checks-{candidate.tree}", lambda: case.bench.check(candidate))
        case.checks = "passed"


def measure(case: Case) -> None:
    case.comparison = comparison = Comparison(case.measuring, *case.sides, case.method, "tuning")
    if case.max_regression is not None:
        case.finding = methods.gated(comparison, case.max_regression)
        return
    ties = case.bench.config.ties
    tie = ties == "keep" or (ties == "simpler" and complexity.added_code(case.bench.repository, *_span(case)) < 0)
    after_ties = case.last_gain not in (None, case.reference) and case.method != "single"
    case.finding = _find(case, comparison, tie=tie and not after_ties)
    if tie and after_ties and case.last_gain and case.finding.outcome in ("small_gain", "inconclusive"):
        anchor = case.bench.side(case.last_gain, *case.sides)
        against_anchor = Comparison(case.measuring, anchor, case.sides[1], comparison.method, "tie")
        if (finding := _find(case, against_anchor, tie=True)).outcome in methods.KEEPS:
            case.finding = replace(case.finding, outcome="tie", detail=f"against the last gain, {finding.detail}")
    if case.finding.outcome == "gain":
        plausibility.require_plausible(comparison)


def _span(case: Case) -> tuple[str, str]:
    return case.reference, case.candidate


def _find(case: Case, comparison: Comparison, *, tie: bool) -> Finding:
    if comparison.method == "exact":
        return methods.exact(comparison, case.calibration.seed, tie=tie)
    if comparison.method == "single":
        return methods.single(comparison, case.calibration, case.recorded or case.calibration.recorded, tie=tie)
    return methods.sampled(comparison, tie=tie)


def limits(case: Case) -> None:
    assert case.comparison and case.finding
    constraints.require_all(case.comparison, more_runs=case.finding.outcome in methods.KEEPS)


Step = Callable[[Case], None]
STEPS: dict[str, Step] = {"scope": scope, "setup": setup, "checks": checks, "measure": measure, "constraints": limits}


def take_step(name: str, case: Case) -> Discard | None:
    try:
        STEPS[name](case)
    except OutOfTime:
        return Discard("timeout", f"the trial's time ran out during {name}")
    except Discard as discard:
        if discard.commit not in (None, case.candidate):
            return Discard("inconclusive", f"the reference itself failed: {discard.detail}", discard.output)
        return discard
    return None


def judge(case: Case, take: Callable[[str, Case], Discard | None] = take_step) -> Verdict:
    """`take` lets a caller wrap each step, as the trial task does in tasks of their own."""
    discard = next(filter(None, (take(name, case) for name in STEPS)), None)
    comparison, finding = case.comparison, case.finding
    if discard:
        reason: KeepReason | DiscardReason = discard.reason
    else:
        assert finding
        reason = cast("KeepReason | DiscardReason", finding.outcome)
        if reason == "tie" and case.bench.config.ties == "simpler" and case.max_regression is None:
            reason = "simpler"
    evidence = comparison.evidence(finding).model_dump() if comparison else {}
    added, removed = case.bench.repository.lines_changed(*_span(case))
    return Verdict(
        **evidence | {"runs": case.measuring.runs},
        decision="keep" if reason in ("gain", "simpler", "tie") else "discard",
        reason=reason,
        detail=discard.detail if discard else finding.detail if finding else "",
        output=discard.output if discard else "",
        checks=case.checks,
        lines_added=added,
        lines_removed=removed,
        summary=comparison.summary() if comparison else None,
    )

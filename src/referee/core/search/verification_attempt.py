"""Verifies one commit against the baseline, on fresh runs."""

from dataclasses import dataclass, field

from referee.core.judging.request import Judgment
from referee.core.ledger.records import Trial
from referee.core.model.text import listed, plain
from referee.core.model.values import Measurement, VerificationAttempt
from referee.core.model.warnings import WarningKind, distinct
from referee.core.search.verification_requests import Verifier

TUNING_SHARE = 0.55
"""Tuning gets this share of the time left if held-out follows, since it also sets up the checkouts and runs checks."""
KEPT_OUTPUT = 3000
_WORST_FIRST = ("rejected", "incomplete", "confirmed")


@dataclass(frozen=True)
class AttemptResult:
    """The record of an attempt, with what it was derived from."""

    record: VerificationAttempt
    keeps: list[Trial] = field(default_factory=list)
    steps: dict[str, Judgment] = field(default_factory=dict)
    """The judgment of each step, in order. A rejection is the last. There are none if the evaluator has changed."""
    measurements: list[Measurement] = field(default_factory=list)

    @property
    def symptom(self) -> str:
        """The discard reason of the last step."""
        last = next(reversed(self.steps.values()), None)
        return last.verdict.reason if last and last.verdict else ""


def attempt(verifier: Verifier, keeps: list[Trial]) -> AttemptResult:
    series, coordinator = verifier.series, verifier.coordinator
    commit, _ = verifier.stack(keeps)
    if changed := series.evaluator.differences(coordinator.repository, commit, coordinator.site.carried):
        reason = f"the evaluator's fingerprint differs: {listed(changed)} changed"
        return AttemptResult(VerificationAttempt(status="rejected", reason=reason, commit=commit), keeps)
    verifier.challenge(commit, keeps)
    first_row = len(verifier.measurements)
    steps = _run_steps(verifier, commit)
    # The rows are labelled, and given back, once it is known which attempt decides.
    measurements = verifier.measurements[first_row:]
    del verifier.measurements[first_row:]
    return AttemptResult(_summarize(commit, keeps, steps), keeps, steps, measurements)


def _run_steps(verifier: Verifier, commit: str) -> dict[str, Judgment]:
    """Runs the steps in order, and stops at a rejection."""
    base, has_held_out = verifier.series.base, bool(verifier.series.config.metric.held_out)
    seconds = verifier.time_left * TUNING_SHARE if has_held_out else verifier.time_left
    steps = {"tuning": verifier.judge("tuning", base, commit, seconds)}
    if has_held_out and steps["tuning"].status != "rejected":
        needs = verifier.held_out_needs
        steps["held_out"] = verifier.judge("held_out", base, commit, verifier.time_left, held_out=True, needs=needs)
    return steps


def _summarize(commit: str, keeps: list[Trial], steps: dict[str, Judgment]) -> VerificationAttempt:
    tuning = steps["tuning"]
    status = min((step.status for step in steps.values()), key=_WORST_FIRST.index)
    deciding = [name for name, step in steps.items() if step.status == status]
    if status != "confirmed":
        deciding = deciding[:1]
    verdicts = {name: step.verdict for name, step in steps.items() if step.verdict}
    warnings = [warning for verdict in verdicts.values() for warning in verdict.warnings]
    # Fresh runs replace a trial's other warnings, but cannot show that a rare failure has gone.
    warnings += [warning for keep in keeps for warning in keep.warnings if warning.kind is WarningKind.RETRIED_FAILURE]
    return VerificationAttempt(
        status=status,
        reason=plain("; ".join(_reason(name, steps[name]) for name in deciding)),
        commit=commit,
        tuning=tuning.evidence,
        held_out=steps["held_out"].evidence if "held_out" in steps else None,
        solo=tuning.solo,
        finished=_passed(steps),
        too_small=status == "rejected" and steps[deciding[0]].too_small,
        output="".join(verdicts[name].output for name in deciding if name in verdicts)[-KEPT_OUTPUT:],
        behaviour=tuning.verdict.behaviour if tuning.verdict else None,
        guards=tuning.verdict.guards if tuning.verdict else [],
        warnings=distinct(warnings),
        constraints=[result for verdict in verdicts.values() for result in verdict.constraints],
    )


def _passed(steps: dict[str, Judgment]) -> list[str]:
    passed = ["fingerprint"]
    passed += [name for name in ("scope", "checks") if name in steps["tuning"].passed]
    if all("confirm" in step.passed and step.status != "rejected" for step in steps.values()):
        passed.append("constraints")
    return passed + [name for name, step in steps.items() if step.status == "confirmed"]


def _reason(name: str, step: Judgment) -> str:
    return step.why if step.failed else f"on {name.replace('_', '-')}, {step.detail}"

"""From a case to a verdict. Trials, `compare`, pruning and verification all come through here."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from referee.core import methods
from referee.core.judging import baseline, behaviour, soundness, trial_steps, verification_steps
from referee.core.judging.context import JudgingContext
from referee.core.judging.local_executor import LocalExecutor
from referee.core.judging.request import JudgeRequest, JudgeSite, Judgment, Purpose
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.descriptions import describe
from referee.core.methods.pairing.executor import Executor
from referee.core.model.behaviour import Guarded
from referee.core.model.values import Verdict
from referee.core.model.verdicts import Discard
from referee.core.model.warnings import distinct
from referee.core.system import host
from referee.core.system.clock import Clock, OutOfTime, host_lock
from referee.core.system.secrets import redact

STEPS: dict[Purpose, tuple[Callable[[JudgingContext], None], ...]] = {
    "trial": (trial_steps.scope, trial_steps.checks, behaviour.same_behaviour, trial_steps.measure, trial_steps.limits),
    "gate": (trial_steps.changed, trial_steps.checks, trial_steps.gate, trial_steps.limits),
    "prune": (verification_steps.weigh,),
    "tuning": (
        trial_steps.scope,
        trial_steps.checks,
        behaviour.same_behaviour,
        behaviour.unexecuted,
        verification_steps.confirm,
        verification_steps.apart,
    ),
    "held_out": (verification_steps.confirm, verification_steps.apart),
    "blame": (trial_steps.checks, behaviour.same_behaviour, verification_steps.blame),
    "target": (verification_steps.target,),
}
_REASONS = {"within": "tie", "exceeded": "worse", "confirmed": "gain", "rejected": "worse", "undecided": "inconclusive"}


@dataclass(frozen=True)
class Judge:
    site: JudgeSite
    executor: Callable[[JudgeRequest, JudgeSite], AbstractContextManager[Executor]] = LocalExecutor.opened

    def judge(self, request: JudgeRequest) -> Judgment:
        """The case's time starts once this host is free."""
        with host_lock(Clock()):
            return soundness.judged(request, self.site, self._once, self.executor)

    def _once(self, request: JudgeRequest) -> Judgment:
        with self.executor(request, self.site) as executor:
            if request.purpose == "baseline":
                return baseline.calibrate(request, executor)
            context, passed = JudgingContext(request, executor), list[str]()
            try:
                for step in STEPS[request.purpose]:
                    step(context)
                    passed.append(step.__name__)
            except OutOfTime:
                return _judgment(context, passed, Discard("timeout", "the time ran out"), unsettled=True)
            except Discard as discard:
                executor.require_sound()
                if discard.commit not in (None, request.candidate):
                    discard.reason, discard.detail = "inconclusive", f"the reference itself failed: {discard.detail}"
                return _judgment(context, passed, discard, unsettled=discard.reason == "inconclusive")
            return _judgment(context, passed, None, unsettled=False)


def _judgment(context: JudgingContext, passed: list[str], discard: Discard | None, *, unsettled: bool) -> Judgment:
    request, comparison, finding, solo = context.request, context.comparison, context.finding, context.solo
    evidence = comparison.evidence(finding) if comparison else None
    found: dict[str, Any] = dict(evidence or {}) | {"runs": context.meter.runs, "reason": "inconclusive"}
    if discard:
        found |= {"reason": discard.reason, "detail": discard.detail, "output": discard.output}
    elif finding:
        reason = _REASONS.get(finding.outcome, finding.outcome)
        simpler = finding.outcome == "tie" and context.config.ties == "simpler"
        found |= {"reason": "simpler" if simpler else reason, "detail": context.detail or describe(finding)}
        unsettled = reason == "inconclusive"
    holds = context.holds and not discard
    added, removed = context.executor.repository.lines_changed(request.reference, request.candidate)
    verdict = Verdict(
        **found,
        decision="keep" if holds else "discard",
        checks=context.checks,
        behaviour=_without_secret_inputs(context.behaviour),
        warnings=distinct(context.warnings),
        constraints=context.constraints,
        host=host.name(),
        near_miss=context.near_miss and not discard,
        lines_added=added,
        lines_removed=removed,
        summary=comparison.summary(methods.named(context.calibration.method)) if comparison else None,
        method_reason=_method_reason(context),
    )
    alone = solo or (comparison if comparison and not comparison.method.shares_core else None)
    return Judgment(
        verdict=verdict,
        measurements=context.meter.log,
        status="confirmed" if holds else "incomplete" if unsettled else "rejected",
        evidence=evidence if finding else None,
        solo=solo.evidence() if solo and solo.rounds else None,
        recorded=runs.by_workload(alone.candidate_runs()) if alone else {},
        passed=passed,
        failed=discard is not None and not unsettled,
        blamed=discard.commit if discard else None,
        seed=discard.seed if discard else context.seed,
        target_met=context.target_met,
        too_small=bool(finding and finding.basis == "short" and finding.sizes.gain > 0 and not discard),
    )


def _without_secret_inputs(guarded: Guarded | None) -> Guarded | None:
    """A counterexample is stored whole, to be tried on later candidates. One that holds a secret is not stored."""
    if guarded is None:
        return None
    return guarded.model_copy(update={"witnesses": [call for call in guarded.witnesses if redact(call) == call]})


def _method_reason(context: JudgingContext) -> str:
    if not (comparison := context.comparison):
        return ""
    as_calibrated = comparison.method.name == context.calibration.method
    return comparison.why or (context.calibration.why if as_calibrated else "a value of the best did not repeat")

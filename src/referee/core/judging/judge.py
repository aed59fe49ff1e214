"""From a case to a verdict. Trials, `compare`, pruning and verification all come through here."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from referee.core import methods
from referee.core.judging import baseline, behaviour, confirming, soundness, steps
from referee.core.judging.bench import Bench
from referee.core.judging.case import Case, Judgment, Purpose, Site
from referee.core.judging.hearing import Hearing
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.executor import Executor
from referee.core.methods.pairing.wording import describe
from referee.core.model.values import Verdict
from referee.core.model.verdicts import Discard
from referee.core.system import host
from referee.core.system.clock import Clock, OutOfTime, host_lock

STEPS: dict[Purpose, tuple[Callable[[Hearing], None], ...]] = {
    "trial": (steps.scope, steps.checks, behaviour.same_behaviour, steps.measure, steps.limits),
    "gate": (steps.changed, steps.checks, steps.gate, steps.limits),
    "prune": (confirming.weigh,),
    "tuning": (
        steps.scope,
        steps.checks,
        behaviour.same_behaviour,
        behaviour.unexecuted,
        confirming.confirm,
        confirming.apart,
    ),
    "held_out": (confirming.confirm, confirming.apart),
    "blame": (steps.checks, behaviour.same_behaviour, confirming.blame),
    "target": (confirming.target,),
}
_REASONS = {"within": "tie", "exceeded": "worse", "confirmed": "gain", "rejected": "worse", "undecided": "inconclusive"}


@dataclass(frozen=True)
class Judge:
    site: Site
    executor: Callable[[Case, Site], AbstractContextManager[Executor]] = Bench.opened

    def judge(self, case: Case) -> Judgment:
        """The case's time starts once this host is free."""
        with host_lock(Clock()):
            return soundness.judged(case, self.site, self._once, self.executor)

    def _once(self, case: Case) -> Judgment:
        with self.executor(case, self.site) as executor:
            if case.purpose == "baseline":
                return baseline.calibrate(case, executor)
            hearing, passed = Hearing(case, executor), list[str]()
            try:
                for step in STEPS[case.purpose]:
                    step(hearing)
                    passed.append(step.__name__)
            except OutOfTime:
                return _judgment(hearing, passed, Discard("timeout", "the time ran out"), unsettled=True)
            except Discard as discard:
                executor.require_sound()
                if discard.commit not in (None, case.candidate):
                    discard.reason, discard.detail = "inconclusive", f"the reference itself failed: {discard.detail}"
                return _judgment(hearing, passed, discard, unsettled=discard.reason == "inconclusive")
            return _judgment(hearing, passed, None, unsettled=False)


def _judgment(hearing: Hearing, passed: list[str], discard: Discard | None, *, unsettled: bool) -> Judgment:
    case, comparison, finding, solo = hearing.case, hearing.comparison, hearing.finding, hearing.solo
    evidence = comparison.evidence(finding) if comparison else None
    found: dict[str, Any] = dict(evidence or {}) | {"runs": hearing.meter.runs, "reason": "inconclusive"}
    if discard:
        found |= {"reason": discard.reason, "detail": discard.detail, "output": discard.output}
    elif finding:
        reason = _REASONS.get(finding.outcome, finding.outcome)
        simpler = finding.outcome == "tie" and hearing.config.ties == "simpler"
        found |= {"reason": "simpler" if simpler else reason, "detail": hearing.detail or describe(finding)}
        unsettled = reason == "inconclusive"
    holds = hearing.holds and not discard
    added, removed = hearing.executor.repository.lines_changed(case.reference, case.candidate)
    verdict = Verdict(
        **found,
        decision="keep" if holds else "discard",
        checks=hearing.checks,
        behaviour=hearing.behaviour,
        host=host.name(),
        near_miss=hearing.near_miss and not discard,
        lines_added=added,
        lines_removed=removed,
        summary=comparison.summary(methods.named(hearing.calibration.method)) if comparison else None,
        method_reason=_method_reason(hearing),
    )
    alone = solo or (comparison if comparison and not comparison.method.shares_core else None)
    return Judgment(
        verdict=verdict,
        measurements=hearing.meter.log,
        status="confirmed" if holds else "incomplete" if unsettled else "rejected",
        evidence=evidence if finding else None,
        solo=solo.evidence() if solo and solo.rounds else None,
        recorded=runs.by_workload(alone.candidate_runs()) if alone else {},
        passed=passed,
        failed=discard is not None and not unsettled,
        blamed=discard.commit if discard else None,
        seed=discard.seed if discard else hearing.seed,
        target_met=hearing.target_met,
        too_small=bool(finding and finding.ground == "short" and finding.sizes.gain > 0 and not discard),
    )


def _method_reason(hearing: Hearing) -> str:
    if not (comparison := hearing.comparison):
        return ""
    as_calibrated = comparison.method.name == hearing.calibration.method
    return comparison.why or (hearing.calibration.why if as_calibrated else "a value of the best did not repeat")

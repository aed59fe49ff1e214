"""From a request to a verdict. Trials, `compare`, ablation and verification all come through here."""

from collections.abc import Callable
from dataclasses import dataclass

from referee.core import methods
from referee.core.guards import runner
from referee.core.judging import baseline, guard_steps, layout_steps, objective_steps, trial_steps, verification_steps
from referee.core.judging.context import JudgingContext
from referee.core.judging.failure_attribution import FailureAttribution, OpenExecutor
from referee.core.judging.local_executor import LocalExecutor
from referee.core.judging.request import JudgeRequest, JudgeSite, Judgment, Purpose
from referee.core.methods.pairing import objectives, runs
from referee.core.methods.pairing.result_wording import describe
from referee.core.model.behaviour import BehaviourEvidence
from referee.core.model.values import Evidence, Verdict
from referee.core.model.verdicts import KEEP_REASONS, Discard, Reason, reason_for
from referee.core.model.warnings import VerdictWarning, WarningKind, distinct
from referee.core.system import host
from referee.core.system.clock import Clock, OutOfTime, host_lock
from referee.core.system.secrets import redact

STEPS: dict[Purpose, tuple[Callable[[JudgingContext], None], ...]] = {
    "trial": (
        trial_steps.scope,
        trial_steps.checks,
        guard_steps.screen,
        trial_steps.measure,
        objective_steps.weigh,
        trial_steps.limits,
        guard_steps.examine,
        layout_steps.other_layouts,
    ),
    "gate": (trial_steps.changed, trial_steps.checks, trial_steps.gate, objective_steps.gate, trial_steps.limits),
    "prune": (verification_steps.ablate,),
    "tuning": (
        trial_steps.scope,
        trial_steps.checks,
        guard_steps.screen,
        verification_steps.confirm,
        verification_steps.solo_cross_check,
        guard_steps.examine,
        guard_steps.unexecuted_lines,
        layout_steps.other_layouts,
    ),
    "held_out": (verification_steps.confirm, verification_steps.solo_cross_check, layout_steps.other_layouts),
    "blame": (trial_steps.checks, guard_steps.screen, guard_steps.examine, verification_steps.blame),
    "target": (verification_steps.target,),
}


@dataclass(frozen=True)
class Judge:
    """Answers requests on one host, one at a time."""

    site: JudgeSite
    executor: OpenExecutor = LocalExecutor.opened

    def judge(self, request: JudgeRequest) -> Judgment:
        """The request's time starts once this host is free."""
        with host_lock(Clock()):
            return FailureAttribution(request, self.site, self.executor).judge(self._judge_once)

    def _judge_once(self, request: JudgeRequest) -> Judgment:
        with self.executor(request, self.site) as executor:
            if request.purpose == "baseline":
                return baseline.calibrate(request, executor)
            context = JudgingContext(request, executor)
            passed: list[str] = []
            try:
                for step in STEPS[request.purpose]:
                    step(context)
                    passed.append(step.__name__)
            except OutOfTime:
                return _judgment(context, passed, Discard("timeout", "the time ran out"), out_of_time=True)
            except Discard as discard:
                executor.require_sound()
                if discard.commit not in (None, request.candidate):
                    discard.reason, discard.detail = "inconclusive", f"the reference itself failed: {discard.detail}"
                return _judgment(context, passed, discard)
            return _judgment(context, passed, None)


def _judgment(
    context: JudgingContext, passed: list[str], discard: Discard | None, *, out_of_time: bool = False
) -> Judgment:
    comparison, conclusion = context.comparison, context.conclusion
    evidence = comparison.evidence(conclusion.result if conclusion else None) if comparison else Evidence()
    evidence = evidence.model_copy(update={"layouts": context.layouts})
    if comparison and conclusion:
        beside = {"objectives": objective_steps.evidence(context), "tail_latency": objectives.tail_latency(comparison)}
        evidence = evidence.model_copy(update=beside)
    solo = comparison.solo if comparison else None
    cause = discard or conclusion
    return Judgment(
        verdict=_verdict(context, evidence, discard),
        measurements=context.log.measurements,
        out_of_time=out_of_time,
        evidence=evidence if conclusion else None,
        solo=solo.evidence() if solo and solo.rounds else None,
        recorded=runs.by_workload(comparison.solo_pairs().candidate_runs()) if comparison else {},
        passed=passed,
        blamed=discard.commit if discard else None,
        seed=cause.seed if cause else None,
        target_met=context.target_met,
    )


def _verdict(context: JudgingContext, evidence: Evidence, discard: Discard | None) -> Verdict:
    request, comparison = context.request, context.comparison
    reason, detail = (discard.reason, discard.detail) if discard else _measured_reason(context)
    added, removed = context.executor.repository.lines_changed(request.parent or request.reference, request.candidate)
    return Verdict(
        **dict(evidence) | {"runs": context.log.runs},
        decision="keep" if reason in KEEP_REASONS else "discard",
        reason=reason,
        detail=detail,
        output=discard.output if discard else "",
        checks=context.checks,
        behaviour=_without_secret_inputs(context.behaviour),
        guards=list(context.guard_results.values()),
        warnings=distinct(_warnings(context, is_kept=reason in KEEP_REASONS)),
        constraints=context.constraints,
        host=host.name(),
        near_miss=context.near_miss and not discard,
        has_bad_seeds=bool(context.conclusion and context.conclusion.result.basis == "totals"),
        lines_added=added,
        lines_removed=removed,
        summary=comparison.summary(methods.named(context.calibration.method)) if comparison else None,
        method_reason=_method_reason(context),
    )


def _warnings(context: JudgingContext, *, is_kept: bool) -> list[VerdictWarning]:
    if not is_kept:
        return context.warnings
    of_guards = [
        VerdictWarning(kind=WarningKind.GUARD, detail=f"The {result.name} guard warns: {result.detail}")
        for result in context.guard_results.values()
        if result.status == "warned"
    ]
    if context.request.verifies:
        asked_for = {guard.name for guard in runner.asked_for(context.config)}
        of_guards += [
            VerdictWarning(kind=WarningKind.GUARD, detail=f"The {result.name} guard was skipped: {result.detail}")
            for result in context.guard_results.values()
            if result.status == "skipped" and result.name in asked_for
        ]
    return [*of_guards, *context.warnings, *context.calibration.doubts]


def _measured_reason(context: JudgingContext) -> tuple[Reason, str]:
    """Gives the reason and the detail of a verdict on which no step failed."""
    if context.conclusion is None:
        return "inconclusive", ""
    result = context.conclusion.result
    reason = reason_for(result.outcome)
    if result.outcome == "tie" and context.config.ties == "simpler":
        reason = "simpler"
    elif context.conclusion.is_rejected and result.basis == "short" and result.sizes.gain > 0:
        reason = "small_gain"
    return reason, context.conclusion.detail or describe(result)


def _without_secret_inputs(evidence: BehaviourEvidence | None) -> BehaviourEvidence | None:
    """A counterexample is stored whole, to be tried on later candidates. One that holds a secret is not stored."""
    if evidence is None:
        return None
    witnesses = [call for call in evidence.witnesses if redact(call) == call]
    discoveries = [call for call in evidence.discoveries if redact(call) == call]
    return evidence.model_copy(update={"witnesses": witnesses, "discoveries": discoveries})


def _method_reason(context: JudgingContext) -> str:
    comparison = context.comparison
    if comparison is None:
        return ""
    if comparison.fallback_reason:
        return comparison.fallback_reason
    if comparison.method.name == context.calibration.method:
        return context.calibration.why
    return "a value of the best did not repeat"

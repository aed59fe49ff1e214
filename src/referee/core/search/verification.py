"""Chooses what to deliver, verifies it, drops the keeps that are at fault, and records the outcome."""

from collections.abc import Collection

from referee.configs.errors import SetupError
from referee.core.ledger.folder import UNREPORTED
from referee.core.ledger.lineage import Lineage, has_gain
from referee.core.ledger.records import DropReason, Excluded, Measurements, Revoked, Verification
from referee.core.ledger.series import Series
from referee.core.model.text import listed
from referee.core.model.values import VerificationAttempt
from referee.core.proposers import challenger
from referee.core.search import ablation, blame
from referee.core.search.challenge import ChallengeFunction
from referee.core.search.coordinator import Coordinator
from referee.core.search.surviving_keeps import Selection
from referee.core.search.verification_attempt import AttemptResult, attempt
from referee.core.search.verification_requests import JudgeFunction, Verifier
from referee.core.system import progress
from referee.core.system.signals import defer_signals

_NOTHING_WOULD_BE_LEFT = "That would leave no gain to verify."


def verify(
    coordinator: Coordinator,
    judge: JudgeFunction,
    without: Collection[int] = (),
    challenge: ChallengeFunction = challenger.ask,
) -> None:
    """Verifies a series whose search has ended, or a finished one again. `without` names the keeps to exclude."""
    series = coordinator.series
    if series.is_verified and not series.finished:
        return  # A crash came after the verification was recorded.
    require_separable(series, without)
    if series.finished and series.is_verified and series.gains and not has_gain(series.lineage.standing):
        progress.note("There is nothing to verify again: every gain of the series was revoked.")
        return
    verifier = Verifier(coordinator, judge, challenge)
    selection = _select(verifier, without)
    attempts = _attempt_until_not_rejected(selection)
    _record(selection, attempts)


def require_separable(series: Series, without: Collection[int]) -> None:
    """Refuses trial numbers that `--without` cannot leave out."""
    kept = [trial.number for trial in series.changes]
    for number in without:
        for keep in series.keeps:
            if number in keep.combines[:-1]:
                raise SetupError(
                    f"Trial {number} was kept only with others, as trial {keep.number}. Leave that one out."
                )
        if number not in kept:
            names = listed([str(number) for number in kept], 20) or "none"
            raise SetupError(f"Trial {number} was not kept. Kept trials: {names}.")
    if without and not has_gain(series.lineage.standing_without(without)):
        raise SetupError(_NOTHING_WOULD_BE_LEFT)


def record_interruption(coordinator: Coordinator) -> None:
    if has_gain(coordinator.lineage.standing):
        outcome = VerificationAttempt(status="incomplete", reason="it was interrupted")
    else:
        outcome = VerificationAttempt(status="skipped", reason="no gain was kept")
    coordinator.record(Verification(**dict(outcome), keeps=[], interrupted=True))


def _select(verifier: Verifier, without: Collection[int]) -> Selection:
    series = verifier.series
    selection = Selection(verifier)
    for earlier in series.verifications:
        selection.measured |= {contribution.number: contribution for contribution in earlier.contributions}
    for number in without:
        if number not in series.lineage.drops:
            selection.drop(Excluded(number=number, reason=DropReason.REQUESTED, detail="it was left out on request"))
    if without and not selection.gains:
        raise SetupError(f"{_NOTHING_WOULD_BE_LEFT} The other gains do not apply without what you left out.")
    selection.ablated = {keep.number for keep in series.result_keeps}
    ablation.ablate(selection)
    return selection


def _attempt_until_not_rejected(selection: Selection) -> list[AttemptResult]:
    """After each rejection, revokes the keep that caused it and verifies the rest anew."""
    attempts = []
    second_chances = blame.SecondChances()
    while selection.gains:
        latest = attempt(selection.verifier, selection.keeps)
        attempts.append(latest)
        if latest.record.status != "rejected":
            return attempts
        revocation = _find_cause(selection.verifier, latest)
        selection.restore(second_chances.cleared_by(revocation.number, latest.symptom))
        dropped = selection.drop(revocation)
        second_chances.note(revocation.number, latest.symptom, dropped)
        if selection.gains:
            progress.note(f"Rejected ({latest.record.reason}). Verifying again without trial {revocation.number}.")
            ablation.ablate(selection)
    if attempts:
        for tie in selection.keeps:  # A tie is delivered only together with a gain.
            selection.drop(Revoked(number=tie.number, reason=DropReason.DEPENDENT, detail=attempts[0].record.reason))
    return attempts


def _find_cause(verifier: Verifier, rejected: AttemptResult) -> Revoked:
    latest_keep = rejected.keeps[-1].number
    detail = f"with it, {rejected.record.reason}"
    if not rejected.steps:
        return Revoked(number=latest_keep, reason=DropReason.EVALUATOR_CHANGED, detail=detail)
    name, rejection = list(rejected.steps.items())[-1]
    if len(rejected.keeps) > 1:
        if culprit := blame.find_culprit(verifier, rejected.keeps, rejection, held_out=name == "held_out"):
            return culprit
        detail = f"no one keep was shown to be the cause, and it was the latest; {detail}"
    return Revoked(number=latest_keep, reason=blame.drop_reason(rejection), detail=detail)


def _deciding(attempts: list[AttemptResult], selection: Selection, lineage: Lineage) -> AttemptResult:
    """Returns the attempt that stood. If all were rejected, the first says best why."""
    if attempts:
        return attempts[0] if attempts[-1].record.status == "rejected" else attempts[-1]
    if lineage.drops or selection.drops:
        return AttemptResult(VerificationAttempt(status="rejected", reason="every gain that was kept has been revoked"))
    return AttemptResult(VerificationAttempt(status="skipped", reason="no gain was kept"))


def _record(selection: Selection, attempts: list[AttemptResult]) -> None:
    verifier, coordinator = selection.verifier, selection.verifier.coordinator
    deciding = _deciding(attempts, selection, coordinator.lineage)
    target_met = _target_met(verifier, deciding)
    rows = list(verifier.measurements)
    for number, result in enumerate(attempts, 1):
        assert result.record.commit
        if result is deciding:
            coordinator.keep_ref(f"verification-{verifier.number}", result.record.commit)
            rows += result.measurements
        else:
            coordinator.keep_ref(f"verification-{verifier.number}.{number}", result.record.commit)
            prefix = f"attempt_{number}_"
            rows += [row.model_copy(update={"comparison": prefix + row.comparison}) for row in result.measurements]
    verification = Verification(
        **dict(deciding.record),
        keeps=[keep.number for keep in deciding.keeps],
        attempts=[result.record for result in attempts] if len(attempts) > 1 else [],
        contributions=selection.contributions(),
        target_met=target_met,
    )
    measurements = Measurements(stage="verification", number=verifier.number, rows=rows)
    with defer_signals():
        (verifier.series.directory / UNREPORTED).touch()
        coordinator.record(measurements, *selection.drops.values(), verification)


def _target_met(verifier: Verifier, deciding: AttemptResult) -> bool | None:
    """Decides whether the result meets the target. The runs so far are often enough."""
    series, record = verifier.series, deciding.record
    assert series.baseline
    if not series.baseline.metric.target:
        return None
    if record.status == "confirmed" and record.commit:
        commit, recorded = record.commit, deciding.steps["tuning"].recorded
    else:
        commit, recorded = series.base, series.baseline.recorded
    return verifier.judge("target", commit, commit, verifier.time_left, recorded=recorded).target_met

"""Chooses what to hand over, verifies it against the baseline on fresh runs, and records the outcome."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from referee.configs.errors import SetupError
from referee.core.judging.request import Judgment
from referee.core.ledger.records import Measurements, Trial, Verification
from referee.core.ledger.series import Series
from referee.core.model.text import listed, plain
from referee.core.model.values import Contribution, Measurement, VerificationAttempt
from referee.core.search import ablation
from referee.core.search.coordinator import Coordinator
from referee.core.search.verifier import Judging, Verifier
from referee.core.system import progress

TUNING_SHARE = 0.55
"""Of the time left, where held-out follows. Tuning also sets the checkouts up, and runs the checks."""
ON_REQUEST = "it was left out on request"
_WORST_FIRST = ("rejected", "incomplete", "confirmed")


@dataclass
class _Tried:
    attempt: VerificationAttempt
    steps: dict[str, Judgment] = field(default_factory=dict)
    rows: list[Measurement] = field(default_factory=list)

    @property
    def symptom(self) -> str:
        """How it was rejected."""
        last = next(reversed(self.steps.values()), None)
        return last.verdict.reason if last and last.verdict else ""


@dataclass
class _Doubts:
    """A fault that comes and goes can be laid on a later keep than the one that brought it."""

    blamed: dict[int, tuple[str, list[int]]] = field(default_factory=dict)
    """By trial number: the symptom, and the keeps that went for it."""
    cleared: set[int] = field(default_factory=set)

    def cleared_by(self, cause: Contribution, symptom: str) -> list[int]:
        """The keeps that get one more chance, now that the same fault has outlived them."""
        alike = {number for number, (seen, _) in self.blamed.items() if number > cause.number and seen == symptom}
        returning, self.cleared = alike - self.cleared, self.cleared | alike
        return [number for each in returning for number in self.blamed[each][1]]


def verify(coordinator: Coordinator, judge: Judging, without: Collection[int] = ()) -> None:
    verifier, series = Verifier(coordinator, judge), coordinator.series
    tried, contributions = _attempts(verifier, without) if series.gains else ([], [])
    skipped = _Tried(VerificationAttempt(status="skipped", reason="no gain was kept"))
    # If all were rejected, the first says why.
    decides = next((each for each in tried if each.attempt.status != "rejected"), tried[0] if tried else skipped)
    target_met = _target_met(verifier, decides)
    for number, each in enumerate(tried, 1):
        assert each.attempt.commit
        prefix = "" if each is decides else f"attempt_{number}_"
        verifier.log += [row.model_copy(update={"comparison": prefix + row.comparison}) for row in each.rows]
        coordinator.keep_ref(f"verification-{verifier.number}" + f".{number}" * bool(prefix), each.attempt.commit)
    attempts = [each.attempt for each in tried] if len(tried) > 1 else []
    found = Verification(**dict(decides.attempt), attempts=attempts, contributions=contributions, target_met=target_met)
    coordinator.record(Measurements(stage="verification", number=verifier.number, rows=verifier.log), found)


def require_separable(series: Series, without: Collection[int]) -> None:
    keeps = [trial.number for trial in series.keeps]
    for number in without:
        if whole := next((each for each in series.keeps if number in each.combines[:-1]), None):
            raise SetupError(f"Trial {number} was kept only with others, as trial {whole.number}. Leave that one out.")
        if number not in keeps:
            raise SetupError(
                f"Trial {number} is no keep. The keeps are: {listed(list(map(str, keeps)), 20) or 'none'}."
            )
    handed = [each for each in series.gains if series.status != "improved" or not series.dropped(each)]
    if without and all(trial.number in without for trial in handed):
        raise SetupError("That would leave no gain to verify.")


def record_interruption(coordinator: Coordinator) -> None:
    status, reason = (
        ("incomplete", "it was interrupted") if coordinator.series.gains else ("skipped", "no gain was kept")
    )
    coordinator.record(Verification.model_validate({"status": status, "reason": reason, "interrupted": True}))


def _attempts(verifier: Verifier, without: Collection[int]) -> tuple[list[_Tried], list[Contribution]]:
    """After a rejection, the keep that caused it is dropped and the rest is verified anew."""
    earlier = verifier.series.verification
    if earlier and earlier.status == "confirmed" and earlier.commit and not without:
        return [_attempt(verifier, earlier.commit)], earlier.contributions
    selection, tried, doubts = ablation.Selection(verifier), list[_Tried](), _Doubts()
    if without and earlier and earlier.status == "confirmed":
        selection.parts |= {part.number: part for part in earlier.contributions}
    elif earlier:
        without = [*without, *(part.number for part in earlier.contributions if part.note == ON_REQUEST)]
    for number in without:
        selection.drop(Contribution(number=number, dropped=True, note=ON_REQUEST))
    if not without:
        ablation.prune(selection)
    while selection.gains and (commit := verifier.stack(selection.keeps)):
        tried.append(last := _attempt(verifier, commit))
        if last.attempt.status != "rejected":
            break
        cause = _cause(verifier, selection.keeps, last)
        selection.parts |= {number: Contribution(number=number) for number in doubts.cleared_by(cause, last.symptom)}
        doubts.blamed[cause.number] = last.symptom, selection.drop(cause)
        if selection.gains:
            progress.note(f"Rejected ({last.attempt.reason}). Verifying again without trial {cause.number}.")
    return tried, list(selection.parts.values())


def _cause(verifier: Verifier, keeps: list[Trial], rejected: _Tried) -> Contribution:
    note = f"with it, {rejected.attempt.reason}"
    if len(keeps) > 1 and rejected.steps:
        name, step = list(rejected.steps.items())[-1]
        if found := ablation.culprit(verifier, keeps, step, held_out=name == "held_out"):
            return found
        note = f"no one keep was shown to be the cause, and it was the latest; {note}"
    return Contribution(number=keeps[-1].number, dropped=True, note=note)


def _attempt(verifier: Verifier, commit: str) -> _Tried:
    series, coordinator, logged = verifier.series, verifier.coordinator, len(verifier.log)
    if changed := series.evaluator.differences(coordinator.repository, commit, coordinator.site.carried):
        reason = f"the evaluator's fingerprint differs: {listed(changed)} changed"
        return _Tried(VerificationAttempt(status="rejected", reason=reason, commit=commit))
    held_out = bool(series.config.metric.held_out)
    tuning = verifier.judge("tuning", series.base, commit, verifier.time_left * (TUNING_SHARE if held_out else 1))
    steps = {"tuning": tuning}
    if held_out and tuning.status != "rejected":
        needs = verifier.held_out_needs
        steps["held_out"] = verifier.judge(
            "held_out", series.base, commit, verifier.time_left, held_out=True, needs=needs
        )
    by_status = {status: [name for name in steps if steps[name].status == status] for status in _WORST_FIRST}
    status = next(each for each in _WORST_FIRST if by_status[each])
    named = by_status[status] if status == "confirmed" else by_status[status][:1]
    finished = ["fingerprint", *(each for each in ("scope", "checks") if each in tuning.passed)]
    finished += ["constraints"] * all("confirm" in step.passed and step.status != "rejected" for step in steps.values())
    found: dict[str, Any] = {name: step.evidence for name, step in steps.items()} | {
        "status": status,
        "behaviour": tuning.verdict and tuning.verdict.behaviour,
        "reason": plain("; ".join(_reason(name, steps[name]) for name in named)),
        "too_small": status == "rejected" and all(steps[name].too_small for name in by_status["rejected"]),
        "finished": finished + by_status["confirmed"],
        "output": "".join(verdict.output for name in named if (verdict := steps[name].verdict))[-3000:],
    }
    rows, verifier.log = verifier.log[logged:], verifier.log[:logged]
    return _Tried(VerificationAttempt(commit=commit, solo=tuning.solo, **found), steps, rows)


def _reason(name: str, step: Judgment) -> str:
    return step.why if step.failed else f"on {name.replace('_', '-')}, {step.detail}"


def _target_met(verifier: Verifier, decides: _Tried) -> bool | None:
    """Of the result. The runs so far often settle it."""
    series, attempt = verifier.series, decides.attempt
    assert series.baseline
    if not series.baseline.metric.target:
        return None
    commit, recorded = series.base, series.baseline.recorded
    if attempt.status == "confirmed" and attempt.commit:
        commit, recorded = attempt.commit, decides.steps["tuning"].recorded
    return verifier.judge("target", commit, commit, verifier.time_left, recorded=recorded).target_met

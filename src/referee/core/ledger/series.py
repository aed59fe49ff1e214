"""The state of a series, folded from its ledger. It writes nothing."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core import methods
from referee.core.evaluator.definition import Evaluator
from referee.core.ledger import json_output, local_paths, migration
from referee.core.ledger.file import Ledger
from referee.core.ledger.lineage import Lineage
from referee.core.ledger.records import (
    Baseline,
    Challenged,
    Combined,
    Drop,
    Exhausted,
    Extended,
    Finished,
    Proposed,
    Rebuilt,
    Record,
    Resumed,
    Started,
    Stopped,
    Trial,
    Trouble,
    Verification,
)
from referee.core.methods import Method
from referee.core.methods.pairing.runs import figures_of
from referee.core.model.challenges import ChallengeScript
from referee.core.model.values import Status, Summary, Usage

LEDGER = "ledger.jsonl"


class Series:
    """A stored series. `refresh` reads what has been recorded since it was loaded."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.ledger = Ledger(directory / LEDGER)
        started = next(self.ledger.read_new(), None)
        if not isinstance(started, Started):
            raise SetupError(f"{self.ledger.path} does not begin a series.")
        self.started = local_paths.localize(started, directory)
        self.fetched = (directory / local_paths.FETCHED).exists()
        """Whether it ran on another machine."""
        self.updated = started.at
        self.elapsed = 0.0
        self.baseline: Baseline | None = None
        self.lineage = Lineage(self.base)
        self.extended_after = 0
        """The number of trials that it had when it was last extended."""
        self.troubles: list[Trouble] = []
        self.outage: list[Trouble] = []
        """The troubles since the proposer last answered, if it is being waited for."""
        self.usage_outside_trials: list[Usage] = []
        self.stopped: Stopped | None = None
        self.challenges: list[Challenged] = []
        self.verifications: list[Verification] = []
        self.finished: Finished | None = None
        self.only_delivers = False
        """Whether it was resumed when only the delivery was left to do."""
        self._outdated_verifications = 0
        self._resumed_at = 0.0
        self.refresh()

    def refresh(self) -> None:
        for record in self.ledger.read_new():
            self.elapsed = max(self.elapsed, record.elapsed)
            self.updated = record.at
            self._apply(record)

    def _apply(self, record: Record) -> None:
        if isinstance(record, Trouble | Exhausted | Stopped | Challenged) and record.usage:
            self.usage_outside_trials.append(record.usage)
        match record:
            case Baseline():
                metric = record.metric.with_default_gain(methods.named(record.method).default_gain)
                self.baseline = record.model_copy(update={"metric": metric})
                self.lineage.apply(record)
            case Proposed():
                self.lineage.apply(record)
                self.outage = []
            case Trial() | Combined() | Rebuilt() | Exhausted():
                self.lineage.apply(record)
            case Drop():
                self.lineage.apply(record)
                self._reopen()  # If a crash comes before the verification's own record, a resume verifies the rest.
            case Trouble():
                self.troubles.append(record)
                if record.until:
                    self.outage.append(record)
            case Stopped():
                self.stopped = record
            case Challenged():
                self.challenges.append(record)
            case Verification():
                self._add_verification(record)
            case Finished():
                self.finished = record
            case Extended():
                self._extend(record)
            case Resumed():
                self._resume()

    def _add_verification(self, verification: Verification) -> None:
        if verification.keeps is None and not verification.interrupted:
            # In format 1 a drop lasted only until the next verification.
            self.lineage.drops = {drop.number: drop for drop in migration.drops_of(verification, self.keeps)}
            keeps = [keep.number for keep in self.keeps if keep.number not in self.lineage.drops]
            verification = verification.model_copy(update={"keeps": keeps})
        if verification.commit and verification.keeps and verification.status != "rejected":
            self.lineage.add_commit(verification.commit, verification.keeps)
            if verification.status == "confirmed":
                self.lineage.confirmed = tuple(verification.keeps)
        self.verifications.append(verification)

    def _reopen(self) -> None:
        """Makes the series unfinished, and in need of a new verification."""
        self.finished = None
        self._outdated_verifications = len(self.verifications)

    def _resume(self) -> None:
        stopped = self.stopped
        if stopped and (stopped.resumable or stopped.reason == "interrupted"):
            self.stopped = None
            self._reopen()
        self.finished = None
        self.only_delivers = self.is_verified
        self.outage = []
        self.lineage.reopen_interrupted()
        if stopped and stopped.resumable:
            self._refund(stopped)
        self._resumed_at = self.elapsed

    def _refund(self, stopped: Stopped) -> None:
        """Gives back the trials and the time that were lost to trouble."""
        assert self.baseline
        if stopped.reason == "failures":
            failed = self.lineage.remove_trailing_failures()
            self.usage_outside_trials += [trial.usage for trial in failed if trial.usage]
        last_progress = max(self._resumed_at, self.baseline.elapsed, *(trial.elapsed for trial in self.trials))
        self._set_time_limit(self.baseline.limits.time + self.elapsed - last_progress)

    def _extend(self, extension: Extended) -> None:
        self._reopen()
        self.stopped = None
        self.lineage.forget_exhaustion()
        self.extended_after = len(self.trials)
        trials = len(self.trials) + extension.trials
        budget = self.config.budget.model_copy(update={"trials": trials, "keeps": math.inf})
        config = self.config.model_copy(update={"budget": budget})
        evaluator = self.started.evaluator.model_copy(update={"config": config})
        self.started = self.started.model_copy(update={"evaluator": evaluator, "proposals": extension.proposals})
        self._set_time_limit(self.elapsed + extension.time)

    def _set_time_limit(self, seconds: float) -> None:
        assert self.baseline
        limits = self.baseline.limits.model_copy(update={"time": seconds})
        self.baseline = self.baseline.model_copy(update={"limits": limits})

    @property
    def id(self) -> str:
        return self.started.series

    @property
    def config(self) -> Config:
        return self.started.evaluator.config

    @property
    def base(self) -> str:
        """The commit of the baseline."""
        return self.started.evaluator.baseline

    @property
    def evaluator(self) -> Evaluator:
        frozen = self.started.evaluator
        return frozen.calibrated(self.baseline) if self.baseline else frozen

    @property
    def trials(self) -> list[Trial]:
        return self.lineage.trials

    @property
    def waiting(self) -> dict[int, Proposed]:
        return self.lineage.pending

    @property
    def combinations(self) -> list[Trial]:
        return self.lineage.combinations

    @property
    def best(self) -> str:
        return self.lineage.best

    @property
    def keeps(self) -> list[Trial]:
        """Every trial that was kept, including those that were dropped later."""
        return [trial for trial in self.trials if trial.decision == "keep"]

    @property
    def changes(self) -> list[Trial]:
        """The keeps and their stepping stones, in the order of the verdicts."""
        stones = {trial.number for trial in self.lineage.stepping_stones}
        return [trial for trial in self.trials if trial.decision == "keep" or trial.number in stones]

    @property
    def gains(self) -> list[Trial]:
        """The keeps that were kept for a gain, and not as a tie."""
        return [trial for trial in self.trials if trial.reason == "gain"]

    def parts(self, keep: Trial) -> list[Trial]:
        """Returns the near misses that a combination is made of, as they were first judged; or the keep itself."""
        return [self.lineage.near_misses[number] for number in keep.combines] or [keep]

    def dropped(self, trial: Trial) -> str | None:
        """Says, for people, why this keep was revoked or excluded."""
        drop = self.lineage.drops.get(trial.number)
        return drop.detail if drop else None

    @property
    def method(self) -> Method:
        """The baseline's method, or its fallback once the value of a keep did not repeat."""
        assert self.baseline
        return methods.named(self.baseline.method).after_keeps(keep.method for keep in self.keeps)

    @cached_property
    def start(self) -> Summary:
        """The baseline's runs, on the clock that the trials are judged by."""
        assert self.baseline
        summary = self.baseline.summary
        method = methods.named(self.baseline.method)
        measured = next(self.ledger.measurements(), None) if method.clock_name else None
        if not measured:
            return summary
        values: dict[str, list[float]] = {}
        for row in measured.rows:
            if row.method == method.kind:
                values.setdefault(row.workload, []).append(row.value)
        return summary.model_copy(update=figures_of(values)) if values else summary

    @property
    def best_summary(self) -> Summary:
        return self.lineage.summary(self.best) or self.start

    @property
    def latest_verification(self) -> Verification | None:
        """The latest verification since the search last ran. An interrupted one counts only if there is no other."""
        current = self.verifications[self._outdated_verifications :]
        completed = [verification for verification in current if not verification.interrupted]
        return next(reversed(completed or current), None)

    @property
    def is_verified(self) -> bool:
        """Whether a verification has run to its end since the search last ran."""
        return bool(self.latest_verification and not self.latest_verification.interrupted)

    @property
    def confirmed(self) -> Verification | None:
        """The verification of the result. It stands until another is confirmed, or one of its keeps is dropped."""
        for verification in reversed(self.verifications):
            if verification.status == "rejected":
                return None
            if verification.status == "confirmed":
                stands = self.lineage.drops.keys().isdisjoint(verification.keeps or ())
                return verification if stands else None
        return None

    @property
    def verification(self) -> Verification | None:
        """The verification that decides the outcome. One that did not finish cannot undo a confirmation."""
        if not self.latest_verification:
            return None
        return self.confirmed or self.latest_verification

    @property
    def result(self) -> str:
        """The confirmed commit, or else the baseline."""
        confirmed = self.confirmed
        return confirmed.commit if confirmed and confirmed.commit else self.base

    @property
    def result_keeps(self) -> list[Trial]:
        """The trials whose changes the result holds: keeps, and any stepping stones."""
        return self.lineage.path(self.result)

    @property
    def branch_tip(self) -> str:
        """Where the branch belongs. It follows the best only during a search that has no confirmed result yet."""
        if self.confirmed or self.latest_verification or self.lineage.needs_rebuild:
            return self.result
        return self.best

    @property
    def status(self) -> Status:
        if not self.finished or not self.verification:
            return "running"
        outcomes: dict[str, Status] = {"confirmed": "improved", "incomplete": "unverified"}
        return outcomes.get(self.verification.status, "no_gain")

    @property
    def error(self) -> str | None:
        """The trouble that ended the search. What it had kept may have been verified all the same."""
        return self.stopped.error if self.stopped else None

    @property
    def is_cut_short(self) -> bool:
        """Whether an interruption or trouble ended it, so that it can be resumed although it has finished."""
        if self.latest_verification and self.latest_verification.interrupted:
            return True
        return bool(self.stopped and self.stopped.resumable)

    @property
    def target_met(self) -> bool | None:
        return self.verification.target_met if self.verification else None

    @property
    def values(self) -> tuple[float | None, float | None]:
        """The metric of the baseline and of the result. With a confirmed gain, both come from the same pairs."""
        confirmed = self.confirmed
        evidence = (confirmed.solo or confirmed.tuning) if confirmed else None
        if evidence:
            return evidence.before, evidence.after
        value = self.baseline.summary.median if self.baseline else None
        return value, value

    def unmet(self, require: str | None) -> str | None:
        """Says why the series falls short of `--require`, if it does."""
        if require == "improved" and self.status != "improved":
            return f"A gain was required, and the series is {self.status}."
        if require == "target" and not self.target_met:
            return "The target was required, and was not shown to be met."
        return None

    def counterexamples(self, *, from_verification: bool) -> list[str]:
        """Returns the inputs on which two versions have behaved differently, each once and oldest first."""
        comparisons = [trial.behaviour for trial in self.trials]
        if from_verification:
            for verification in self.verifications:
                comparisons += [attempt.behaviour for attempt in verification.attempts or [verification]]
        inputs: list[str] = []
        for comparison in filter(None, comparisons):
            inputs += comparison.witnesses
        return list(dict.fromkeys(inputs))

    def discoveries(self, most: int = 300) -> list[str]:
        """Returns the latest inputs with which trials took new branches near their changes."""
        inputs = [call for trial in self.trials if trial.behaviour for call in trial.behaviour.discoveries]
        return list(dict.fromkeys(inputs))[-most:]

    @property
    def challenge_scripts(self) -> list[ChallengeScript]:
        """Every script that the challenger has left. Those of a later challenge have its number in their names."""
        scripts = []
        for number, challenge in enumerate((record for record in self.challenges if record.scripts), 1):
            prefix = f"{number}-" if number > 1 else ""
            scripts += [ChallengeScript(name=prefix + script.name, text=script.text) for script in challenge.scripts]
        return scripts

    def to_json(self) -> dict[str, Any]:
        return json_output.series_json(self)

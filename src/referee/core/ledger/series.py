"""A series as its ledger tells it: a fold of the records, which writes nothing."""

import math
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core import methods
from referee.core.evaluator.definition import Evaluator
from referee.core.ledger.file import Ledger
from referee.core.ledger.records import (
    Baseline,
    Combined,
    Extended,
    Finished,
    Proposed,
    Resumed,
    Started,
    Stopped,
    Trial,
    Trouble,
    Verification,
)
from referee.core.methods import Method
from referee.core.methods.pairing.runs import figures_of
from referee.core.model.values import Status, Summary, Usage, Verdict

LEDGER = "ledger.jsonl"
FETCHED = "fetched"
"""Beside the ledger of another machine's series: a file that holds the path of its repository on this one."""
MOVED = "moved"
"""The same, for a series of this machine whose repository has been moved."""
_PATH_KEYS = ("repo", "proposer.patches")
_VERDICT_FIELDS = ("decision", "reason", "before", "after", "ratio", "interval", "runs", "method", "detail", "host")
_COST_FIELDS = ("rows", "method_reason", "wall_ratio", "cpu_ratio", "memory_ratio", "lines_added", "lines_removed")


def verdict_json(verdict: Verdict, number: int, hypothesis: str, commit: str | None) -> dict[str, Any]:
    fields = verdict.model_dump(mode="json", include={*_VERDICT_FIELDS, *_COST_FIELDS})
    named = {name: fields[name] for name in (*_VERDICT_FIELDS, *_COST_FIELDS)}
    named["method"] = verdict.method and methods.named(verdict.method).kind
    return {"number": number, "hypothesis": hypothesis, "commit": commit, **named, "combines": [], "dropped": None}


def _brought_here(started: Started, directory: Path) -> Started:
    """Another machine's paths mean nothing here, and its ledger may not name a branch of the user's."""
    own = re.fullmatch(r"autoresearch/[0-9][0-9a-f-]+", started.branch)
    config = started.evaluator.config.model_copy(update={"notes": None, "on_finish": None})
    here = {
        "repository": os.fsdecode((directory / FETCHED).read_bytes()),
        "config_file": None,
        "branch": started.branch if own else f"autoresearch/{started.series}",
        "evaluator": started.evaluator.model_copy(update={"config": config}),
    }
    return started.model_copy(update=here)


def _moved(started: Started, directory: Path) -> Started:
    if not (directory / MOVED).exists():
        return started
    old, new, config = started.repository, os.fsdecode((directory / MOVED).read_bytes()), started.evaluator.config

    def there(path: Any) -> Any:
        inside = isinstance(path, str) and Path(path).is_relative_to(old)
        return str(new / Path(path).relative_to(old)) if inside else path

    here = {
        "repository": new,
        "config_file": there(started.config_file),
        "overrides": {key: there(value) if key in _PATH_KEYS else value for key, value in started.overrides.items()},
        "evaluator": started.evaluator.model_copy(
            update={"config": config.model_copy(update={"notes": there(config.notes)})}
        ),
    }
    return started.model_copy(update=here)


class Series:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.ledger = Ledger(directory / LEDGER)
        self.baseline: Baseline | None = None
        self.trials: list[Trial] = []
        """In the order of their verdicts."""
        self.proposals: dict[int, Proposed] = {}
        self.waiting: dict[int, Proposed] = {}
        """Those that have no verdict yet, oldest first."""
        self.near_misses: dict[int, Trial] = {}
        self.combinations: list[Trial] = []
        self.extended_after = 0
        """How many trials it had when it was last extended."""
        self.stopped: Stopped | None = None
        self.troubles: list[Trouble] = []
        self.outage: list[Trouble] = []
        """Those that the proposer is being waited for, since it last answered."""
        self.usage_outside_trials: list[Usage] = []
        """For answers that are no trials."""
        self.verifications: list[Verification] = []
        self.finished: Finished | None = None
        self.elapsed = 0.0
        self.only_delivers = False
        """It was resumed when all but the handing over was done."""
        self._verifications_before_resume = 0
        self._resumed_at = 0.0
        started = next(self.ledger.read_new(), None)
        if not isinstance(started, Started):
            raise SetupError(f"{self.ledger.path} does not begin a series.")
        self.fetched = (directory / FETCHED).exists()
        self.started = _brought_here(started, directory) if self.fetched else _moved(started, directory)
        self.updated = started.at
        self.refresh()

    def refresh(self) -> None:
        for record in self.ledger.read_new():
            self.elapsed, self.updated = max(self.elapsed, record.elapsed), record.at
            match record:
                case Baseline():
                    metric = record.metric.by_default(methods.named(record.method).default_gain)
                    self.baseline = record.model_copy(update={"metric": metric})
                case Proposed():
                    self.proposals[record.number] = self.waiting[record.number] = record
                    self.outage = []
                case Trouble():
                    self.troubles.append(record)
                    self.outage += [record] if record.until else []
                    self.usage_outside_trials += [record.usage] if record.usage else []
                case Trial():
                    self.trials.append(record)
                    self.waiting.pop(record.number, None)
                    self.near_misses |= {record.number: record} if record.near_miss else {}
                case Combined(trial=trial):
                    self.combinations.append(trial)
                    if trial.decision == "keep":
                        self.trials = [*(each for each in self.trials if each.number != trial.number), trial]
                case Extended():
                    self._extend(record)
                case Stopped():
                    self.stopped = record
                case Verification():
                    self.verifications.append(record)
                case Finished():
                    self.finished = record
                case Resumed():
                    self._resume()

    def _resume(self) -> None:
        self.finished, self.only_delivers = None, bool(self.verification and not self.verification.interrupted)
        stopped, self.outage = self.stopped, []
        if stopped and (stopped.resumable or stopped.reason == "interrupted"):
            self.stopped, self._verifications_before_resume, self.only_delivers = None, len(self.verifications), False
        for trial in [each for each in self.trials if each.reason == "interrupted" and each.number in self.proposals]:
            self.trials.remove(trial)  # its proposal was complete, so it gets its verdict after all
            self.waiting[trial.number] = self.proposals[trial.number]
        if stopped and stopped.resumable:
            self._refund(failures=stopped.reason == "failures")
        self._resumed_at = self.elapsed

    def _extend(self, more: Extended) -> None:
        assert self.baseline
        self.usage_outside_trials += [self.stopped.usage] if self.stopped and self.stopped.usage else []
        self.stopped, self.finished, self.extended_after = None, None, len(self.trials)
        self._verifications_before_resume = len(self.verifications)
        budget = self.config.budget.model_copy(update={"trials": len(self.trials) + more.trials, "keeps": math.inf})
        evaluator = self.started.evaluator.model_copy(
            update={"config": self.config.model_copy(update={"budget": budget})}
        )
        self.started = self.started.model_copy(update={"evaluator": evaluator, "proposals": more.proposals})
        limits = self.baseline.limits.model_copy(update={"time": self.elapsed + more.time})
        self.baseline = self.baseline.model_copy(update={"limits": limits})

    def _refund(self, *, failures: bool) -> None:
        """Gives back the trials and the time that went to trouble."""
        assert self.baseline
        while failures and self.trials and self.trials[-1].reason == "proposer_failed":
            self.proposals.pop(self.trials[-1].number, None)
            self.usage_outside_trials += filter(None, [self.trials.pop().usage])
        lost = self.elapsed - max(self._resumed_at, self.baseline.elapsed, *(each.elapsed for each in self.trials))
        limits = self.baseline.limits.model_copy(update={"time": self.baseline.limits.time + lost})
        self.baseline = self.baseline.model_copy(update={"limits": limits})

    @property
    def id(self) -> str:
        return self.started.series

    @property
    def config(self) -> Config:
        return self.started.evaluator.config

    @property
    def base(self) -> str:
        """The baseline's commit."""
        return self.started.evaluator.baseline

    @property
    def keeps(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.decision == "keep"]

    @property
    def gains(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.reason == "gain"]

    @property
    def best(self) -> str:
        return next((trial.commit for trial in reversed(self.keeps) if trial.commit), self.base)

    @property
    def last_gain(self) -> str:
        return next((trial.commit for trial in reversed(self.gains) if trial.commit), self.base)

    @property
    def evaluator(self) -> Evaluator:
        frozen = self.started.evaluator
        return frozen.calibrated(self.baseline) if self.baseline else frozen

    @property
    def method(self) -> Method:
        """The baseline's, unless a value of the best did not repeat. A discard changes nothing."""
        assert self.baseline
        own = methods.named(self.baseline.method)
        return own if own.sequential or all(trial.method == own.name for trial in self.keeps) else own.fallback

    @cached_property
    def start(self) -> Summary:
        """The baseline's runs, on the clock that its trials are judged by."""
        assert self.baseline
        summary, method = self.baseline.summary, methods.named(self.baseline.method)
        measured = next(self.ledger.measurements(), None) if method.shares_core else None
        values: dict[str, list[float]] = {}
        for row in measured.rows if measured else ():
            if row.method == method.kind:
                values.setdefault(row.workload, []).append(row.value)
        return summary.model_copy(update=figures_of(values)) if values else summary

    @property
    def best_summary(self) -> Summary:
        return next((trial.summary for trial in reversed(self.keeps) if trial.summary), self.start)

    @property
    def verification(self) -> Verification | None:
        """The latest decides, unless it was interrupted."""
        current = self.verifications[self._verifications_before_resume :]
        return next(reversed([each for each in current if not each.interrupted] or current), None)

    @property
    def result(self) -> str:
        verification = self.verification
        return (
            verification.commit
            if verification and verification.status == "confirmed" and verification.commit
            else self.base
        )

    @property
    def status(self) -> Status:
        if not self.finished or not self.verification:
            return "running"
        outcomes: dict[str, Status] = {"confirmed": "improved", "incomplete": "unverified"}
        return outcomes.get(self.verification.status, "no_gain")

    @property
    def error(self) -> str | None:
        """The trouble that ended the search. What it had kept may be verified all the same."""
        return self.stopped.error if self.stopped else None

    @property
    def is_cut_short(self) -> bool:
        """By an interruption or by trouble, so that it can go on though it has finished."""
        return bool((self.verification and self.verification.interrupted) or (self.stopped and self.stopped.resumable))

    def parts(self, keep: Trial) -> list[Trial]:
        """The changes that it is made of, each as it was first judged."""
        return [self.near_misses[number] for number in keep.combines] or [keep]

    def dropped(self, trial: Trial) -> str | None:
        """Why the latest verification left this keep out."""
        last = self.verification or next((each for each in reversed(self.verifications) if not each.interrupted), None)
        if not last or trial.decision != "keep" or trial.elapsed > last.elapsed:
            return None
        notes = (each.note for each in last.contributions if each.number == trial.number and each.dropped)
        return next(notes, last.reason if last.status == "rejected" else None)

    @property
    def target_met(self) -> bool | None:
        return self.verification.target_met if self.verification else None

    @property
    def values(self) -> tuple[float | None, float | None]:
        """Of the baseline and the result, from the same pairs where there is a result."""
        verification = self.verification
        if verification and verification.status == "confirmed" and (solo := verification.solo or verification.tuning):
            return solo.before, solo.after
        value = self.baseline.summary.median if self.baseline else None
        return value, value

    def unmet(self, require: str | None) -> str | None:
        """Why the series falls short of `require`, if it does."""
        if require == "improved" and self.status != "improved":
            return f"A gain was required, and the series is {self.status}."
        if require == "target" and not self.target_met:
            return "The target was required, and was not shown to be met."
        return None

    @property
    def witnesses(self) -> list[str]:
        """The inputs that have told two versions apart."""
        found = [trial.behaviour for trial in self.trials]
        found += [each.behaviour for last in self.verifications for each in last.attempts or [last]]
        return list(dict.fromkeys(call for each in found if each for call in each.witnesses))

    def to_json(self) -> dict[str, Any]:
        metric = self.baseline.metric if self.baseline else None
        trials = [
            verdict_json(trial, trial.number, trial.hypothesis, trial.commit)
            | trial.model_dump(include={"usage", "combines"})
            | {"dropped": self.dropped(trial)}
            for trial in sorted(self.trials, key=lambda trial: trial.number)
        ]
        return {
            "series": self.id,
            "status": self.status,
            "stop_reason": self.stopped.reason if self.stopped else None,
            "error": self.error,
            "target_met": self.target_met,
            "branch": self.started.branch,
            "baseline": self.base,
            "best": self.best,
            "result": self.result,
            "metric": metric.model_dump(include={"name", "unit", "better"}) if metric else None,
            "baseline_value": self.values[0],
            "result_value": self.values[1],
            "trials": trials,
            "verification": _verification_json(self.verification) if self.verification else None,
            "verifications": [_verification_json(each) for each in self.verifications],
            "repository": self.started.repository,
            "directory": str(self.directory),
            "report": str(self.directory / "report.md"),
        }


def _verification_json(verification: Verification) -> dict[str, Any]:
    tuning, held_out = verification.tuning, verification.held_out
    return {
        "status": verification.status,
        "reason": verification.reason,
        "ratio": tuning and tuning.ratio,
        "interval": tuning and tuning.interval and list(tuning.interval),
        "held_out_ratio": held_out and held_out.ratio,
        "held_out_interval": held_out and held_out.interval and list(held_out.interval),
    }

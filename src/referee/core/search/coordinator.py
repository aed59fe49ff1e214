"""Hands out a series' work and takes the answers. It alone writes the ledger and the refs, and it owns the budget."""

import itertools
import math
import time
from collections.abc import Container
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.judging.request import JudgeRequest, JudgeSite, Judgment
from referee.core.ledger.folder import CARRY, UNRECORDED, work_folder
from referee.core.ledger.records import (
    Baseline,
    Combined,
    DropReason,
    Exhausted,
    Measurements,
    Proposed,
    Rebuilt,
    Record,
    Revoked,
    Stopped,
    Trial,
)
from referee.core.ledger.series import Series
from referee.core.model.text import plain
from referee.core.model.values import StopReason, Verdict
from referee.core.proposers import DONE, Proposal, runner
from referee.core.proposers.runner import Assignment
from referee.core.report import results_tsv
from referee.core.search import candidates, combination, commits, faults, policies, time_limits, worker_pool
from referee.core.search.brief_builder import BriefBuilder
from referee.core.search.budget import Budget
from referee.core.system import progress
from referee.core.system.clock import Clock
from referee.core.system.git import Repository
from referee.core.system.home import remove
from referee.core.system.signals import defer_signals
from referee.core.workspace import carried_files

COMBINATION = "combination"
REBUILD = "rebuild"
"""These label the requests that are not for one trial's candidate."""
_LAST_CHANCE = ("exhausted", "stall", "trials", "cost", "time")
"""When the search ends for one of these reasons, the near misses are tried together once more."""


class Coordinator:
    """`ask` for work and `tell` its answer, from one thread."""

    def __init__(self, series: Series, *, still_running: bool = False) -> None:
        """With `still_running`, the time since the series' last record counts as spent."""
        self.series = series
        self.config = series.config
        self.lineage = series.lineage
        self.policy = policies.for_config(series.config)
        self.repository = Repository.open(Path(series.started.repository))
        unrecorded_seconds = (datetime.now(UTC) - series.updated).total_seconds() if still_running else 0
        self.clock = Clock(series.elapsed + max(unrecorded_seconds, 0))
        self.judges = 1
        """The number of requests that may be judged at once."""
        self.briefs = BriefBuilder(series, self.repository)
        # These three are keyed by trial number.
        self._proposing: dict[int, Assignment] = {}
        self._judging: dict[int, JudgeRequest] = {}
        self._began: dict[int, float] = {}
        self._combining: list[int] = []
        """The near misses of the combination that is being judged."""

    @cached_property
    def site(self) -> JudgeSite:
        series, root = self.series, self.repository.root
        carried = series.directory / CARRY
        if self.config.carry and not carried.exists():  # They were cleaned away, or the series ran elsewhere.
            if changed := series.evaluator.differences(self.repository, series.base, root):
                raise SetupError(f"The evaluator is no longer that of series {series.id}: {changed[0]} has changed.")
            partial_copy = carried.with_suffix(".part")
            remove(partial_copy)
            carried_files.copy(root, partial_copy, self.config.carry)
            partial_copy.rename(carried)
        return JudgeSite(repository=root, folder=work_folder(series), carried=carried, owner=series.id)

    @property
    def budget(self) -> Budget:
        return Budget(self.series, self.clock.now())

    def ask(self) -> JudgeRequest | Assignment | None:
        """Returns work that can start now. None, with no work under way, means that the search has ended."""
        series = self.series
        if not series.baseline:
            return None if self._judging else self._dispatch(self._baseline_request())
        if not self._is_busy:
            self._collect_unrecorded()
        if self.lineage.needs_rebuild and (not series.stopped or self.lineage.pending):
            if self._is_busy:
                return None
            if request := self._rebuild_best():
                return self._dispatch(request)
        if request := self._next_request():
            return self._dispatch(request)
        if series.stopped:
            return None
        if not self._is_busy:
            faults.wait_for_provider(series)
        reason = self._stop_reason()
        if not reason:
            return self.assign() if self._has_room() else None
        if self._is_busy:
            return None
        request = self._combination_request(last_chance=True) if reason in _LAST_CHANCE else None
        if request:
            return self._dispatch(request)
        self.record(faults.stop_record(series, reason))
        return None

    @defer_signals()
    def tell(self, answer: Judgment | Proposal, work: JudgeRequest | Assignment) -> None:
        """Records the answer to a piece of work that `ask` returned."""
        if isinstance(work, Assignment):
            assert isinstance(answer, Proposal)
            del self._proposing[work.number]
            self._on_proposal(work.number, replace(answer, base=answer.base or work.best))
        else:
            assert isinstance(answer, Judgment)
            del self._judging[work.trial]
            self._on_judgment(work, answer)
            self._remove_unrecorded(work.trial)

    def interrupt(self, why: Stopped | None = None) -> None:
        """Ends the search. What proposers had finished, or had edited so far, is recorded without being judged."""
        self.recall()
        self._collect_unrecorded()
        for number, edits in runner.unrecorded_proposals(self.series.directory, finished=False).items():
            if number in self._numbers_in_use:
                continue
            unfinished = self._commit_proposal(number, edits)
            if unfinished.commit:
                self._discard(unfinished, Verdict(reason="interrupted", detail="the proposer was interrupted"))
        for proposed in list(self.lineage.pending.values()):
            self._discard(proposed, Verdict(reason="interrupted", detail="it was not judged"))
        if not self.series.stopped:
            self.record(why or Stopped(reason="interrupted"))

    def recall(self) -> None:
        """Gives up on the work under way. It is handed out again, with its whole time."""
        self._proposing.clear()
        self._judging.clear()
        self._began.clear()
        self._combining = []

    def record(self, *records: Record) -> None:
        """Appends the records to the ledger, stamped with the series' clock, and tells the listeners."""
        series = self.series
        series.refresh()
        elapsed = max(self.clock.now(), series.elapsed)
        stamped = [record.model_copy(update={"elapsed": elapsed}) for record in records]
        series.ledger.append(*stamped)
        series.refresh()
        for record in stamped:
            progress.recorded(series, record)

    def keep_ref(self, name: str, commit: str) -> None:
        """Points one of the series' refs at the commit, which keeps `git gc` from pruning it."""
        self.repository.set_ref(commits.ref(self.series, name), commit)

    def update_branch(self) -> str | None:
        """Brings the branch and the `best` ref into line with the ledger. Returns a warning if the branch stayed."""
        self.keep_ref("best", self.lineage.best)
        warning = commits.place_branch(self.series, self.repository, self.series.branch_tip)
        if warning:
            progress.note(warning)
        return warning

    def write_results_table(self) -> None:
        (self.series.directory / results_tsv.FILE).write_text(results_tsv.render(self.series), encoding="utf-8")

    # Handing out work

    @property
    def _is_busy(self) -> bool:
        return bool(self._proposing or self._judging)

    @property
    def _numbers_in_use(self) -> set[int]:
        return {trial.number for trial in self.lineage.trials} | self.lineage.pending.keys() | self._proposing.keys()

    @property
    def _trials_under_way(self) -> int:
        return len(self._proposing) + len(self.lineage.pending)

    def _stop_reason(self) -> StopReason | None:
        if reason := self.budget.stop_reason(self._trials_under_way):
            return reason
        return "exhausted" if self.policy.is_exhausted(self.lineage) and not self._next_conflict() else None

    def _has_room(self) -> bool:
        """Whether another proposer may start, without proposals piling up in front of the judges."""
        parallel = self.config.proposer.parallel
        in_flight = self._trials_under_way + (1 if self._combining else 0)
        if len(self._proposing) >= parallel or in_flight >= parallel + self.judges - 1:
            return False
        if self._is_busy and faults.provider_back_at(self.series) > time.time():
            return False
        return self.budget.share(self._proposing.values()) is not None

    def _next_conflict(self) -> Trial | None:
        """Returns a trial that ended in a conflict, and that no proposer has been asked to try again."""
        retried = {proposed.retry_of for proposed in self.lineage.proposals.values()} | self.briefs.retried
        conflicts = (trial for trial in self.lineage.trials if trial.reason == "conflict")
        return next((trial for trial in conflicts if trial.number not in retried), None)

    def _seconds_allowed(self, already_spent: float = 0.0) -> float:
        budget = self.budget
        return min(budget.limits.trial_timeout - already_spent, budget.search_ends - budget.now)

    def assign(self) -> Assignment:
        """Starts the next trial. `ask` calls this once the budget allows it."""
        budget = self.budget
        number = _first_free(1, self._numbers_in_use)
        cost, tokens = budget.share(self._proposing.values()) or (0, 0)
        choice = self.policy.choose(self.lineage, [assignment.best for assignment in self._proposing.values()])
        self._began[number] = self.clock.now()
        self._proposing[number] = Assignment(
            evaluator=self.series.evaluator,
            site=self.site,
            directory=self.series.directory,
            number=number,
            copy_number=_first_free(0, {assignment.copy_number for assignment in self._proposing.values()}),
            best=choice.commit,
            to_beat=self.lineage.best,
            seconds=self._seconds_allowed(),
            cost_left=cost,
            tokens_left=tokens,
            **self.briefs.assignment_fields(number, budget.left(), self._next_conflict(), choice),
        )
        return self._proposing[number]

    def _dispatch(self, request: JudgeRequest) -> JudgeRequest:
        self._judging[request.trial] = request
        return request

    def _baseline_request(self) -> JudgeRequest:
        seconds = (self.config.budget.time or math.inf) - self.clock.now()
        return JudgeRequest.of_baseline(self.series.evaluator, seconds=seconds)

    def _rebuild_best(self) -> JudgeRequest | None:
        """Makes a new best of the keeps that were not dropped. Returns a request if it must be measured first."""
        series = self.series
        commit, left_over = commits.stack(series, self.repository, self.lineage.standing)
        if left_over:
            detail = "it does not apply without a change that was dropped"
            self.record(
                *(Revoked(number=keep.number, reason=DropReason.DEPENDENT, detail=detail) for keep in left_over)
            )
            return self._rebuild_best()
        if commit == series.base or self.lineage.summary(commit):
            self._on_rebuilt(commit, Judgment())
            return None
        # The brief, the target and a method that makes one run all need the values of the best.
        self.keep_ref(f"stack-{commit[:10]}", commit)
        request = candidates.request_for(series, 0, commit, self._seconds_allowed())
        against_baseline = {"reference": series.base, "anchor": series.base, "recorded": {}}
        return request.model_copy(update={"name": REBUILD, "label": REBUILD, **against_baseline})

    def _next_request(self) -> JudgeRequest | None:
        while len(self._judging) < self.judges:
            request = None if self.series.stopped else self._combination_request(last_chance=False)
            if request:
                return request
            unassigned = [proposed for number, proposed in self.lineage.pending.items() if number not in self._judging]
            if not unassigned:
                break
            if request := self._request_or_discard(unassigned[0]):
                return request
        return None

    def _request_or_discard(self, proposed: Proposed) -> JudgeRequest | None:
        """Returns the request to judge a proposal, unless its verdict can be recorded without any run."""
        proposing_seconds = proposed.elapsed - proposed.began if proposed.number in self._began else 0.0
        targets = self.policy.rebase_targets(self.lineage, proposed)
        if rebased := candidates.rebase(self.repository, proposed, targets):
            proposed = rebased.model_copy(update={"began": self.clock.now() - proposing_seconds})
            self.record(proposed)
            self.keep_ref(f"trial-{proposed.number}", proposed.commit or proposed.reference)
        parents = self.policy.parents(self.lineage)
        if verdict := candidates.verdict_without_judging(self.lineage, self.repository, proposed, parents):
            self._discard(proposed, verdict)
            return None
        assert proposed.commit
        seconds = self._seconds_allowed(proposing_seconds)
        request = candidates.request_for(self.series, proposed.number, proposed.commit, seconds, proposed.reference)
        # Small gains need no combining where they can be built on.
        return request.model_copy(update={"banks": self.config.combine and not self.policy.builds_on_discards})

    def _combination_request(self, *, last_chance: bool) -> JudgeRequest | None:
        if self._combining or self._seconds_allowed() <= 0:
            return None
        chosen = combination.choose(self.series, self.repository, last_chance=last_chance)
        if not chosen:
            return None
        self._combining = chosen.numbers
        name = f"combination-{len(self.lineage.combinations) + 1}"
        self.keep_ref(name, chosen.commit)
        request = candidates.request_for(self.series, chosen.numbers[-1], chosen.commit, self._seconds_allowed())
        return request.model_copy(update={"name": name, "label": COMBINATION})

    # Taking answers

    def _collect_unrecorded(self) -> None:
        """Takes the proposals that were finished, and paid for, but that a crash kept from the ledger."""
        for number, proposal in runner.unrecorded_proposals(self.series.directory, finished=True).items():
            recorded = self._numbers_in_use
            if _is_done(proposal):
                answers = self.lineage.exhausted
                recorded |= {answer.number for answer in answers if answer.reference in (None, proposal.base)}
            if number not in recorded and (not proposal.tree or self.repository.has(proposal.tree)):
                self._on_proposal(number, proposal)

    def _remove_unrecorded(self, number: int) -> None:
        remove(self.series.directory / UNRECORDED / str(number))

    def _on_proposal(self, number: int, proposal: Proposal) -> None:
        if faults.is_provider_fault(proposal):
            self.record(*faults.records_for(self.budget, proposal))
        elif _is_done(proposal):
            self.record(Exhausted(number=number, reference=proposal.base, usage=proposal.usage))
        else:
            self.record(self._commit_proposal(number, proposal))
        self._remove_unrecorded(number)

    def _commit_proposal(self, number: int, proposal: Proposal) -> Proposed:
        began = self._began.get(number, self.clock.now())
        proposed = candidates.as_record(self.repository, number, proposal, proposal.base or self.lineage.best, began)
        if proposed.commit:
            self.keep_ref(f"trial-{number}", proposed.commit)
        return proposed

    def _on_judgment(self, request: JudgeRequest, judgment: Judgment) -> None:
        if request.purpose == "baseline":
            self._on_baseline(judgment)
            return
        if request.label == REBUILD:
            self._on_rebuilt(request.candidate, judgment)
            return
        assert judgment.verdict
        combined = self._combining
        if request.label == COMBINATION:
            self._combining = []
        if judgment.verdict.decision == "keep" and request.reference != self.lineage.best:
            progress.note(f"The best has moved, so trial {request.trial} is judged again.")
        elif request.label == COMBINATION:
            self._on_combination(request, combined, judgment)
        else:
            self._record_trial(
                self.lineage.pending[request.trial], judgment, request.reference if request.parent else None
            )

    def _on_baseline(self, judgment: Judgment) -> None:
        calibration = judgment.calibration
        assert calibration
        limits = time_limits.derive(self.config, calibration, self.clock.now())
        warnings = calibration.warnings + worker_pool.noise_warnings(self.config, calibration)
        baseline = Baseline(**dict(calibration) | {"warnings": warnings}, limits=limits)
        self.record(Measurements(stage="baseline", number=0, rows=judgment.measurements), baseline)
        self.update_branch()

    def _on_rebuilt(self, commit: str, judgment: Judgment) -> None:
        if judgment.measurements:
            number = len(self.series.verifications)
            self.record(Measurements(stage="rebuild", number=number, rows=judgment.measurements))
        keeps = [keep.number for keep in self.lineage.standing]
        self.record(Rebuilt(commit=commit, keeps=keeps, summary=judgment.verdict.summary if judgment.verdict else None))
        self.update_branch()
        progress.note(f"The search continues from {commit[:10]}, without the changes that were dropped.")

    def _on_combination(self, request: JudgeRequest, numbers: list[int], judgment: Judgment) -> None:
        assert judgment.verdict
        changes = dict(judgment.verdict) | {
            "reference": request.reference,
            "commit": request.candidate,
            "tree": self.repository.tree(request.candidate),
            "combines": numbers,
            "elapsed": self.clock.now(),
        }
        trial = self.lineage.near_misses[request.trial].model_copy(update=changes)
        measurements = Measurements(stage="combination", number=trial.number, rows=judgment.measurements)
        self.record(measurements, Combined(trial=trial))
        self.write_results_table()
        self.update_branch()

    def _discard(self, proposed: Proposed, verdict: Verdict) -> None:
        self._record_trial(proposed, Judgment(verdict=verdict))

    @defer_signals()
    def _record_trial(self, proposed: Proposed, judgment: Judgment, against: str | None = None) -> None:
        series, verdict = self.series, judgment.verdict
        assert verdict
        proposal_fields = proposed.model_dump(include={"number", "hypothesis", "reference", "commit", "tree", "usage"})
        texts = {"detail": plain(verdict.detail), "output": verdict.output[-candidates.KEPT_OUTPUT :]}
        seconds = self.clock.now() - proposed.began
        trial = Trial(**dict(verdict) | texts, **proposal_fields, against=against, seconds=seconds)
        if trial.decision == "keep" or (self.policy.builds_on_discards and trial.can_be_parent):
            commit = commits.commit_with_evidence(series, self.repository, trial)
            self.keep_ref(f"trial-{trial.number}", commit)
            trial = trial.model_copy(update={"commit": commit})
        if judgment.measurements:
            self.record(Measurements(stage="trial", number=trial.number, rows=judgment.measurements), trial)
        else:
            self.record(trial)
        results_tsv.append_row(series, trial)
        self._save_output(trial.number, verdict)
        if trial.decision == "keep":
            self.update_branch()

    def _save_output(self, number: int, verdict: Verdict) -> None:
        output = verdict.output or (verdict.summary.output if verdict.summary else "")
        if output:
            folder = self.series.directory / "output"
            folder.mkdir(exist_ok=True)
            (folder / f"trial-{number}.txt").write_text(output, errors="replace")


def _is_done(proposal: Proposal) -> bool:
    return proposal.hypothesis.strip() == DONE and not proposal.failure


def _first_free(start: int, taken: Container[int]) -> int:
    return next(number for number in itertools.count(start) if number not in taken)

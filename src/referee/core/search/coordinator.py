"""Hands out a series' work and takes the answers. It alone writes the ledger and the refs, and it owns the budget."""

import itertools
import math
import time
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.judging.request import JudgeRequest, JudgeSite, Judgment
from referee.core.ledger import spending
from referee.core.ledger.folder import CARRY, UNRECORDED, work_folder
from referee.core.ledger.records import Baseline, Combined, Measurements, Proposed, Record, Stopped, Trial
from referee.core.ledger.series import Series
from referee.core.model.text import plain
from referee.core.model.values import Usage, Verdict
from referee.core.proposers import DONE, Proposal, runner
from referee.core.proposers.runner import Assignment
from referee.core.report import results_tsv
from referee.core.search import candidates, combination, commits, time_limits, trouble, worker_pool
from referee.core.search.brief_builder import BriefBuilder
from referee.core.search.budget import Budget
from referee.core.system import progress
from referee.core.system.clock import Clock
from referee.core.system.git import Repository
from referee.core.system.home import remove
from referee.core.system.signals import defer_signals
from referee.core.workspace import carried_files

COMBINATION = "combination"
_LAST_CHANCE = ("exhausted", "stall", "trials", "cost", "time")
"""The ends of a search at which the near misses are tried together once more."""


class Coordinator:
    def __init__(self, series: Series, *, going_on: bool = False) -> None:
        """`going_on`: the series has been running since its last record, so that time counts."""
        self.series, self.config = series, series.config
        self.repository = Repository.open(Path(series.started.repository))
        self.clock = Clock(series.elapsed + going_on * max((datetime.now(UTC) - series.updated).total_seconds(), 0))
        self.judges = 1
        """How many cases may be out at once."""
        self._proposing: dict[int, Assignment] = {}
        self._judging: dict[int, JudgeRequest] = {}
        """Both by trial number."""
        self._began: dict[int, float] = {}
        self._together: list[int] = []
        """The near misses of the combination that is out."""
        self._done: list[Usage | None] = []
        """What each proposer that had no more ideas was paid."""
        self._briefing = BriefBuilder(series, self.repository)

    @cached_property
    def site(self) -> JudgeSite:
        series, root = self.series, self.repository.root
        work, carried = work_folder(series), series.directory / CARRY
        if self.config.carry and not carried.exists():  # cleaned away, or the series came from another machine
            if changed := series.evaluator.differences(self.repository, series.base, root):
                raise SetupError(f"The evaluator is no longer that of series {series.id}: {changed[0]} has changed.")
            remove(part := carried.with_suffix(".part"))
            carried_files.copy(root, part, self.config.carry)
            part.rename(carried)  # whole or not at all
        return JudgeSite(repository=root, folder=work, carried=carried, owner=series.id)

    @property
    def budget(self) -> Budget:
        return Budget(self.series, self.clock.now())

    def ask(self) -> JudgeRequest | Assignment | None:
        """What can be begun now. None with nothing under way means that the search has ended."""
        series = self.series
        if not series.baseline:
            seconds = (self.config.budget.time or math.inf) - self.clock.now()
            return None if self._judging else self._out(JudgeRequest.of_baseline(series.evaluator, seconds=seconds))
        if not self._under_way:
            self._take_left_behind()
        if case := self._next_case():
            return self._out(case)
        if series.stopped:
            return None
        if not (under_way := self._under_way):
            trouble.wait(series, trouble.back_at(series))
        reason = self.budget.stop_reason(len(self._proposing) + len(series.waiting))
        if not (reason := reason or ("exhausted" if self._done and not self._clashed() else None)):
            return self._assignment() if self._has_room() else None
        if under_way:
            return None
        if reason in _LAST_CHANCE and (case := self._combination(last=True)):
            return self._out(case)
        self.record(trouble.ending(series, reason).model_copy(update={"usage": spending.total(self._done)}))
        return None

    @defer_signals()
    def tell(self, answer: Judgment | Proposal, work: JudgeRequest | Assignment | None = None) -> None:
        """`work` is what it answers, where several things are under way."""
        if not work:
            work = (
                next(iter(self._judging.values()))
                if isinstance(answer, Judgment)
                else self._proposing[max(self._proposing)]
            )
        if isinstance(work, Assignment):
            assert isinstance(answer, Proposal)
            del self._proposing[work.number]
            self._on_proposal(work.number, replace(answer, base=answer.base or work.best))
        else:
            assert isinstance(answer, Judgment)
            self._on_judgment(self._judging.pop(work.trial), answer)
            remove(self.series.directory / UNRECORDED / str(work.trial))

    def interrupt(self, why: Stopped | None = None) -> None:
        """Ends the search. What proposers had edited, or had finished, is recorded unjudged."""
        series = self.series
        self.recall()
        self._take_left_behind()
        for number, edits in runner.unrecorded_proposals(series.directory, finished=False).items():
            if number not in self._numbers and (unfinished := self._proposed(number, edits)).commit:
                verdict = Verdict(reason="interrupted", detail="the proposer was interrupted")
                self._conclude(unfinished, Judgment(verdict=verdict))
        for proposed in list(series.waiting.values()):
            self._conclude(proposed, Judgment(verdict=Verdict(reason="interrupted", detail="it was not judged")))
        if not series.stopped:
            self.record(why or Stopped(reason="interrupted"))

    def recall(self) -> None:
        """No answer will come for what is under way. It is handed out anew, with its whole time."""
        self._proposing, self._judging, self._began, self._together = {}, {}, {}, []

    def record(self, *records: Record) -> None:
        series = self.series
        series.refresh()
        stamped = [record.model_copy(update={"elapsed": max(self.clock.now(), series.elapsed)}) for record in records]
        series.ledger.append(*stamped)
        series.refresh()
        for record in stamped:
            progress.recorded(series, record)

    def keep_ref(self, name: str, commit: str) -> None:
        self.repository.set_ref(commits.ref(self.series, name), commit)

    def point_at(self, commit: str) -> str | None:
        """Moves the series' refs and its branch. Gives a warning if the branch could not follow."""
        self.keep_ref("best", self.series.best)
        if warning := commits.place_branch(self.series, self.repository, commit):
            progress.note(warning)
        return warning

    @property
    def _under_way(self) -> bool:
        return bool(self._proposing or self._judging)

    @property
    def _numbers(self) -> set[int]:
        return {*(trial.number for trial in self.series.trials), *self.series.waiting, *self._proposing}

    def _has_room(self) -> bool:
        parallel, begun = self.config.proposer.parallel, len(self._proposing) + len(self.series.waiting)
        free = len(self._proposing) < parallel and begun + bool(self._together) < parallel + self.judges - 1
        due = not self._under_way or trouble.back_at(self.series) <= time.time()
        return free and due and self.budget.share(self._proposing.values()) is not None

    def _clashed(self) -> Trial | None:
        """A conflict whose idea no proposer has been given yet."""
        asked: list[Proposed | Assignment] = [*self.series.proposals.values(), *self._proposing.values()]
        given = {each.retry_of for each in asked} | self._briefing.given
        return next(
            (each for each in self.series.trials if each.reason == "conflict" and each.number not in given), None
        )

    def _seconds(self, spent: float = 0.0) -> float:
        budget = self.budget
        return min(budget.limits.trial_timeout - spent, budget.search_ends - budget.now)

    def _assignment(self) -> Assignment:
        series, budget, taken = self.series, self.budget, self._numbers
        number = next(each for each in itertools.count(1) if each not in taken)
        copy = next(
            each for each in itertools.count() if each not in (work.copy_number for work in self._proposing.values())
        )
        cost, tokens = budget.share(self._proposing.values()) or (0, 0)
        self._began[number] = self.clock.now()
        self._proposing[number] = Assignment(
            evaluator=series.evaluator,
            site=self.site,
            directory=series.directory,
            number=number,
            copy_number=copy,
            best=series.best,
            seconds=self._seconds(),
            cost_left=cost,
            tokens_left=tokens,
            **self._briefing.of(number, budget.left(), self._clashed()),
        )
        return self._proposing[number]

    def _take_left_behind(self) -> None:
        for number, proposal in runner.unrecorded_proposals(self.series.directory, finished=True).items():
            if number not in self._numbers and (not proposal.tree or self.repository.has(proposal.tree)):
                self._on_proposal(number, proposal)

    def _on_proposal(self, number: int, proposal: Proposal) -> None:
        if trouble.is_trouble(proposal):
            self.record(*trouble.met(self.budget, proposal)[: 1 if self.series.stopped else None])
        elif proposal.hypothesis.strip() == DONE and not proposal.failure:
            self._done.append(proposal.usage)
        else:
            self.record(self._proposed(number, proposal))
        remove(self.series.directory / UNRECORDED / str(number))

    def _proposed(self, number: int, proposal: Proposal) -> Proposed:
        began = self._began.get(number, self.clock.now())
        proposed = candidates.proposed(self.repository, number, proposal, proposal.base or self.series.best, began)
        if proposed.commit:
            self.keep_ref(f"trial-{number}", proposed.commit)
        return proposed

    def _out(self, case: JudgeRequest) -> JudgeRequest:
        self._judging[case.trial] = case
        return case

    def _next_case(self) -> JudgeRequest | None:
        series = self.series
        while len(self._judging) < self.judges:
            if not series.stopped and (case := self._combination(last=False)):
                return case
            if not (
                proposed := next((each for each in series.waiting.values() if each.number not in self._judging), None)
            ):
                break
            spent = proposed.elapsed - proposed.began if proposed.number in self._began else 0.0
            if moved := candidates.rebased(self.repository, proposed, series.best):
                proposed = moved.model_copy(update={"began": self.clock.now() - spent})
                self.record(proposed)
                self.keep_ref(f"trial-{proposed.number}", proposed.commit or series.best)
            if verdict := candidates.without_judging(series, proposed):
                self._conclude(proposed, Judgment(verdict=verdict))
            else:
                assert proposed.commit
                return candidates.case(series, proposed.number, proposed.commit, self._seconds(spent))
        return None

    def _combination(self, *, last: bool) -> JudgeRequest | None:
        series = self.series
        if self._together or self._seconds() <= 0 or not (due := combination.due(series, self.repository, last=last)):
            return None
        self._together, name = [part.number for part in due[0]], f"combination-{len(series.combinations) + 1}"
        self.keep_ref(name, due[1])
        case = candidates.case(series, self._together[-1], due[1], self._seconds())
        return case.model_copy(update={"name": name, "label": COMBINATION, "banks": False})

    def _on_judgment(self, case: JudgeRequest, answer: Judgment) -> None:
        series, verdict = self.series, answer.verdict
        together = []
        if case.label == COMBINATION:
            together, self._together = self._together, []
        if found := answer.calibration:
            limits = time_limits.derive(self.config, found, self.clock.now())
            warnings = [*found.warnings, *worker_pool.warnings(self.config, found)]
            measured = Measurements(stage="baseline", number=0, rows=answer.measurements)
            self.record(measured, Baseline(**dict(found) | {"warnings": warnings}, limits=limits))
            self.point_at(series.best)
        elif verdict and verdict.decision == "keep" and case.reference != series.best:
            progress.note(f"The best has moved, so trial {case.trial} is judged again.")
        elif verdict and together:
            own = series.near_misses[case.trial]
            fields: dict[str, object] = {"reference": case.reference, "commit": case.candidate, "combines": together}
            fields |= {"tree": self.repository.tree(case.candidate), "elapsed": self.clock.now()}
            trial = own.model_copy(update=dict(verdict) | fields)
            measured = Measurements(stage="combination", number=trial.number, rows=answer.measurements)
            self.record(measured, Combined(trial=trial))
            (series.directory / results_tsv.FILE).write_text(results_tsv.render(series), encoding="utf-8")
            self.point_at(series.best)
        else:
            self._conclude(series.waiting[case.trial], answer)

    @defer_signals()
    def _conclude(self, proposed: Proposed, judgment: Judgment) -> None:
        series, verdict = self.series, judgment.verdict
        assert verdict
        shared = proposed.model_dump(include={"number", "hypothesis", "reference", "commit", "tree", "usage"})
        judged = dict(verdict) | {"detail": plain(verdict.detail), "output": verdict.output[-candidates.KEPT_OUTPUT :]}
        trial = Trial(**judged, **shared, seconds=self.clock.now() - proposed.began)
        if trial.decision == "keep":
            commit = commits.commit_keep(series, self.repository, trial)
            self.keep_ref(f"trial-{trial.number}", commit)
            trial = trial.model_copy(update={"commit": commit})
        rows = judgment.measurements
        self.record(*[Measurements(stage="trial", number=trial.number, rows=rows)] * bool(rows), trial)
        results_tsv.append_row(series, trial)
        if output := verdict.output or (verdict.summary and verdict.summary.output):
            (series.directory / "output").mkdir(exist_ok=True)
            (series.directory / f"output/trial-{trial.number}.txt").write_text(output, errors="replace")
        if trial.decision == "keep":
            self.point_at(series.best)

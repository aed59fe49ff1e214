"""Hands out a series' work and takes the answers. It alone writes the ledger and the refs, and it owns the budget."""

import math
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.judging.case import Case, Judgment, Site
from referee.core.ledger.earlier import earlier_trials
from referee.core.ledger.folder import CARRY, UNRECORDED, work_folder
from referee.core.ledger.records import Baseline, Measurements, Proposed, Record, Stopped, Trial
from referee.core.ledger.series import Series
from referee.core.model.text import one_line, plain
from referee.core.model.values import StopReason, Usage, Verdict
from referee.core.proposers import DONE, Proposal, asking, brief
from referee.core.proposers.asking import Assignment
from referee.core.report import table
from referee.core.search import history, time_limits, trouble
from referee.core.search.budget import Budget
from referee.core.system import progress
from referee.core.system.clock import Clock
from referee.core.system.git import Repository
from referee.core.system.home import remove
from referee.core.system.signals import held_back
from referee.core.workspace import carry

KEPT_OUTPUT = 3000
_UNJUDGED = ("interrupted", "proposer_failed", "no_change", "scope", "duplicate")


class Coordinator:
    def __init__(self, series: Series, *, going_on: bool = False) -> None:
        """`going_on`: the series has been running since its last record, so that time counts."""
        self.series, self.config = series, series.config
        self.repository = Repository.open(Path(series.started.repository))
        self.clock = Clock(series.elapsed + going_on * max((datetime.now(UTC) - series.updated).total_seconds(), 0))
        self._began = self.clock.now()
        """When the trial under way did."""

    @cached_property
    def site(self) -> Site:
        series, root = self.series, self.repository.root
        work, carried = work_folder(series), series.directory / CARRY
        if self.config.carry and not carried.exists():  # cleaned away, or the series came from another machine
            if changed := series.evaluator.differences(self.repository, series.base, root):
                raise SetupError(f"The evaluator is no longer that of series {series.id}: {changed[0]} has changed.")
            remove(part := carried.with_suffix(".part"))
            carry.copy(root, part, self.config.carry)
            part.rename(carried)  # whole or not at all
        return Site(repository=root, folder=work, carried=carried, owner=series.id)

    @property
    def budget(self) -> Budget:
        return Budget(self.series, self.clock.now())

    def ask(self) -> Case | Assignment | None:
        """What is to be done next. None once the search has ended."""
        series = self.series
        if not series.baseline:
            seconds = (self.config.budget.time or math.inf) - self.clock.now()
            return Case.of_baseline(series.evaluator, seconds=seconds)
        if proposed := series.pending:
            if not (verdict := self._without_judging(proposed)):
                return self._case(proposed)
            self._conclude(proposed, Judgment(verdict=verdict))
        if not series.stopped:
            trouble.wait(series, trouble.back_at(series))
            if reason := self.budget.stop_reason():
                self.record(trouble.ending(series, reason))
        return None if series.stopped else self._assignment()

    @held_back()
    def tell(self, answer: Judgment | Proposal) -> None:
        if isinstance(answer, Proposal):
            if trouble.is_trouble(answer):
                self.record(*trouble.met(self.budget, answer))
            elif answer.hypothesis.strip() == DONE and not answer.failure:
                self.stop("exhausted", usage=answer.usage)
            else:
                self.record(self._proposed(answer))
        elif found := answer.calibration:
            limits = time_limits.derive(self.config, found, self.clock.now())
            measured = Measurements(stage="baseline", number=0, rows=answer.measurements)
            self.record(measured, Baseline(**dict(found), limits=limits))
            self.point_at(self.series.best)
        else:
            assert self.series.pending
            self._conclude(self.series.pending, answer)
        remove(self.series.directory / UNRECORDED)

    def interrupt(self, why: Stopped | None = None) -> None:
        """Ends the search. What a proposer had edited, or had finished, is recorded unjudged."""
        series = self.series
        if not (series.stopped or series.pending):
            proposal, finished = asking.left_behind(series.directory, len(series.trials) + 1)
            if proposal and finished:
                self.tell(proposal)
            elif proposal and (unfinished := self._proposed(proposal)).commit:
                verdict = Verdict(reason="interrupted", detail="the proposer was interrupted")
                self._conclude(unfinished, Judgment(verdict=verdict))
        if series.pending:
            self._conclude(series.pending, Judgment(verdict=Verdict(reason="interrupted", detail="it was not judged")))
        if not series.stopped:
            self.record(why or Stopped(reason="interrupted"))

    def restart_trial(self) -> None:
        """After trouble, the trial under way has its whole time again."""
        self._began = self.clock.now()

    def record(self, *records: Record) -> None:
        series = self.series
        series.refresh()
        stamped = [record.model_copy(update={"elapsed": max(self.clock.now(), series.elapsed)}) for record in records]
        series.ledger.append(*stamped)
        series.refresh()
        for record in stamped:
            progress.recorded(series, record)

    def stop(self, reason: StopReason, error: str | None = None, usage: Usage | None = None) -> None:
        if not self.series.stopped:
            self.record(Stopped(reason=reason, error=error, usage=usage))

    def keep_ref(self, name: str, commit: str) -> None:
        self.repository.set_ref(history.ref(self.series, name), commit)

    def point_at(self, commit: str) -> str | None:
        """Moves the series' refs and its branch. Gives a warning if the branch could not follow."""
        self.keep_ref("best", self.series.best)
        if warning := history.place_branch(self.series, self.repository, commit):
            progress.note(warning)
        return warning

    @cached_property
    def _recalled(self) -> list[Trial]:
        """What earlier series tried. Read once, since that parses their ledgers."""
        return earlier_trials(self.series)

    def _trial_seconds(self) -> float:
        budget = self.budget
        return min(self._began + budget.limits.trial_timeout, budget.search_ends) - budget.now

    def _assignment(self) -> Assignment:
        series, budget, self._began = self.series, self.budget, self.clock.now()
        reads = not self.config.proposer.patches
        return Assignment(
            evaluator=series.evaluator,
            site=self.site,
            directory=series.directory,
            number=len(series.trials) + 1,
            best=series.best,
            brief=brief.write(series, self.repository, budget.left(), self._recalled) if reads else "",
            seconds=self._trial_seconds(),
            cost_left=budget.config.cost - budget.spent.cost,
            tokens_left=budget.config.tokens - budget.spent.tokens,
        )

    def _proposed(self, proposal: Proposal) -> Proposed:
        """Commits the candidate under its ref."""
        number, best, tree, commit = len(self.series.trials) + 1, self.series.best, proposal.tree, None
        hypothesis = one_line(proposal.hypothesis, 1000) or "(no hypothesis given)"
        if tree and tree != self.repository.tree(best):
            commit = self.repository.commit(tree, best, f"{one_line(hypothesis, 72)}\n\nHypothesis: {hypothesis}\n")
            self.keep_ref(f"trial-{number}", commit)
        return Proposed(
            number=number,
            hypothesis=hypothesis,
            reference=best,
            commit=commit,
            tree=tree,
            usage=proposal.usage,
            failure=proposal.failure and one_line(proposal.failure, 1000),
            output=plain(proposal.output)[-KEPT_OUTPUT:],
            began=self._began,
        )

    def _without_judging(self, proposed: Proposed) -> Verdict | None:
        if proposed.failure:
            return Verdict(reason="proposer_failed", detail=proposed.failure, output=proposed.output)
        if not proposed.commit:
            return Verdict(reason="no_change", detail="it changes nothing")
        for trial in self.series.trials:
            if (trial.tree, trial.reference) == (proposed.tree, proposed.reference) and trial.reason not in _UNJUDGED:
                detail = f"trial {trial.number} judged the same tree against the same best"
                lines = trial.model_dump(include={"lines_added", "lines_removed"})
                return Verdict(reason="duplicate", detail=detail, **lines)
        return None

    def _case(self, proposed: Proposed) -> Case:
        series = self.series
        assert proposed.commit
        summary = series.gains[-1].summary if series.gains else None
        return Case(
            evaluator=series.evaluator,
            reference=proposed.reference,
            candidate=proposed.commit,
            purpose="trial",
            name=f"trial-{proposed.number}",
            seconds=self._trial_seconds(),
            method=series.method.name,
            anchor=series.last_gain,
            witnesses=series.witnesses,
            recorded={workload: [value] for workload, value in summary.values.items()} if summary else {},
        )

    @held_back()
    def _conclude(self, proposed: Proposed, judgment: Judgment) -> None:
        series, verdict = self.series, judgment.verdict
        assert verdict
        shared = proposed.model_dump(include={"number", "hypothesis", "reference", "commit", "tree", "usage"})
        judged = dict(verdict) | {"detail": plain(verdict.detail), "output": verdict.output[-KEPT_OUTPUT:]}
        trial = Trial(**judged, **shared, seconds=self.clock.now() - proposed.began)
        if trial.decision == "keep":
            commit = history.commit_keep(series, self.repository, trial)
            self.keep_ref(f"trial-{trial.number}", commit)
            trial = trial.model_copy(update={"commit": commit})
        rows = judgment.measurements
        self.record(*[Measurements(stage="trial", number=trial.number, rows=rows)] * bool(rows), trial)
        table.append_row(series, trial)
        if output := verdict.output or (verdict.summary and verdict.summary.output):
            (series.directory / "output").mkdir(exist_ok=True)
            (series.directory / f"output/trial-{trial.number}.txt").write_text(output, errors="replace")
        if trial.decision == "keep":
            self.point_at(series.best)

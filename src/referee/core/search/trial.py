"""One trial: a proposal becomes a commit, and its verdict reaches the ledger."""

from collections.abc import Iterator
from contextlib import contextmanager

from referee.configs.errors import SetupError
from referee.core.judging.judge import Case
from referee.core.ledger.records import Measurements, Proposed, Trial
from referee.core.model.text import one_line, plain
from referee.core.model.values import Verdict
from referee.core.proposers import DONE, Proposal, Request, brief
from referee.core.report import table
from referee.core.search import history
from referee.core.search.session import Session
from referee.core.system import progress
from referee.core.system.clock import OutOfTime
from referee.core.system.disk import require_room
from referee.core.system.signals import held_back

KEPT_OUTPUT = 3000
_UNJUDGED = ("interrupted", "proposer_failed", "no_change", "scope", "duplicate")


@contextmanager
def under_way(session: Session) -> Iterator[None]:
    """Sets the trial's deadline. A candidate that a signal or a cancel catches unjudged is recorded as such."""
    budget = session.budget
    session.shell.deadline = min(budget.now + budget.limits.trial_timeout, budget.search_ends)
    try:
        yield
    except BaseException as error:
        with held_back(deliver=False):
            session.series.refresh()
            if not isinstance(error, Exception) and (pending := session.series.pending):
                conclude(session, pending, Verdict(reason="interrupted", detail="it was not judged"))
        raise


def propose(session: Session) -> None:
    """Commits the next candidate under its ref, or ends the search if the proposer has no more ideas."""
    series, began = session.series, session.clock.now()
    number, best, spent = len(series.trials) + 1, series.best, session.budget.spent
    progress.step("proposing")
    request = Request(
        trial=number,
        best=best,
        brief=lambda: brief.write(session),
        scratch=lambda: session.scratch.open(best),
        shell=session.shell,
        timeout=session.config.proposer.timeout,
        cost_left=session.config.budget.cost - spent.cost,
        tokens_left=session.config.budget.tokens - spent.tokens,
    )
    try:
        proposal = session.proposer.propose(request)
    except OutOfTime:
        proposal = Proposal("", failure="the trial's time ran out before the proposer could work")
    except SetupError as error:
        proposal = Proposal("", failure=str(error), fatal=True)
    except BaseException as error:
        if not isinstance(error, Exception):  # a signal or a cancel: what was edited so far is kept, unjudged
            with held_back(deliver=False):
                if (unfinished := _commit(session, request, Proposal(""), began)).commit:
                    conclude(session, unfinished, Verdict(reason="interrupted", detail="the proposer was interrupted"))
        raise
    if proposal.failure:
        require_room(series.directory)
    with held_back():
        if proposal.hypothesis.strip() == DONE and not proposal.failure:
            session.scratch.close()
            session.stop("exhausted", usage=proposal.usage)
        else:
            session.record(_commit(session, request, proposal, began))


def _commit(session: Session, request: Request, proposal: Proposal, began: float) -> Proposed:
    repository, hypothesis = session.repository, one_line(proposal.hypothesis, 1000) or "(no hypothesis given)"
    tree, commit = proposal.tree or session.scratch.close(), None
    if tree and tree != repository.tree(request.best):
        commit = repository.commit(tree, request.best, f"{one_line(hypothesis, 72)}\n\nHypothesis: {hypothesis}\n")
        repository.set_ref(history.ref(session.series, f"trial-{request.trial}"), commit)
    return Proposed(
        number=request.trial,
        hypothesis=hypothesis,
        reference=request.best,
        commit=commit,
        tree=tree,
        usage=proposal.usage,
        failure=proposal.failure and one_line(proposal.failure, 1000),
        fatal=proposal.fatal,
        output=plain(proposal.output)[-KEPT_OUTPUT:],
        began=began,
    )


def without_judging(proposed: Proposed) -> Verdict | None:
    if proposed.failure:
        return Verdict(reason="proposer_failed", detail=proposed.failure, output=proposed.output)
    return None if proposed.commit else Verdict(reason="no_change", detail="it changes nothing")


def case(session: Session, proposed: Proposed) -> Case:
    series = session.series
    assert series.baseline and proposed.commit
    twins = (trial for trial in series.trials if (trial.tree, trial.reference) == (proposed.tree, proposed.reference))
    summary = series.keeps[-1].summary if series.keeps else None
    return Case(
        session.bench,
        series.baseline,
        series.method,
        proposed.reference,
        proposed.commit,
        last_gain=series.last_gain,
        duplicate_of=next((trial.number for trial in twins if trial.reason not in _UNJUDGED), None),
        recorded={workload: [value] for workload, value in summary.values.items()} if summary else None,
    )


@held_back()
def conclude(session: Session, proposed: Proposed, verdict: Verdict, case: Case | None = None) -> None:
    """Safe to repeat: a verdict that has reached the ledger is not written again."""
    series, repository = session.series, session.repository
    series.refresh()
    if len(series.trials) < proposed.number:
        if verdict.decision == "discard" and verdict.reason != "interrupted":
            require_room(series.directory)  # a full disk is not the candidate's fault, and it is judged again
        shared = {
            name: getattr(proposed, name) for name in ("number", "hypothesis", "reference", "commit", "tree", "usage")
        }
        judged = dict(verdict) | {"detail": plain(verdict.detail), "output": verdict.output[-KEPT_OUTPUT:]}
        trial = Trial(**judged, **shared, seconds=session.clock.now() - proposed.began)
        if trial.decision == "keep":
            trial = trial.model_copy(update={"commit": history.commit_keep(series, repository, trial)})
            repository.set_ref(history.ref(series, f"trial-{trial.number}"), trial.commit or "")
        measured = [Measurements(stage="trial", number=trial.number, rows=case.measuring.log)] if case else []
        session.record(*measured, trial)
        table.append_row(series, trial)
        if output := verdict.output or (verdict.summary and verdict.summary.output):
            (series.directory / "output").mkdir(exist_ok=True)
            (series.directory / f"output/trial-{trial.number}.txt").write_text(output, errors="replace")
    if verdict.decision == "keep":
        session.point_at(series.best)
    if proposed.fatal:
        session.stop("failures", proposed.failure)

"""A trial, with each of its steps as a task inside it."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from referee.core.judging import judge
from referee.core.ledger.records import Proposed
from referee.core.model.values import Verdict
from referee.core.model.verdicts import Discard
from referee.core.search import trial
from referee.core.search.session import Session
from referee.core.system.clock import host_lock
from referee.tasks.policies import ON_GIT_LOCKS, backstop, remembering


@task(name="propose", task_run_name="propose-{number}", cache_policy=NO_CACHE)
def _propose(session: Session, number: int) -> None:
    trial.propose(session)


@task(name="step", task_run_name="{name}-{number}", cache_policy=NO_CACHE)
def _step(name: str, number: int, case: judge.Case) -> list[Discard | None]:
    return [judge.take_step(name, case)]  # in a list, or Prefect would take a discard for a failure


@task(name="record", task_run_name="record-{proposed.number}", cache_policy=NO_CACHE, **ON_GIT_LOCKS)
def _record(session: Session, proposed: Proposed, verdict: Verdict, case: judge.Case | None) -> None:
    trial.conclude(session, proposed, verdict, case)


@task(name="trial", task_run_name="trial-{number}", cache_policy=NO_CACHE)
def run_trial(session: Session, number: int) -> None:
    with trial.under_way(session):
        if not session.series.pending:
            _propose.with_options(timeout_seconds=backstop(session))(session, number)
        if not (proposed := session.series.pending):
            return
        verdict, case = trial.without_judging(proposed), None
        if not verdict:
            session.bench.remember = remembering(session)
            case = trial.case(session, proposed)
            with host_lock(session.clock):
                step = _step.with_options(timeout_seconds=backstop(session))
                verdict = judge.judge(case, lambda name, case: step(name, number, case)[0])
        _record(session, proposed, verdict, case)

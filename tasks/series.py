"""The baseline, and the end of a series."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from referee.core.search import ending
from referee.core.search.session import Session
from referee.core.verifying import verification
from referee.tasks.policies import ON_GIT_LOCKS


@task(name="baseline", task_run_name="baseline", cache_policy=NO_CACHE)
def measure_baseline(session: Session) -> None:
    session.measure_baseline()


@task(name="verification", task_run_name="verification", cache_policy=NO_CACHE)
def verify_result(session: Session) -> None:
    verification.verify(session)


@task(name="hand over", task_run_name="hand-over", cache_policy=NO_CACHE, **ON_GIT_LOCKS)
def hand_over(session: Session) -> None:
    ending.finish(session)

"""The beginning and the end of a series."""

from pathlib import Path
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from referee.configs.errors import SetupError
from referee.core.ledger.series import Series
from referee.core.operations import delivery, ending, resume, start
from referee.core.search import verification
from referee.core.search.session import Session, is_open
from referee.tasks.policies import ON_GIT_LOCKS
from referee.tasks.watching import disown_settings


class Unmet(Exception):
    """The series finished, and falls short of `require`. It fails the flow run."""


def new_or_resumed(series: str | None, config: str | None, overrides: dict[str, Any], require: str | None) -> Path:
    disown_settings()
    if not series:
        return _prepare(config, overrides, require)
    if overrides.keys() - {"repo"}:
        raise SetupError("`series` goes on with its frozen config; leave out the parameters that would change it.")
    return resume.find(series, None).directory


@task(name="prepare", task_run_name="prepare", cache_policy=NO_CACHE, **ON_GIT_LOCKS)
def _prepare(config: str | None, overrides: dict[str, Any], require: str | None) -> Path:
    return start.new(Path(config) if config else None, overrides, Path.cwd(), require).directory


def to_verify(series: str | None, config: str | None, repo: str | None) -> Path:
    disown_settings()
    if series and is_open(Path(series)):  # by the flow that this is a subflow of
        return Path(series)
    if series and Path(series).is_absolute():
        found = Series(Path(series))
    else:
        found = start.stored(series or None, Path(config) if config else None, repo or None, Path.cwd())
    ending.require_finished(found)
    return found.directory


@task(name="baseline", task_run_name="baseline", cache_policy=NO_CACHE)
def measure_baseline(session: Session) -> None:
    session.measure_baseline()


@task(name="verification", task_run_name="verification", cache_policy=NO_CACHE)
def verify_result(session: Session) -> None:
    verification.verify(session)


@task(name="hand over", task_run_name="hand-over", cache_policy=NO_CACHE, **ON_GIT_LOCKS)
def hand_over(session: Session) -> None:
    ending.finish(session)


@task(name="deliver", task_run_name="deliver", cache_policy=NO_CACHE)
def deliver(session: Session) -> None:
    delivery.deliver(session)


@task(name="share", task_run_name="share", cache_policy=NO_CACHE)
def share(session: Session) -> None:
    delivery.share_verification(session)


def outcome(series: Series, require: str | None) -> dict[str, Any]:
    """The result's JSON. A run that nobody watches must fail where `referee run` would not exit 0."""
    if series.stopped and series.stopped.error:
        raise Unmet(series.stopped.error)
    if unmet := series.unmet(require):
        raise Unmet(unmet)
    return series.to_json()

"""The beginning and the end of a series."""

import re
from pathlib import Path
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import deployment, flow_run

from referee.configs.errors import SetupError
from referee.core.ledger import catalog
from referee.core.ledger.folder import is_held
from referee.core.ledger.series import LEDGER, Series
from referee.core.operations import completion, delivery, resume, start
from referee.core.search.coordinator import Coordinator
from referee.tasks.run_progress import disown_settings
from referee.tasks.work import ON_HOST_FAULTS

_FIELDS = {
    **{f"--{name}": f"proposer.{name}" for name in ("agent", "model", "patches")},
    "--proposer": "proposer.command",
    "--max-iter": "budget.trials",
    "--time": "budget.time",
    "--require": "require",
    "--target": "metric.target",
    "--branch": "branch",
    "--metric": "metric.command",
}
_FLAG = re.compile(rf"(?<= )(?:{'|'.join(_FIELDS)})\b(?!-)")


class Unmet(Exception):
    """The series finished, and falls short of `require`. It fails the flow run."""


def new_or_resumed(
    series: str | None, config: str | None, overrides: dict[str, Any], require: str | None, extend: bool
) -> Path:
    disown_settings()
    try:
        return _new_or_resumed((series or "").strip(), (config or "").strip(), overrides, require, extend)
    except SetupError as error:
        if deployment.id:
            error.args = (_FLAG.sub(lambda flag: f"`{_FIELDS[flag[0]]}`", str(error)),)
        raise


def _new_or_resumed(series: str, config: str, overrides: dict[str, Any], require: str | None, extend: bool) -> Path:
    if deployment.id:
        if (own := catalog.folder() / str(flow_run.name) / LEDGER).is_file():  # Retry, or Resume
            return resume.find(str(own.parent), None).directory
        usual = deployment.parameters
        if (
            overrides.get("repo") not in (None, usual.get("repo"))
            and config == usual.get("config")
            and config.startswith("/")
        ):
            config = ""  # another repository has its own
    if extend:
        if not (more := overrides.keys() - {"repo"}) or more - {"budget.trials", "budget.time"}:
            raise SetupError("With `extend`, fill in the budget's `trials` or `time`, and nothing else but `series`.")
        found = start.stored(series or None, Path(config) if config else None, overrides.get("repo"), Path.cwd())
        resume.extend(found, overrides.get("budget.trials"), overrides.get("budget.time"))
        return found.directory
    if not series:
        return _prepare(config, overrides, require)
    if overrides.keys() - {"repo"}:
        raise SetupError("`series` goes on with its frozen config; leave out the parameters that would change it.")
    return resume.find(series, None).directory


@task(name="prepare", task_run_name="prepare", cache_policy=NO_CACHE, **ON_HOST_FAULTS)
def _prepare(config: str | None, overrides: dict[str, Any], require: str | None) -> Path:
    return start.new(Path(config) if config else None, overrides, Path.cwd(), require).directory


def to_verify(series: str | None, config: str | None, repo: str | None) -> Path:
    disown_settings()
    series, config, repo = ((each or "").strip() for each in (series, config, repo))
    if series and Path(series).is_absolute():
        found = Series(Path(series))
    else:
        found = start.stored(series or None, Path(config) if config else None, repo or None, Path.cwd())
    if not is_held(found):  # by the flow that this is a subflow of
        completion.require_finished(found)
    return found.directory


def _going_on(directory: Path) -> Coordinator:
    return Coordinator(Series(directory), still_running=True)


@task(name="hand over", task_run_name="hand-over", cache_policy=NO_CACHE, **ON_HOST_FAULTS)
def hand_over(directory: Path) -> None:
    completion.finish(_going_on(directory))


@task(name="deliver", task_run_name="deliver", cache_policy=NO_CACHE)
def deliver(directory: Path) -> None:
    delivery.deliver(_going_on(directory))


@task(name="share", task_run_name="share", cache_policy=NO_CACHE)
def share(directory: Path) -> None:
    delivery.share_verification(_going_on(directory))


def outcome(series: Series, require: str | None) -> dict[str, Any]:
    """The result's JSON. A run that nobody watches must fail where `referee run` would not exit 0."""
    series.refresh()
    if series.stopped and series.stopped.error:
        raise Unmet(series.stopped.error)
    if unmet := series.unmet(require):
        raise Unmet(unmet)
    return series.to_json()

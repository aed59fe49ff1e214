"""The tasks that begin and end a series."""

import re
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import get_client, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import deployment, flow_run

from referee.configs import loader
from referee.configs.errors import SetupError
from referee.core.ledger import catalog
from referee.core.ledger.folder import is_held
from referee.core.ledger.series import LEDGER, Series
from referee.core.operations import completion, delivery, resume, start
from referee.core.search.coordinator import Coordinator
from referee.core.system import remote
from referee.tasks.propose_and_judge import ON_HOST_FAULTS
from referee.tasks.run_progress import Unmet, set_up_run

_FIELDS = {
    "--agent": "proposer.agent",
    "--model": "proposer.model",
    "--patches": "proposer.patches",
    "--proposer": "proposer.command",
    "--max-iter": "budget.trials",
    "--time": "budget.time",
    "--require": "require",
    "--target": "metric.target",
    "--branch": "branch",
    "--metric": "metric.command",
}
"""Messages name flags. Someone who uses a deployment needs the name of the field instead."""
_FLAG = re.compile(rf"(?<= )(?:{'|'.join(_FIELDS)})\b(?!-)")


def new_or_resumed(
    series: str | None, config: str | None, overrides: dict[str, Any], require: str | None, extend: bool
) -> Path:
    """Returns the folder of the series that the parameters of `optimize` ask for."""
    set_up_run()
    try:
        return _new_or_resumed((series or "").strip(), (config or "").strip(), overrides, require, extend)
    except SetupError as error:
        if deployment.id:
            error.args = (_FLAG.sub(lambda flag: f"`{_FIELDS[flag[0]]}`", str(error)),)
        raise


def _new_or_resumed(series: str, config: str, overrides: dict[str, Any], require: str | None, extend: bool) -> Path:
    if deployment.id:
        own_series = catalog.folder() / str(flow_run.name)
        if (own_series / LEDGER).is_file():  # The run is named after its series, so someone pressed Retry.
            return resume.find(str(own_series), None).directory
        if _is_served_config_of_another_repository(config, overrides.get("repo")):
            config = ""
    changes = overrides.keys() - {"repo"}
    if extend:
        if not changes or changes - {"budget.trials", "budget.time"}:
            raise SetupError("With `extend`, fill in the budget's `trials` or `time`, and nothing else but `series`.")
        stored = start.stored(series or None, Path(config) if config else None, overrides.get("repo"), Path.cwd())
        resume.extend(stored, overrides.get("budget.trials"), overrides.get("budget.time"))
        return stored.directory
    if not series:
        return _prepare(config, overrides, require)
    if changes:
        raise SetupError("`series` goes on with its frozen config; leave out the parameters that would change it.")
    return resume.find(series, None).directory


def _is_served_config_of_another_repository(config: str, repo: str | None) -> bool:
    """The form is filled in with the served config. Someone who changes only `repo` means that repository's own."""
    if not repo or not Path(config).is_absolute():
        return False
    with get_client(sync_client=True) as client:  # `deployment.parameters` holds this run's, not the defaults.
        defaults = client.read_deployment(UUID(deployment.id)).parameters
    if config != defaults.get("config"):
        return False
    served = defaults.get("repo") or loader.load(Path(config)).config.repo or catalog.repository_at(Path(config).parent)
    return not served or remote.folder_of(served) != remote.folder_of(repo)


@task(name="prepare", task_run_name="prepare", cache_policy=NO_CACHE, **ON_HOST_FAULTS)
def _prepare(config: str | None, overrides: dict[str, Any], require: str | None) -> Path:
    return start.new(Path(config) if config else None, overrides, Path.cwd(), require).directory


def to_verify(series: str | None, config: str | None, repo: str | None) -> Path:
    """Returns the folder of the series that the parameters of `verify` ask for."""
    set_up_run()
    series, config, repo = ((parameter or "").strip() for parameter in (series, config, repo))
    if series and Path(series).is_absolute():
        stored = Series(Path(series))
    else:
        stored = start.stored(series or None, Path(config) if config else None, repo or None, Path.cwd())
    if not is_held(stored):  # As a subflow, it verifies a series that its parent has not finished yet.
        completion.require_finished(stored)
    return stored.directory


def _attach(directory: Path) -> Coordinator:
    return Coordinator(Series(directory), still_running=True)


@task(name="hand over", task_run_name="hand-over", cache_policy=NO_CACHE, **ON_HOST_FAULTS)
def hand_over(directory: Path) -> None:
    completion.finish(_attach(directory))


@task(name="deliver", task_run_name="deliver", cache_policy=NO_CACHE)
def deliver(directory: Path) -> None:
    delivery.deliver(_attach(directory))


@task(name="share", task_run_name="share", cache_policy=NO_CACHE)
def share(directory: Path) -> None:
    delivery.share_verification(_attach(directory))


def outcome(series: Series, require: str | None) -> dict[str, Any]:
    """Returns the series' JSON. Where `referee run` would not exit 0, it fails the flow run instead."""
    series.refresh()
    if series.error:
        raise Unmet(series.error)
    if unmet := series.unmet(require):
        raise Unmet(unmet)
    return series.to_json()

"""The four deployments, served from this process."""

import asyncio
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from zoneinfo import ZoneInfo

import psutil

from referee.configs import loader
from referee.configs.errors import SetupError
from referee.core import proposers
from referee.core.model.text import one_line
from referee.core.operations import start
from referee.core.system import progress, remote
from referee.deployments import server

if TYPE_CHECKING:
    from prefect.deployments.runner import RunnerDeployment

DEFAULT_PORT = 4200
GRACE = 30.0
"""Seconds that a run gets to write its report, as when Prefect cancels it."""
DESCRIPTIONS = {
    "optimize/nightly": "A series every night. Runs never overlap, and missed nights do not pile up.",
    "optimize/manual": "A series on request. What you fill in overrides the config.",
    "optimize/ci": "A series on a ref. With `require`, no gain or a missed target fails the run.",
    "verify/rerun": "Verifies a series again, on fresh runs: the one named, or the latest.",
}


@dataclass(frozen=True)
class Nightly:
    """The schedule of the nightly deployment."""

    cron: str
    timezone: str

    @classmethod
    def read(cls, cron: str, timezone: str | None) -> Self | None:
        if timezone and not _is_zone(timezone):
            raise SetupError(f"--timezone: {timezone!r} is not a time zone. Write one such as Europe/Berlin or UTC.")
        return None if cron.strip().lower() == "off" else cls(cron.strip(), timezone or _local_zone())


def _is_zone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return False
    return True


def _local_zone() -> str:
    names = (os.environ.get("TZ", "").lstrip(":"), os.path.realpath("/etc/localtime").partition("zoneinfo/")[2])
    return next(filter(_is_zone, names), "UTC")


def serve(
    config: Path | None, port: int | None, nightly: Nightly | None, say: Callable[[str], None], *, verbose: bool = False
) -> None:
    parameters = _parameters(config, Path.cwd())
    if port is not None and os.environ.get("PREFECT_API_URL"):
        raise SetupError("PREFECT_API_URL is set, so no server is started. Unset it, or leave out --port.")
    if port is not None and not 0 < port < 65536:
        raise SetupError(f"--port: {port} is not between 1 and 65535.")
    server.set_unless_given({"PREFECT_RUNNER_POLL_FREQUENCY": "3"})
    with server.settings(verbose=verbose):
        deployments = _deployments(parameters, nightly)  # before the server, so that a bad schedule fails fast
        with server.connected(verbose=verbose, ui_port=port or DEFAULT_PORT) as api_url:
            lines = [f"{name:<18}{description}" for name, description in DESCRIPTIONS.items()]
            when = f"{nightly.cron} ({nightly.timezone})" if nightly else "off"
            lines += ["", f"{'config':<18}{parameters['config']}", f"{'schedule':<18}{when}"]
            lines += [f"{'API':<18}{remote.without_credentials(api_url)}"]
            lines += [f"{'UI':<18}{remote.without_credentials(api_url).removesuffix('/api')}"]
            _run(deployments, lambda: say("\n".join([*lines, "", "Serving. Ctrl-C ends it."])))


def _parameters(config: Path | None, cwd: Path) -> dict[str, str]:
    """Refuses now what would fail every run. Paths are absolute, since runs start in another folder."""
    file = config or loader.find(cwd)
    if not file:
        raise SetupError("There is no referee.yaml here. Name a config, or write one with `referee init`.")
    plan = start.plan(file, {}, cwd, dry_run=True)
    try:
        proposers.check(plan.evaluator.config)
    except SetupError as error:
        progress.note(f"A run with no parameters would fail. {error}")
    if branch := plan.evaluator.config.branch:
        progress.note(f"The config names the branch {branch}, so a run fails while an earlier one's branch is there.")
    config_finds_repository = plan.evaluator.config.repo or file.resolve().is_relative_to(plan.repository.root)
    parameters = {"config": str(file.absolute())}
    if not config_finds_repository:
        parameters["repo"] = str(plan.repository.root)
    return parameters


def _deployments(parameters: dict[str, str], nightly: Nightly | None) -> list["RunnerDeployment"]:
    from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
    from prefect.deployments.runner import RunnerDeployment
    from prefect.schedules import Cron
    from prefect.types.entrypoint import EntrypointType

    from referee.flows.optimize import optimize
    from referee.flows.verify import verify

    try:
        schedules = [Cron(nightly.cron, timezone=nightly.timezone)] if nightly else []
    except ValueError:
        raise SetupError('--cron takes five fields, such as "0 2 * * *" for 02:00 every day, or "off".') from None
    # Nights that were missed all come due at once. The first takes the one slot, and the rest are cancelled.
    alone = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)
    options: dict[str, Any] = {"optimize/nightly": {"schedules": schedules, "concurrency_limit": alone}}
    flows: dict[str, Any] = {"optimize": optimize, "verify": verify}
    return [
        RunnerDeployment.from_flow(
            flows[name.partition("/")[0]],
            name=name.partition("/")[2],
            description=description,
            parameters=parameters,
            entrypoint_type=EntrypointType.MODULE_PATH,
            **options.get(name, {}),
        )
        for name, description in DESCRIPTIONS.items()
    ]


def _end_runs() -> None:
    """Without its server the runner cannot cancel its runs, and would kill them before they write their reports."""
    runs, give_up = [], time.monotonic() + GRACE
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if "PREFECT__FLOW_RUN_ID" in child.environ():
                child.terminate()
                runs.append(child)
    for run in runs:
        with suppress(psutil.Error):  # the runner reaps it, so this only looks
            while run.status() != psutil.STATUS_ZOMBIE and time.monotonic() < give_up:
                time.sleep(0.1)


def _run(deployments: list["RunnerDeployment"], ready: Callable[[], None]) -> None:
    from prefect.deployments.runner import DeploymentApplyError
    from prefect.runner import Runner

    from referee.tasks import connection

    class PromptRunner(Runner):
        def handle_sigterm(self, *args: Any, **kwargs: Any) -> None:
            if not connection.is_reachable():  # which also keeps the shutdown from retrying each call for a minute
                _end_runs()
            super().handle_sigterm(*args, **kwargs)

    async def run() -> None:
        runner = PromptRunner(name="referee", pause_on_shutdown=True)
        for deployment in deployments:
            await runner.aadd_deployment(deployment)
        # The runner's own handler cancels the runs under way, and waits until they have written their reports.
        for number in (signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, runner.handle_sigterm)
        ready()
        await runner.start()

    try:
        asyncio.run(run())
    except DeploymentApplyError as error:
        raise SetupError(remote.without_credentials(one_line(str(error)))) from None
    except Exception:
        if problem := connection.problem():
            connection.drop_backlog()
            raise SetupError(f"{problem} A series that was cut short goes on with `referee run --resume`.") from None
        raise

"""Sends a finished series where the config says: `push`, then `on_finish`."""

import json

from referee.configs.errors import SetupError
from referee.core.ledger.folder import UNDELIVERED
from referee.core.model.text import tail
from referee.core.operations import record_sync
from referee.core.search.coordinator import Coordinator
from referee.core.system import processes, progress
from referee.core.system.environment import user_environment
from referee.core.system.processes import describe_exit

TIMEOUT = 600.0
OVERTIME = 6.0
"""The delivery may run for this many seconds past budget.time."""


def deliver(coordinator: Coordinator) -> None:
    series = coordinator.series
    try:
        if series.config.push:
            _push(coordinator, _time_left(coordinator))
        if series.config.on_finish:
            _run_on_finish(coordinator, series.config.on_finish)
    except SetupError as error:
        raise SetupError(f"{error}\nThe result is safe. To try again: referee run --resume {series.id}") from None
    (series.directory / UNDELIVERED).unlink(missing_ok=True)


def share_verification(coordinator: Coordinator) -> None:
    """Pushes the record after a rerun. A failure is only noted, since whoever verifies may have no right to push."""
    if coordinator.config.push:
        try:
            _push(coordinator, TIMEOUT)
        except SetupError as error:
            progress.note(str(error))


def _time_left(coordinator: Coordinator) -> float:
    """The first try ends with the budget. A resume that only delivers gets the full time."""
    left = coordinator.budget.limits.time + OVERTIME - coordinator.clock.now()
    return TIMEOUT if coordinator.series.only_delivers else min(TIMEOUT, max(left, 1.0))


def _push(coordinator: Coordinator, timeout: float) -> None:
    progress.step("pushing")
    try:
        name = record_sync.push(coordinator.series, coordinator.repository, timeout)
    except SetupError as error:
        raise SetupError(f"The series was not pushed: {error}") from None
    progress.note(f"Pushed the series to {name}.")


def _run_on_finish(coordinator: Coordinator, command: str) -> None:
    progress.step("running on_finish")
    if coordinator.config.sandbox:
        progress.note("on_finish runs outside the sandbox, with your rights.")
    series, result = coordinator.series, coordinator.series.directory / "result.json"
    result.write_text(json.dumps(series.to_json(), indent=2) + "\n")
    env = user_environment() | {"REFEREE_RESULT": str(result), "PWD": str(coordinator.repository.root)}
    job = processes.Job(
        command, coordinator.repository.root, env, _time_left(coordinator), stdin=result, owner=series.id
    )
    (outcome,) = processes.run(job)
    output = tail(outcome.stdout, outcome.stderr, limit=1000)
    if not outcome.ok:
        raise SetupError(f"on_finish {describe_exit(outcome)}.\n{output}".rstrip())
    if output:
        progress.note(f"on_finish: {output}")

"""Sends a finished series where the config says: `push`, then `on_finish`."""

import json

from referee.configs.errors import SetupError
from referee.core.model.text import tail
from referee.core.operations import exchange
from referee.core.search.session import Session
from referee.core.system import processes, progress
from referee.core.system.environment import user_environment
from referee.core.system.processes import ending

UNDELIVERED = "undelivered"
"""A file that is there until a series is delivered, so that a resume completes what a crash cut short."""
TIMEOUT, OVERTIME = 600.0, 6.0


def deliver(session: Session) -> None:
    series = session.series
    try:
        if series.config.push:
            _push(session, _time_left(session))
        if series.config.on_finish:
            _run(session, series.config.on_finish)
    except SetupError as error:
        raise SetupError(f"{error}\nThe result is safe. To try again: referee run --resume {series.id}") from None
    (series.directory / UNDELIVERED).unlink(missing_ok=True)


def share_verification(session: Session) -> None:
    """Whoever verifies may have no right to push, and the verdict is no worse for that."""
    if session.config.push:
        try:
            _push(session, TIMEOUT)
        except SetupError as error:
            progress.note(str(error))


def _time_left(session: Session) -> float:
    """A first try ends with the budget. A resume that has only this left to do is not held to a spent one."""
    left = session.budget.limits.time + OVERTIME - session.clock.now()
    return TIMEOUT if session.only_delivers else min(TIMEOUT, max(left, 1.0))


def _push(session: Session, timeout: float) -> None:
    progress.step("pushing")
    try:
        progress.note(f"Pushed the series to {exchange.push(session.series, session.repository, timeout)}.")
    except SetupError as error:
        raise SetupError(f"The series was not pushed: {error}") from None


def _run(session: Session, command: str) -> None:
    progress.step("running on_finish")
    series, result = session.series, session.series.directory / "result.json"
    result.write_text(json.dumps(series.to_json(), indent=2) + "\n")
    env = user_environment() | {"REFEREE_RESULT": str(result), "PWD": str(session.repository.root)}
    job = processes.Job(command, session.repository.root, env, _time_left(session), stdin=result, owner=series.id)
    (outcome,) = processes.run(job)
    output = tail(outcome.stdout, outcome.stderr, limit=1000)
    if not outcome.ok:
        raise SetupError(f"on_finish {ending(outcome)}.\n{output}".rstrip())
    if output:
        progress.note(f"on_finish: {output}")

"""What a flow run shows while its series runs: a name, a log and a bar for the budget."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from prefect import get_run_logger
from prefect.client.schemas.actions import ArtifactCreate
from prefect.context import FlowRunContext

from referee.configs.errors import SetupError
from referee.core import methods
from referee.core.ledger.folder import is_held, locked
from referee.core.ledger.records import (
    Baseline,
    Combined,
    Drop,
    Finished,
    Record,
    Resumed,
    Stopped,
    Trial,
    Verification,
)
from referee.core.ledger.series import Series
from referee.core.model.text import one_line, plain
from referee.core.operations.completion import finishing_if_interrupted
from referee.core.report import wording
from referee.core.search.budget import Budget
from referee.core.search.coordinator import Coordinator
from referee.core.system import progress
from referee.core.system.environment import OWN_VARIABLES
from referee.tasks import artifacts, connection

QUIET_AFTER_FAILURE = 60.0
"""After a call to the server fails, the budget bar is not updated for this many seconds."""


class Unmet(Exception):
    """The series finished, but ended in trouble or falls short of `require`. This fails the flow run."""


def set_up_run() -> None:
    """Every flow calls this first. It quiets Prefect's log, and keeps its settings from the user's commands."""
    logging.getLogger("prefect.flow_runs").addFilter(_is_not_repeated_error)
    logging.getLogger("prefect.task_runs").addFilter(_is_not_repeated_error)
    logging.getLogger("prefect.task_runs").addFilter(_is_not_final_state)
    context = FlowRunContext.get()
    if context and context.flow_run and context.flow_run.deployment_id:
        # A runner or a worker hands its settings on, and its key is among them.
        inherited = {name for name in os.environ if name.startswith("PREFECT_")}
        os.environ[OWN_VARIABLES] = " ".join(inherited.union(os.environ.get(OWN_VARIABLES, "").split()))


def _is_not_repeated_error(record: logging.LogRecord) -> bool:
    """An error that Referee explains is logged once, with the run's final state, and needs no traceback."""
    if record.exc_info and isinstance(record.exc_info[1], SetupError | Unmet):
        return False
    # Prefect tries to store a flow's exception even if the flow stores no results.
    return not str(record.msg).startswith("Failed to write result")


def _is_not_final_state(record: logging.LogRecord) -> bool:
    return not str(record.msg).startswith("Finished in state")


@contextmanager
def running(directory: Path, prefix: str = "") -> Iterator[Coordinator]:
    """Locks the series and reports its progress. A signal or a cancel finishes it with a report.

    The run is named with `prefix` and the series' id. In a subflow, the parent run reports the progress.
    """
    series = Series(directory)
    is_subflow = bool(prefix) and is_held(series)
    with locked(series), ExitStack() as stack:
        coordinator = Coordinator(series, still_running=is_subflow)
        if not is_subflow:
            reporter = _RunReporter(series, prefix)
            stack.callback(reporter.close)
            stack.enter_context(progress.listening(reporter))
        with finishing_if_interrupted(coordinator):
            yield coordinator


class _RunReporter(progress.Listener):
    def __init__(self, series: Series, prefix: str) -> None:
        context = FlowRunContext.get()
        assert context and context.flow_run
        self.series = series
        self.run = context.flow_run
        self.log = get_run_logger()
        self.is_search = not prefix
        self._calls = connection.BriefCalls()
        self._quiet_until = 0.0
        if self.run.name != prefix + series.id:
            with self._calls.client() as client:
                client.set_flow_run_name(self.run.id, prefix + series.id)
        self.log.info("Series %s starts from %s, in %s", series.id, series.base[:10], series.started.repository)
        for warning in series.started.warnings:
            self.note(warning)

    def note(self, text: str) -> None:
        self.log.warning("%s", plain(text))

    def recorded(self, series: Series, record: Record) -> None:
        if line := _log_line(series, record):
            self.log.info("%s", one_line(line, 2000))
        if isinstance(record, Baseline):
            for warning in record.warnings:
                self.note(warning)
        if isinstance(record, Baseline | Trial | Resumed) and self.is_search and time.monotonic() > self._quiet_until:
            budget = Budget(series, record.elapsed)
            self._show_budget(budget.fraction_spent(), f"{wording.headline(series)}. Left: {budget.left()}.")

    def _show_budget(self, fraction: float, description: str) -> None:
        bar = ArtifactCreate(
            type="progress",
            key=f"budget-{self.series.id}",
            data=100 * fraction,
            description=description,
            flow_run_id=self.run.id,
        )
        with self._calls.client() as client:
            artifacts.create_or_update(client, bar)
        if self._calls.failure:
            self._quiet_until = time.monotonic() + QUIET_AFTER_FAILURE

    def close(self) -> None:
        """Puts the report and the trials on this run too, since it is the one that people open."""
        if self.series.ledger.path.exists():
            self.series.refresh()
        if not connection.is_reachable():
            connection.drop_backlog()
        elif self.is_search and self.series.finished:
            self._show_budget(1.0, f"{wording.headline(self.series)}.")
            with self._calls.client() as client:
                artifacts.attach_report(client, self.series, self.run.id)


def _log_line(series: Series, record: Record) -> str | None:
    if not series.baseline:
        return None
    metric = series.baseline.metric
    match record:
        case Baseline():
            title = methods.named(record.method).title
            return f"Baseline: {metric.name} is {metric.show(record.summary.median)} ({title})"
        case Trial():
            why = "; ".join(filter(None, [record.detail, wording.evidence(record, metric)]))
            return f"Trial {record.number}, {record.decision} ({record.reason}): {wording.trial_title(record)} [{why}]"
        case Combined():
            return _log_line(series, record.trial)
        case Stopped():
            return f"The search has ended: {wording.STOP_REASONS[record.reason]}"
        case Drop():
            return f"Trial {record.number} is dropped: {record.detail}"
        case Verification():
            return f"Verification {record.status}: {record.reason}"
        case Finished():
            return f"{wording.headline(series)}. Branch: {series.started.branch}. Report: {series.directory}/report.md"
    return None

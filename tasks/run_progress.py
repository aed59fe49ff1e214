"""What a flow run shows while its series goes on: a name, a log and the budget."""

import logging
import math
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import UUID

from prefect import get_run_logger
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.context import FlowRunContext

from referee.core import methods
from referee.core.ledger.folder import is_held, locked
from referee.core.ledger.records import Baseline, Combined, Finished, Record, Resumed, Stopped, Trial, Verification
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


def disown_settings() -> None:
    """A runner or a worker hands its settings on, its key among them. They are not for the user's commands."""
    context = FlowRunContext.get()
    if context and context.flow_run and context.flow_run.deployment_id:
        theirs = (name for name in os.environ if name.startswith("PREFECT_"))
        os.environ[OWN_VARIABLES] = " ".join({*os.environ.get(OWN_VARIABLES, "").split(), *theirs})


@contextmanager
def running(directory: Path, prefix: str = "") -> Iterator[Coordinator]:
    """The series, held and watched. A signal or a cancel ends it with a report. A subflow's parent is watching."""
    series = Series(directory)
    inner = bool(prefix) and is_held(series)
    with locked(series), ExitStack() as stack:
        coordinator = Coordinator(series, still_running=inner)
        if not inner:
            watcher = _Watcher(series, prefix)
            stack.callback(watcher.close)
            stack.enter_context(progress.listening(watcher))
        with finishing_if_interrupted(coordinator):
            yield coordinator


def _is_news(record: logging.LogRecord) -> bool:
    return not str(record.msg).startswith(("Finished in state Completed", "Finished in state Cached"))


class _Watcher(progress.Listener):
    def __init__(self, series: Series, prefix: str) -> None:
        context = FlowRunContext.get()
        assert context and context.flow_run
        self.series, self.run, self.log = series, context.flow_run, get_run_logger()
        self.searching = not prefix
        logging.getLogger("prefect.task_runs").addFilter(_is_news)
        self._brief, self._quiet_until = connection.BriefCalls(), 0.0
        self._bar: UUID | None = None
        if self.run.name != prefix + series.id:
            with self._brief.client() as client:
                client.set_flow_run_name(self.run.id, prefix + series.id)
        self.log.info("Series %s starts from %s, in %s", series.id, series.base[:10], series.started.repository)
        for warning in series.started.warnings:
            self.note(warning)

    def note(self, text: str) -> None:
        self.log.warning("%s", plain(text))

    def recorded(self, series: Series, record: Record) -> None:
        if line := _line(series, record):
            self.log.info("%s", one_line(line, 2000))
        for warning in record.warnings if isinstance(record, Baseline) else ():
            self.note(warning)
        if isinstance(record, Baseline | Trial | Resumed) and self.searching and time.monotonic() > self._quiet_until:
            budget = Budget(series, record.elapsed)
            self._show(_spent(budget), f"{wording.headline(series)}. Left: {budget.left()}.")

    def _show(self, share: float, description: str) -> None:
        with self._brief.client() as client:
            if self._bar:
                client.update_artifact(self._bar, ArtifactUpdate(data=100 * share, description=description))
            else:
                key = f"budget-{self.series.id}"
                bar = ArtifactCreate(
                    type="progress", key=key, data=100 * share, description=description, flow_run_id=self.run.id
                )
                self._bar = client.create_artifact(bar).id
        if self._brief.failure:
            self._quiet_until = time.monotonic() + QUIET_AFTER_FAILURE

    def close(self) -> None:
        """The report and the trials go on this run too, since it is the one that people open."""
        if self.series.ledger.path.exists():
            self.series.refresh()
        if not connection.is_there():
            connection.drop_backlog()
        elif self.searching and self.series.finished:
            self._show(1.0, f"{wording.headline(self.series)}.")
            with self._brief.client() as client:
                artifacts.create(client, self.series, self.run.id)


def _spent(budget: Budget) -> float:
    """The share of whichever limit is nearest."""
    config, spent = budget.config, budget.spent
    trials = min(config.trials, budget.series.started.proposals or math.inf)
    shares = (len(budget.series.trials) / trials, budget.now / budget.limits.time)
    return min(max(*shares, spent.cost / config.cost, spent.tokens / config.tokens), 1.0)


def _line(series: Series, record: Record) -> str | None:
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
            return _line(series, record.trial)
        case Stopped():
            return f"The search has ended: {wording.STOP_REASONS[record.reason]}"
        case Verification():
            return f"Verification {record.status}: {record.reason}"
        case Finished():
            return f"{wording.headline(series)}. Branch: {series.started.branch}. Report: {series.directory}/report.md"
    return None

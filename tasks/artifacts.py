"""What the Prefect UI shows of a finished series: its artifacts, and the names of its runs' states."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import get_client, task
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.runtime import flow_run
from prefect.states import Cancelled, Completed

from referee.core.ledger import catalog
from referee.core.ledger.series import Series
from referee.core.model.text import one_line
from referee.core.report import PAGE, markdown, wording
from referee.tasks import connection

MAX_SERIES = 100


def _report(series: Series) -> str:
    page = markdown.escaped(str(series.directory / PAGE))
    note = f"Charts and each trial's diff are in {page}. `referee show --open {series.id}` opens it."
    if series.is_cut_short:
        note += " To go on, press Retry on the series' run."
    return f"{(series.directory / 'report.md').read_text(encoding='utf-8')}\n{note}\n"


def _trials(series: Series) -> str:
    assert series.baseline
    rows = [
        {
            "trial": trial.number,
            "decision": f"{'dropped' if series.dropped(trial) else trial.decision} ({trial.reason})",
            "hypothesis": one_line(wording.trial_title(trial), 120),
            "change": series.baseline.metric.show_change(trial.ratio),
            "runs": trial.runs,
            "commit": (trial.commit or "")[:10],
        }
        for trial in sorted(series.trials, key=lambda trial: trial.number)
    ]
    return json.dumps(rows)


def create_or_update(client: SyncPrefectClient, artifact: ArtifactCreate) -> None:
    """Gives a run one artifact of this key. It may have one from before a Retry, or from a call that timed out."""
    of_run = {"key": {"any_": [artifact.key]}, "flow_run_id": {"any_": [artifact.flow_run_id]}}
    existing = client.read_artifacts(artifact_filter=ArtifactFilter.model_validate(of_run))
    if existing:
        client.update_artifact(existing[0].id, ArtifactUpdate(data=artifact.data, description=artifact.description))
    else:
        client.create_artifact(artifact)


def attach_report(client: SyncPrefectClient, series: Series, run: UUID) -> None:
    """Puts the report and the table of trials on a run."""
    for kind, name, data in (("markdown", "report", _report(series)), ("table", "trials", _trials(series))):
        key, description = f"{name}-{series.id}", f"The {name} of series {series.id}"
        create_or_update(
            client, ArtifactCreate(type=kind, key=key, data=data, description=description, flow_run_id=run)
        )


@task(name="publish", task_run_name="publish", cache_policy=NO_CACHE, retries=2, retry_delay_seconds=0.5)
def publish(directory: Path) -> None:
    """Shows the outcome on this run, and replaces what the series' earlier runs showed."""
    series, run = Series(directory), UUID(flow_run.id)
    with get_client(sync_client=True) as client:
        _update_earlier_artifacts(client, series)
        attach_report(client, series, run)
        for search in _runs_named(client, series.id):
            if search.state and search.state.is_completed():
                _name_state(client, series, search.id)
        for verification in _runs_named(client, f"verify-{series.id}"):
            if verification.id != run:
                _mark_superseded(client, verification, series)
        create_or_update(client, _all_series(series, run))


def _update_earlier_artifacts(client: SyncPrefectClient, series: Series) -> None:
    current = {f"report-{series.id}": _report(series), f"trials-{series.id}": _trials(series)}
    keys = ArtifactFilter.model_validate({"key": {"any_": [*current, f"budget-{series.id}"]}})
    for artifact in client.read_artifacts(artifact_filter=keys):
        if artifact.key in current:
            update = ArtifactUpdate(data=current[artifact.key], description=artifact.description)
            client.update_artifact(artifact.id, update)
        elif artifact.data == 100:  # The budget bar of a run that has ended holds the headline.
            client.update_artifact(artifact.id, ArtifactUpdate(data=100, description=f"{wording.headline(series)}."))


def _runs_named(client: SyncPrefectClient, name: str) -> list[FlowRun]:
    return client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate({"name": {"any_": [name]}}))


def _mark_superseded(client: SyncPrefectClient, verification: FlowRun, series: Series) -> None:
    message = f"A later verification decides. {wording.headline(series)}."
    if verification.state and verification.state.is_completed():
        client.set_flow_run_state(verification.id, Completed(name="Superseded", message=message), force=True)
    elif verification.parent_task_run_id:  # A subflow that a stall of the server or of the host cut short.
        client.set_flow_run_state(verification.id, Cancelled(name="Superseded", message=message), force=True)


def _all_series(series: Series, run: UUID) -> ArtifactCreate:
    from referee.core.operations import overview

    folder = series.started.repository
    name = re.sub(r"[^a-z0-9]+", "-", Path(folder).name.lower()).strip("-")
    key = f"all-series-{name}-{hashlib.sha256(ascii(folder).encode()).hexdigest()[:4]}"
    data = overview.as_markdown(catalog.loaded(folder)[-MAX_SERIES:])
    return ArtifactCreate(type="markdown", key=key, data=data, description="The nights side by side", flow_run_id=run)


def _name_state(client: SyncPrefectClient, series: Series, run: UUID) -> None:
    """A run that completed is named for the verification's outcome. Trouble fails the run of the search instead."""
    name, message = wording.verification_outcome(series), wording.headline(series)
    client.set_flow_run_state(run, Completed(name=name, message=message), force=True)


def name_outcome(flow: Any, flow_run: Any, state: Any) -> None:
    """Names the state of a flow that returned a series' JSON, since the list of runs shows that name."""
    with connection.BriefCalls().client() as client:
        _name_state(client, Series(Path(state.result()["directory"])), flow_run.id)

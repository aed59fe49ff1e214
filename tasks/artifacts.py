"""What the Prefect UI shows of a finished series."""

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
from prefect.runtime import flow_run
from prefect.states import Completed

from referee.core.ledger import catalog
from referee.core.ledger.series import Series
from referee.core.model.text import one_line
from referee.core.report import PAGE, markdown, wording
from referee.tasks import connection

MOST_SERIES = 100


def _report(series: Series) -> str:
    page = markdown.escaped(str(series.directory / PAGE))
    note = f"Charts and each trial's diff are in {page}. `referee show --open {series.id}` opens it."
    note += " To go on, press Retry on the series' run." * series.is_cut_short
    return f"{(series.directory / 'report.md').read_text(encoding='utf-8')}\n{note}\n"


def _trials(series: Series) -> list[dict[str, Any]]:
    assert series.baseline
    return [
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


def create(client: SyncPrefectClient, series: Series, run: UUID) -> None:
    for kind, name, data in (("markdown", "report", _report(series)), ("table", "trials", json.dumps(_trials(series)))):
        about = {"key": f"{name}-{series.id}", "description": f"The {name} of series {series.id}"}
        client.create_artifact(ArtifactCreate(type=kind, data=data, flow_run_id=run, **about))


@task(name="publish", task_run_name="publish", cache_policy=NO_CACHE, retries=2, retry_delay_seconds=0.5)
def publish(directory: Path) -> None:
    """The verdict that decides also takes the place of what earlier runs of the series showed."""
    series, run = Series(directory), UUID(flow_run.id)
    with get_client(sync_client=True) as client:
        now = {"report": _report(series), "trials": json.dumps(_trials(series))}
        keys = {"any_": [f"{name}-{series.id}" for name in (*now, "budget")]}
        for each in client.read_artifacts(artifact_filter=ArtifactFilter.model_validate({"key": keys})):
            if data := now.get(str(each.key).partition("-")[0]):
                client.update_artifact(each.id, ArtifactUpdate(data=data, description=each.description))
            elif each.data == 100:
                client.update_artifact(each.id, ArtifactUpdate(data=100, description=f"{wording.headline(series)}."))
        create(client, series, run)
        for earlier in client.read_flow_runs(
            flow_run_filter=FlowRunFilter.model_validate({"name": {"any_": [series.id]}})
        ):
            if earlier.state and earlier.state.is_completed():
                _name_state(client, series, earlier.id)
        client.create_artifact(_all_series(series, run))


def _all_series(series: Series, run: UUID) -> ArtifactCreate:
    from referee.core.operations import overview

    folder = series.started.repository
    every = list(catalog.loaded(folder))[-MOST_SERIES:]
    name = re.sub(r"[^a-z0-9]+", "-", Path(folder).name.lower()).strip("-")
    key = f"all-series-{name}-{hashlib.sha256(ascii(folder).encode()).hexdigest()[:4]}"
    data = overview.as_markdown(sorted(every, key=lambda each: each.started.at))
    return ArtifactCreate(type="markdown", key=key, data=data, description="The nights side by side", flow_run_id=run)


def _name_state(client: SyncPrefectClient, series: Series, run: UUID) -> None:
    client.set_flow_run_state(
        run, Completed(name=wording.short_outcome(series), message=wording.headline(series)), force=True
    )


def name_outcome(flow: Any, flow_run: Any, state: Any) -> None:
    """A hook for a flow that returns a series' JSON. The list of runs shows a state's name."""
    with connection.BriefCalls().client() as client:
        _name_state(client, Series(Path(state.result()["directory"])), flow_run.id)

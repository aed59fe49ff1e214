"""What the Prefect UI shows of a finished series."""

from pathlib import Path
from uuid import UUID

from prefect import task
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.actions import ArtifactCreate

from referee.core.ledger.series import Series
from referee.core.report import table


def report(series: Series, flow_run: UUID | None = None) -> ArtifactCreate:
    return ArtifactCreate(
        type="markdown",
        key=f"report-{series.id}",
        data=(series.directory / "report.md").read_text(encoding="utf-8"),
        description=f"The report of series {series.id}",
        flow_run_id=flow_run,
    )


@task(name="publish", task_run_name="publish", cache_policy=NO_CACHE, retries=2, retry_delay_seconds=0.5)
def publish(directory: Path) -> None:
    page = report(series := Series(directory))
    create_markdown_artifact(str(page.data), key=page.key, description=page.description)
    create_table_artifact(
        table.rows(series), key=f"trials-{series.id}", description=f"The trials of series {series.id}"
    )

"""What the Prefect UI shows of a series."""

from prefect import task
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.cache_policies import NO_CACHE

from referee.core.report import table
from referee.core.search.session import Session


@task(name="publish", task_run_name="publish", cache_policy=NO_CACHE, retries=2, retry_delay_seconds=0.5)
def publish(session: Session) -> None:
    series = session.series
    report = (series.directory / "report.md").read_text(encoding="utf-8")
    create_markdown_artifact(report, key=f"report-{series.id}", description=f"The report of series {series.id}")
    create_table_artifact(
        table.rows(series), key=f"trials-{series.id}", description=f"The trials of series {series.id}"
    )

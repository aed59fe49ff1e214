"""Verification: the last part of a series, and a flow of its own for a rerun."""

from typing import Any

from prefect import flow

from referee.core.search.ending import finishing_if_interrupted
from referee.core.search.session import Session
from referee.core.state import catalog
from referee.tasks.artifacts import publish
from referee.tasks.series import hand_over, verify_result


@flow(name="verify", persist_result=False)
def verify(series: str | None = None) -> dict[str, Any]:
    with Session.open(catalog.find(series).directory) as session, finishing_if_interrupted(session):
        if session.series.finished or not session.series.verification:
            verify_result(session)
        hand_over(session)
        publish(session, return_state=True)  # the report is on disk already; a lost artifact fails nothing
        return session.series.to_json()

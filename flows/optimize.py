"""A series: a baseline, trials while the budget lasts, and a verification."""

from pathlib import Path
from typing import Any

from prefect import flow

from referee.core.search import resume
from referee.core.search.ending import finishing_if_interrupted
from referee.core.search.session import Session
from referee.flows.verify import verify
from referee.tasks.series import measure_baseline
from referee.tasks.trial import run_trial


@flow(name="optimize", persist_result=False)
def optimize(series: str) -> dict[str, Any]:
    with Session.open(Path(series)) as session, finishing_if_interrupted(session):
        resume.begin(session)
        if not session.series.baseline:
            measure_baseline(session)
        while session.may_go_on():
            run_trial(session, len(session.series.trials) + 1)
        return verify(series)

"""Makes a repository ready for a series: builds a harness, and proves it."""

from typing import Any

from prefect import flow

from referee.core.operations import preparation
from referee.core.prepare.request import PrepareRequest
from referee.tasks import connection
from referee.tasks.preparation import build, prove


@flow(name="prepare", persist_result=False, result_storage=connection.NO_RESULTS)
def prepare(job: PrepareRequest, attempts: int) -> dict[str, Any]:
    harness, faults, tried = None, list[str](), []
    with preparation.under_way(job) as unproved:
        for number in range(1, (attempts if job.proposer else 1) + 1):
            harness = unproved if unproved and number == 1 else build(job, number, harness, faults)
            tests = prove(job, number, harness)
            tried.append((harness, tests))
            faults = [test.detail for test in tests if not test.passed]
            if not faults:
                break
        return preparation.conclude(job, tried)

"""Building a harness, and proving it."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from referee.core.prepare import proof, recorded, written
from referee.core.prepare.job import Harness, Job
from referee.core.prepare.proof import Test
from referee.core.system import progress
from referee.tasks.work import ON_HOST_FAULTS


@task(name="build", task_run_name="build-{number}", cache_policy=NO_CACHE)
def build(job: Job, number: int, earlier: Harness | None, faults: list[str]) -> Harness:
    """It has no retries: a proposer may have been paid by the time that the host fails."""
    for fault in faults:
        progress.note(f"Harness {number - 1} goes back for repair: {fault}")
    return recorded.build(job) if job.record else written.build(job, number, earlier, faults)


@task(name="prove", task_run_name="prove-{number}", cache_policy=NO_CACHE, **ON_HOST_FAULTS)
def prove(job: Job, number: int, harness: Harness) -> list[Test]:
    return proof.prove(job, harness)

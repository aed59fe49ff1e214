"""Building a harness, and proving it."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from referee.core.operations import preparation
from referee.core.prepare import agent_harness, harness_proof, recorded_harness
from referee.core.prepare.harness_proof import ProofResult
from referee.core.prepare.request import Harness, PrepareRequest
from referee.core.system import progress
from referee.tasks.propose_and_judge import ON_HOST_FAULTS


@task(name="build", task_run_name="build-{number}", cache_policy=NO_CACHE)
def build(job: PrepareRequest, number: int, earlier: Harness | None, faults: list[str]) -> Harness:
    """It has no retries: a proposer may have been paid by the time that the host fails."""
    for fault in faults:
        progress.note(f"Harness {number - 1} goes back for repair: {fault}")
    preparation.note_building(job)
    harness = recorded_harness.build(job) if job.record else agent_harness.build(job, number, earlier, faults)
    preparation.note_built(job, harness)
    return harness


@task(name="prove", task_run_name="prove-{number}", cache_policy=NO_CACHE, **ON_HOST_FAULTS)
def prove(job: PrepareRequest, number: int, harness: Harness) -> list[ProofResult]:
    return harness_proof.prove(job, harness)

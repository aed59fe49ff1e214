"""Has a case judged by a run of the `judge` deployment on a work pool, and notices a worker that is lost."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.client.schemas.filters import ArtifactFilter
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Cancelled, Cancelling, Crashed

from referee.configs.errors import HostFault, SetupError
from referee.core.judging.request import JudgeRequest, JudgeSite
from referee.core.operations import remote_judging
from referee.core.system import host, progress
from referee.core.system.environment import OWN_VARIABLES
from referee.core.system.signals import raise_if_cancelled
from referee.tasks import connection

BEAT, POLL = 3.0, 0.5
SILENCE, STARTING = 30.0, 120.0
"""Seconds after which a worker counts as lost: with no sign of life from its run, and before the first."""
_ENVIRONMENT = {
    **dict.fromkeys(
        ("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS"), "false"
    ),
    "DO_NOT_TRACK": "1",
    OWN_VARIABLES: "DO_NOT_TRACK",
}


class WorkerLost(HostFault):
    pass


def online(pool: str) -> int:
    try:
        with get_client(sync_client=True) as client:
            client.read_work_pool(pool)
            return sum(each.status == "ONLINE" for each in client.read_workers_for_work_pool(pool))
    except ObjectNotFound:
        raise SetupError(
            f"workers.pool: the Prefect server has no work pool {pool!r}. Set PREFECT_API_URL to the workers' server, "
            f"and start each with `prefect worker start --pool {pool} --type process --limit 1`."
        ) from None
    except httpx.HTTPError as error:
        raise HostFault(str(connection.as_setup_error(error))) from None


@cache
def _deployment(pool: str) -> UUID:
    with get_client(sync_client=True) as client:
        return client.create_deployment(
            client.create_flow_from_name("judge"),
            name=pool,
            description="Judges one case of a series. The series starts these runs itself.",
            entrypoint="referee.flows.judge.judge",
            work_pool_name=pool,
            pull_steps=[{"prefect.deployments.steps.set_working_directory": {"directory": "."}}],
            job_variables={"env": _ENVIRONMENT},
            enforce_parameter_schema=False,
        )


def judged(case: JudgeRequest, site: JudgeSite, pool: str) -> str:
    """The judgment, as JSON."""
    parameters, brief = {"parcel": remote_judging.send(case, site).model_dump_json()}, connection.BriefCalls(30)
    with brief.client() as client:
        name = f"{site.owner}-{case.name}"
        run = client.create_flow_run_from_deployment(_deployment(pool), parameters=parameters, name=name).id
    if brief.failure:
        raise HostFault(str(connection.as_setup_error(brief.failure)))
    progress.step(f"{case.name} is with the workers")
    try:
        return _awaited(run, pool, brief)
    except BaseException as error:
        with brief.client() as client:
            state = client.read_flow_run(run).state
            if state and not state.is_final():
                lost, waiting = isinstance(error, WorkerLost), state.is_scheduled()
                client.set_flow_run_state(
                    run, Crashed() if lost else Cancelled() if waiting else Cancelling(), force=True
                )
        if isinstance(error, WorkerLost):
            progress.note(f"{error} No trial is spent.")
        raise


def _awaited(run: UUID, pool: str, brief: connection.BriefCalls) -> str:
    sign: dict[str, Any] = {}
    heard = time.monotonic()
    while True:
        raise_if_cancelled()
        time.sleep(POLL)
        with brief.client() as client:
            state = client.read_flow_run(run).state
            artifacts = client.read_artifacts(
                artifact_filter=ArtifactFilter.model_validate({"flow_run_id": {"any_": [run]}})
            )
            now = next((each.data for each in artifacts if isinstance(each.data, dict)), {})
            if "judgment" in now:
                return str(now["judgment"])
            if "refusal" in now:
                raise SetupError(f"On {now['host']}: {now['refusal']}")
            if state and state.is_final():
                raise WorkerLost(f"A run on {now.get('host', 'a worker')} ended as {state.name}: {state.message}")
            if now != sign or (state and state.is_scheduled() and online(pool)):
                sign, heard = now, time.monotonic()
        if time.monotonic() - heard > (SILENCE if sign else STARTING):
            who = f"The worker {sign['host']} has fallen silent" if sign else f"No worker of {pool!r} took the case"
            raise WorkerLost(f"{who}.")


@contextmanager
def answering() -> Iterator[dict[str, Any]]:
    """On the worker: gives signs of life, and at the end whatever was put into the answer."""
    answer: dict[str, Any] = {"host": host.name()}
    over, brief = threading.Event(), connection.BriefCalls()
    with get_client(sync_client=True) as client:
        note = ArtifactCreate(type="result", data=answer, flow_run_id=UUID(flow_run.id), description="The verdict")
        artifact = client.create_artifact(note).id

        def beat() -> None:
            while not over.wait(BEAT):
                with brief.client() as own:
                    own.update_artifact(artifact, ArtifactUpdate(data={"host": host.name(), "at": time.time()}))

        (heart := threading.Thread(target=beat, daemon=True)).start()
        try:
            yield answer
        finally:
            over.set()
            heart.join()
            client.update_artifact(artifact, ArtifactUpdate(data=answer))

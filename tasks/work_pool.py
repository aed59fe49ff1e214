"""Has a request judged by a run of the `judge` deployment on a work pool, and notices when a worker is lost."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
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

HEARTBEAT_INTERVAL = 3.0
POLL_INTERVAL = 0.5
MAX_SILENCE = 30.0
"""A worker counts as lost after this many seconds without a heartbeat."""
MAX_STARTUP = 120.0
"""A run gets this many seconds for its first heartbeat, unless it is queued behind others at a working pool."""
_ENVIRONMENT = {
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "DO_NOT_TRACK": "1",
    OWN_VARIABLES: "DO_NOT_TRACK",
}


class WorkerLost(HostFault):
    """A worker took a request, and then ended or fell silent. Another can take it at once."""


def online(pool: str) -> int:
    """Returns the number of the pool's workers that are online."""
    try:
        with get_client(sync_client=True) as client:
            client.read_work_pool(pool)
            return _count_online(client, pool)
    except ObjectNotFound:
        raise SetupError(
            f"workers.pool: the Prefect server has no work pool {pool!r}. Set PREFECT_API_URL to the workers' server, "
            f"and start each with `prefect worker start --pool {pool} --type process --limit 1`."
        ) from None
    except httpx.HTTPError as error:
        raise HostFault(str(connection.as_setup_error(error))) from None


def _count_online(client: SyncPrefectClient, pool: str) -> int:
    return sum(worker.status == "ONLINE" for worker in client.read_workers_for_work_pool(pool))


@cache
def _deployment(pool: str) -> UUID:
    with get_client(sync_client=True) as client:
        return client.create_deployment(
            client.create_flow_from_name("judge"),
            name=pool,
            description="Judges one request of a series. The series starts these runs itself.",
            entrypoint="referee.flows.judge.judge",
            work_pool_name=pool,
            pull_steps=[{"prefect.deployments.steps.set_working_directory": {"directory": "."}}],
            job_variables={"env": _ENVIRONMENT},
            enforce_parameter_schema=False,
        )


def judged(request: JudgeRequest, site: JudgeSite, pool: str) -> str:
    """Returns a worker's judgment, as JSON."""
    parameters = {"parcel": remote_judging.send(request, site).model_dump_json()}
    calls = connection.BriefCalls(30)
    with calls.client() as client:
        name = f"{site.owner}-{request.name}"
        run = client.create_flow_run_from_deployment(_deployment(pool), parameters=parameters, name=name).id
    if calls.failure:
        raise HostFault(str(connection.as_setup_error(calls.failure)))
    progress.step(f"{request.name} is with the workers")
    try:
        _wait_for_start(run, pool, calls, max(request.seconds, MAX_SILENCE))
        return _wait_for_judgment(run, calls)
    except BaseException as error:
        with calls.client() as client:
            _end_run(client, run, is_lost=isinstance(error, WorkerLost))
        if isinstance(error, WorkerLost):
            progress.note(f"{error} No trial is spent.")
        raise


def _end_run(client: SyncPrefectClient, run: UUID, *, is_lost: bool) -> None:
    state = client.read_flow_run(run).state
    if not state or state.is_final():
        return
    if is_lost:
        client.set_flow_run_state(run, Crashed(), force=True)
    else:  # A run that has started is ended by its worker.
        client.set_flow_run_state(run, Cancelled() if state.is_scheduled() else Cancelling(), force=True)


def _read_message(client: SyncPrefectClient, run: UUID) -> dict[str, Any]:
    """Returns the run's latest heartbeat, or its answer. See `answering`."""
    artifacts = client.read_artifacts(artifact_filter=ArtifactFilter.model_validate({"flow_run_id": {"any_": [run]}}))
    return next((artifact.data for artifact in artifacts if isinstance(artifact.data, dict)), {})


def _wait_for_start(run: UUID, pool: str, calls: connection.BriefCalls, seconds: float) -> None:
    """Waits in the queue, but for no longer than the request itself may take, so that the series' budget holds."""
    deadline = time.monotonic() + seconds
    last_queued = time.monotonic()
    cause = "the server did not answer"
    while time.monotonic() < min(deadline, last_queued + MAX_STARTUP):
        raise_if_cancelled()
        time.sleep(POLL_INTERVAL)
        with calls.client() as client:
            state = client.read_flow_run(run).state
            if (state and state.is_final()) or _read_message(client, run):
                return
            if not state or not state.is_scheduled():
                cause = "a worker accepted its run, but did not start it"
            elif client.read_work_pool(pool).is_paused:
                cause = f"the pool is paused. `prefect work-pool resume {pool}` resumes it"
            elif not _count_online(client, pool):
                cause = "none is online"
            else:
                cause = "they are busy, or their work queue is paused"
                last_queued = time.monotonic()
    raise HostFault(f"No worker of {pool!r} took the request: {cause}.")


def _wait_for_judgment(run: UUID, calls: connection.BriefCalls) -> str:
    message: dict[str, Any] = {}
    last_heard = time.monotonic()
    while time.monotonic() - last_heard < MAX_SILENCE:
        raise_if_cancelled()
        with calls.client() as client:
            state = client.read_flow_run(run).state
            latest = _read_message(client, run)
            if "judgment" in latest:
                return str(latest["judgment"])
            if "refusal" in latest:
                raise SetupError(f"On {latest['host']}: {latest['refusal']}")
            if state and state.is_final():
                raise WorkerLost(f"A run on {latest.get('host', 'a worker')} ended as {state.name}: {state.message}")
            if latest != message:
                message, last_heard = latest, time.monotonic()
        time.sleep(POLL_INTERVAL)
    raise WorkerLost(f"The worker {message.get('host', 'that took the request')} has fallen silent.")


@contextmanager
def answering() -> Iterator[dict[str, Any]]:
    """On the worker: sends heartbeats in an artifact of the run, and at the end whatever was put into the answer."""
    answer: dict[str, Any] = {"host": host.name()}
    done = threading.Event()
    calls = connection.BriefCalls()
    with get_client(sync_client=True) as client:
        first = ArtifactCreate(type="result", data=answer, flow_run_id=UUID(flow_run.id), description="The verdict")
        artifact = client.create_artifact(first).id

        def send_heartbeats() -> None:
            while not done.wait(HEARTBEAT_INTERVAL):
                with calls.client() as own_client:
                    own_client.update_artifact(artifact, ArtifactUpdate(data={"host": host.name(), "at": time.time()}))

        heartbeat = threading.Thread(target=send_heartbeats, daemon=True)
        heartbeat.start()
        try:
            yield answer
        finally:
            done.set()
            heartbeat.join()
            client.update_artifact(artifact, ArtifactUpdate(data=answer))

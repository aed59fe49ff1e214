"""Judges one request of a series, on a worker."""

from prefect import flow

from referee.configs.errors import HostFault, SetupError
from referee.core.operations import remote_judging
from referee.tasks import connection, work_pool
from referee.tasks.run_progress import set_up_run


@flow(name="judge", persist_result=False, result_storage=connection.NO_RESULTS)
def judge(parcel: str) -> None:
    """`parcel` is a `RemoteRequest` as JSON. The answer goes into an artifact of the run."""
    set_up_run()
    with work_pool.answering() as answer:
        try:
            request = remote_judging.RemoteRequest.model_validate_json(parcel)
            answer["judgment"] = remote_judging.judge(request).model_dump_json()
        except SetupError as error:
            if not isinstance(error, HostFault):  # After a fault of this host, another worker may succeed.
                answer["refusal"] = str(error)
            raise

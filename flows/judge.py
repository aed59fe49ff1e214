"""One case of a series, on a worker."""

from prefect import flow

from referee.configs.errors import HostFault, SetupError
from referee.core.operations import remote_judging
from referee.tasks import connection, pool
from referee.tasks.run_progress import disown_settings


@flow(name="judge", persist_result=False, result_storage=connection.NO_RESULTS)
def judge(parcel: str) -> None:
    disown_settings()
    with pool.answering() as answer:
        try:
            request = remote_judging.RemoteRequest.model_validate_json(parcel)
            answer["judgment"] = remote_judging.judge(request).model_dump_json()
        except SetupError as error:
            answer |= {} if isinstance(error, HostFault) else {"refusal": str(error)}
            raise

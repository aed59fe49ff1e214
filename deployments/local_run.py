"""Runs a flow in this process."""

import os
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Literal

from referee.core.ledger.folder import locked
from referee.core.ledger.series import Series
from referee.core.operations.completion import require_finished
from referee.core.system import progress
from referee.deployments.server import connected

if TYPE_CHECKING:
    from referee.core.prepare.request import PrepareRequest

CANCEL_POLL = 5.0


def optimize(series: Series, *, verbose: bool = False, require: Literal["improved", "target"] | None = None) -> None:
    """Runs the series. An unmet `require` fails the flow run, but raises nothing here: the caller reports it."""
    with locked(series), connected(verbose=verbose):
        from referee.flows.optimize import optimize

        _run_flow(optimize, series.id, series, require=require or "nothing")


def verify(series: Series, *, verbose: bool = False, without: Sequence[int] = ()) -> None:
    require_finished(series)
    with connected(verbose=verbose):
        from referee.flows.verify import verify

        _run_flow(verify, f"verify-{series.id}", series, without=list(without))


def prepare(job: "PrepareRequest", attempts: int) -> dict[str, Any]:
    with connected(verbose=False):
        from referee.flows.prepare import prepare

        return prepare.with_options(flow_run_name=f"prepare-{job.folder.name}")(job, attempts)


def _run_flow(flow: Any, name: str, series: Series, **parameters: object) -> None:
    from referee.tasks import connection
    from referee.tasks.run_progress import Unmet

    before = series.finished
    try:
        with suppress(Unmet), _cancellable() as hook, connection.starting(60) as started:
            named = flow.with_options(flow_run_name=name, on_running=[started, hook])
            named(series=str(series.directory), **parameters)
    except Exception as error:
        if not connection.is_loss(error):
            raise
        connection.drop_backlog()
        if cause := connection.underlying_setup_error(error):
            raise cause from None
        series.refresh()
        if not series.finished or series.finished is before:
            raise connection.as_setup_error(error) from None
        progress.note("Prefect's server was lost, so its UI lacks the end of this run. The series is complete.")


@contextmanager
def _cancellable() -> Iterator[Any]:
    """Cancel in the UI only marks a run. A runner would see that and send SIGTERM; here a thread does."""
    from prefect.states import Cancelled

    from referee.tasks.connection import BriefCalls

    brief = BriefCalls()
    over = threading.Event()
    cancelled: list[Any] = []

    def watch(run_id: Any) -> None:
        while not cancelled and not over.wait(CANCEL_POLL):
            with brief.client() as client:
                state = client.read_flow_run(run_id).state
                if state and (state.is_cancelling() or state.is_cancelled()) and not over.is_set():
                    cancelled.append(run_id)
                    os.kill(os.getpid(), signal.SIGTERM)

    def on_running(flow: Any, flow_run: Any, state: Any) -> None:
        if threading.current_thread() is threading.main_thread():  # elsewhere, Prefect does not catch SIGTERM
            threading.Thread(target=watch, args=[flow_run.id], daemon=True).start()

    try:
        yield on_running
    finally:
        over.set()
        for run_id in cancelled:
            with brief.client() as client:
                client.set_flow_run_state(run_id, Cancelled(), force=True)

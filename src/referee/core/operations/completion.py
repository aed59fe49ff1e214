"""The end of a series, however it comes: the branch is placed and the report written."""

from collections.abc import Iterator
from contextlib import contextmanager

from referee.configs.errors import HostFault, SetupError
from referee.core import report
from referee.core.ledger.folder import UNRECORDED, is_live
from referee.core.ledger.records import Finished
from referee.core.ledger.series import Series
from referee.core.operations import remote_judging
from referee.core.search import verification
from referee.core.search.coordinator import Coordinator
from referee.core.system import disk
from referee.core.system.home import remove
from referee.core.system.signals import defer_signals


def finish(coordinator: Coordinator) -> None:
    series = coordinator.series
    with defer_signals():
        warning = coordinator.point_at(series.result)
        coordinator.record(Finished(warnings=[warning] if warning else []))
        report.write(series)
        remove(series.directory / UNRECORDED)
    if series.config.workers:
        remote_judging.withdraw(coordinator.repository, series.id, series.config.ref)


def require_finished(series: Series) -> None:
    if not series.finished:
        fix = "Wait for it, or end it with `referee stop`" if is_live(series) else "Go on with `referee run --resume`"
        raise SetupError(f"Series {series.id} has not finished. {fix}.")


@contextmanager
def finishing_if_interrupted(coordinator: Coordinator) -> Iterator[None]:
    """Signals and cancels arrive as exceptions that are no `Exception`. No Prefect call is made on this path."""
    series = coordinator.series
    before, verified = series.finished, len(series.verifications)
    try:
        yield
    except Exception as error:
        where = disk.find_full_disk(series.directory)
        fault = disk.no_space_error(where) if where else error
        if isinstance(fault, HostFault) and series.baseline and not series.finished:
            raise HostFault(f"{fault} Earlier trials are safe: `referee run --resume` goes on.") from None
        if fault is error:
            raise
        raise fault from None
    except BaseException:
        with defer_signals(deliver=False):
            series.refresh()
            if series.baseline and (not series.finished or series.finished is before):
                coordinator.interrupt()
                if not series.verification or (before and len(series.verifications) == verified):
                    verification.record_interruption(coordinator)
                finish(coordinator)
        raise

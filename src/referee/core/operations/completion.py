"""Finishes a series, however it ends: the branch is placed and the report is written."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from referee.configs.errors import HostFault, SetupError
from referee.core import report
from referee.core.ledger.folder import UNRECORDED, UNREPORTED, is_live
from referee.core.ledger.records import Finished
from referee.core.ledger.series import Series
from referee.core.operations import remote_judging
from referee.core.proposers import profile
from referee.core.search import verification
from referee.core.search.coordinator import Coordinator
from referee.core.system import disk
from referee.core.system.clock import OutOfTime
from referee.core.system.home import remove
from referee.core.system.signals import defer_signals
from referee.core.workspace.shell import Shell


def profile_result(coordinator: Coordinator) -> None:
    """Profiles the baseline and a confirmed result for the report's picture, if the budget leaves time for that."""
    series = coordinator.series
    verification = series.latest_verification
    if not (verification and verification.status == "confirmed" and verification.commit):
        return
    if not profile.is_automatic(series.evaluator, coordinator.repository, verification.commit):
        return
    shell = Shell(series.config, coordinator.repository, coordinator.clock, series.id)
    if not series.finished:
        shell.deadline = coordinator.budget.limits.time
    with suppress(OutOfTime, HostFault):  # The result stands without its picture.
        for commit in (verification.commit, series.base):
            if not profile.of_commit(series.evaluator, coordinator.site, commit, shell, series.directory).profiles:
                return


def finish(coordinator: Coordinator) -> None:
    series = coordinator.series
    with defer_signals():
        (series.directory / UNREPORTED).touch()
        warning = coordinator.update_branch()
        coordinator.record(Finished(warnings=[warning] if warning else []))
        report.write(series)
        (series.directory / UNREPORTED).unlink()
        remove(series.directory / UNRECORDED)
    if series.config.workers:
        remote_judging.withdraw(coordinator.repository, series.id, series.config.ref)


def require_finished(series: Series) -> None:
    if series.finished:
        return
    fix = "Wait for it, or end it with `referee stop`" if is_live(series) else "Continue it with `referee run --resume`"
    raise SetupError(f"Series {series.id} has not finished. {fix}.")


@contextmanager
def finishing_if_interrupted(coordinator: Coordinator) -> Iterator[None]:
    """Finishes the series after a signal or a cancel, which arrive as exceptions that are not an `Exception`.

    No Prefect call is made on this path.
    """
    series = coordinator.series
    finished_before = series.finished
    verifications_before = len(series.verifications)
    try:
        yield
    except Exception as error:
        full_disk = disk.find_full_disk(series.directory)
        fault = disk.no_space_error(full_disk) if full_disk else error
        if isinstance(fault, HostFault) and series.baseline and not series.finished:
            raise HostFault(f"{fault} Earlier trials are safe: `referee run --resume` continues.") from None
        if fault is error:
            raise
        raise fault from None
    except BaseException:
        with defer_signals(deliver=False):
            series.refresh()
            has_just_finished = series.finished and series.finished is not finished_before
            if series.baseline and not has_just_finished:
                coordinator.interrupt()
                rerun_was_cut_short = series.finished and len(series.verifications) == verifications_before
                if not series.latest_verification or rerun_was_cut_short:
                    verification.record_interruption(coordinator)
                finish(coordinator)
        raise

"""What a series' folder holds beside the ledger, and the lock on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from referee.configs.errors import SetupError
from referee.core.ledger.series import Series
from referee.core.system.home import remove, without_spaces
from referee.core.workspace.shell import clear_after_crash

CARRY, PATCHES, WORK, STOP_FILE = "carry", "patches", "work", "stop"
UNRECORDED = "unrecorded"
"""Proposals and verdicts on their way to the ledger. A retry or a resume finds them, and does not ask again."""
UNDELIVERED = "undelivered"
"""A file that is there until a series is delivered, so that a resume completes what a crash cut short."""


def work_folder(series: Series) -> Path:
    """For its checkouts."""
    return without_spaces(series.directory / WORK)


def lock(series: Series, *, own: bool = False) -> filelock.BaseFileLock:
    """Held by the process that runs or verifies the series. That process may take its `own` again."""
    return filelock.FileLock(series.directory / "lock", blocking=False, is_singleton=own)


def is_live(series: Series) -> bool:
    try:
        with lock(series):
            return False
    except filelock.Timeout:
        return True


def is_held(series: Series) -> bool:
    """By this process."""
    return lock(series, own=True).is_locked


@contextmanager
def locked(series: Series) -> Iterator[None]:
    """The lock, and an empty work folder. A series that ends before it has a baseline is removed."""
    if is_held(series):
        yield
        return
    held, work = lock(series, own=True), work_folder(series)
    try:
        held.acquire(timeout=1, blocking=True)  # `show` takes it for an instant
    except filelock.Timeout:
        raise SetupError(f"Series {series.id} is running in another process. `referee stop` ends it.") from None
    try:
        series.refresh()
        (series.directory / STOP_FILE).unlink(missing_ok=True)  # it was meant for an earlier process
        if work.exists():
            clear_after_crash(series.id)
            remove(work)
        work.mkdir()
        yield
    except BaseException:
        if series.ledger.path.exists():
            series.refresh()
        if not series.baseline:
            remove(series.directory)
        raise
    finally:
        remove(work)
        held.release()

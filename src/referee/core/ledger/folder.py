"""What a series' folder holds beside the ledger, and the lock on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from referee.configs.errors import SetupError
from referee.core.ledger.series import Series
from referee.core.system.home import remove, without_spaces
from referee.core.workspace.shell import clear_after_crash

CARRY = "carry"
PATCHES = "patches"
WORK = "work"
STOP_FILE = "stop"
UNRECORDED = "unrecorded"
"""Proposals and verdicts wait here until the ledger has them, so that a retry or a resume does not ask again."""
UNREPORTED = "unreported"
"""This file exists while the branch and the report may lag behind the ledger, so that a resume updates them."""
UNDELIVERED = "undelivered"
"""This file exists until a series is delivered, so that a resume completes what a crash cut short."""


def work_folder(series: Series) -> Path:
    """Returns the folder for the series' checkouts."""
    return without_spaces(series.directory / WORK)


def profile_file(directory: Path, commit: str) -> Path:
    """Returns the file in a series' folder that holds a commit's profile, once it has been taken."""
    return directory / "output" / f"profile-{commit[:12]}.json"


def lock(series: Series, *, reentrant: bool = False) -> filelock.BaseFileLock:
    """Returns the lock of the process that runs or verifies the series. With `reentrant`, it may take it again."""
    return filelock.FileLock(series.directory / "lock", blocking=False, is_singleton=reentrant)


def is_live(series: Series) -> bool:
    """Whether any process is running or verifying the series."""
    try:
        with lock(series):
            return False
    except filelock.Timeout:
        return True


def is_held(series: Series) -> bool:
    """Whether this process holds the series' lock."""
    return lock(series, reentrant=True).is_locked


@contextmanager
def locked(series: Series) -> Iterator[None]:
    """Takes the lock, and empties the work folder. A series that fails before its baseline is removed."""
    if is_held(series):
        yield
        return
    held, work = lock(series, reentrant=True), work_folder(series)
    try:
        held.acquire(timeout=1, blocking=True)  # `show` takes it for an instant.
    except filelock.Timeout:
        raise SetupError(f"Series {series.id} is running in another process. `referee stop` ends it.") from None
    try:
        series.refresh()
        (series.directory / STOP_FILE).unlink(missing_ok=True)  # It was meant for an earlier process.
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

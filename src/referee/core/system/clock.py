"""The clock of a series' time budget, and the lock that lets one comparison at a time run on a host."""

import fcntl
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.system import progress, suspension
from referee.core.system.signals import raise_if_cancelled

LOCK_VARIABLE = "REFEREE_LOCK"
_lock_holders: set[tuple[int, str]] = set()


class OutOfTime(Exception):
    """The deadline of a trial, a verification or the series has passed."""


def _awake_time() -> float:
    """Return a monotonic time that leaves out the spans in which Referee was suspended."""
    suspended = suspension.suspended_seconds()
    return time.monotonic() - suspended


class Clock:
    """Counts the seconds of budget that are spent. Time during which Referee was suspended does not count."""

    def __init__(self, elapsed: float = 0.0) -> None:
        self._zero = _awake_time() - elapsed
        self._paused_at: float | None = None

    def now(self) -> float:
        return (self._paused_at or _awake_time()) - self._zero

    def advance(self, seconds: float) -> None:
        self._zero -= seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._paused_at = paused_at = _awake_time()
        try:
            yield
        finally:
            self._zero += _awake_time() - paused_at
            self._paused_at = None


@contextmanager
def host_lock(clock: Clock) -> Iterator[None]:
    """Hold the host's measuring lock, pausing the clock while waiting for it.

    All users share the lock, whatever their REFEREE_HOME or TMPDIR. A thread that holds it may take it again.
    """
    path = os.environ.get(LOCK_VARIABLE) or "/tmp/referee-host.lock"
    holder = (threading.get_ident(), path)
    if holder in _lock_holders:
        yield
        return
    descriptor = _open_lock(Path(path))
    try:
        if not _try_lock(descriptor):
            progress.note("Waiting for another comparison on this host to end; the clock is stopped.")
            with clock.paused():
                while not _try_lock(descriptor):
                    raise_if_cancelled()
                    time.sleep(0.02)
        _lock_holders.add(holder)
        yield
    finally:
        _lock_holders.discard(holder)
        os.close(descriptor)


def _open_lock(path: Path) -> int:
    """Open the lock file, creating it if need be. Any user who may read the file can lock it."""
    try:
        # O_CREAT is avoided, because under fs.protected_regular it fails on another user's file.
        if not os.path.lexists(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent) as new, suppress(FileExistsError):
                os.fchmod(new.fileno(), 0o666)  # Others must never find it with the umask's narrower mode.
                os.link(new.name, path)
        # NFS locks only a file that is open for writing.
        access = os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY
        return os.open(path, access | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        raise SetupError(
            f"Cannot open the host's lock {path}: {error.strerror}. Set {LOCK_VARIABLE} to a file that you can write."
        ) from None


def _try_lock(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False

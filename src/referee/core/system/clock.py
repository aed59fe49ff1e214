"""The series' clock, and the host's lock, which stops it."""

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
_holders: set[tuple[int, str]] = set()


class OutOfTime(Exception):
    """The deadline of a trial, a verification or the series has come."""


def _awake() -> float:
    lost = suspension.suspended_seconds()
    return time.monotonic() - lost


class Clock:
    """Seconds of budget spent. Those for which Referee was suspended are not."""

    def __init__(self, elapsed: float = 0.0) -> None:
        self._zero = _awake() - elapsed
        self._paused_at: float | None = None

    def now(self) -> float:
        return (self._paused_at or _awake()) - self._zero

    def advance(self, seconds: float) -> None:
        self._zero -= seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._paused_at = paused_at = _awake()
        try:
            yield
        finally:
            self._zero += _awake() - paused_at
            self._paused_at = None


@contextmanager
def host_lock(clock: Clock) -> Iterator[None]:
    """One comparison at a time on this host, whatever the user, REFEREE_HOME or TMPDIR. Its holder may take it anew."""
    path = os.environ.get(LOCK_VARIABLE) or "/tmp/referee-host.lock"
    if (holder := (threading.get_ident(), path)) in _holders:
        yield
        return
    descriptor = _open_lock(Path(path))
    try:
        if not _take(descriptor):
            progress.note("Waiting for another comparison on this host to end; the clock is stopped.")
            with clock.paused():
                while not _take(descriptor):
                    raise_if_cancelled()
                    time.sleep(0.02)
        _holders.add(holder)
        yield
    finally:
        _holders.discard(holder)
        os.close(descriptor)


def _open_lock(path: Path) -> int:
    """Any user who may read the file can lock it. Under fs.protected_regular, O_CREAT fails on another user's file."""
    try:
        if not os.path.lexists(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent) as new, suppress(FileExistsError):
                os.fchmod(new.fileno(), 0o666)  # before it has its name, whatever the umask
                os.link(new.name, path)
        access = os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY  # NFS locks only what is open for writing
        return os.open(path, access | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        raise SetupError(
            f"Cannot open the host's lock {path}: {error.strerror}. Set {LOCK_VARIABLE} to a file that you can write."
        ) from None


def _take(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False

"""The series' clock, and the host's lock, which stops it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from referee.configs.errors import SetupError
from referee.core.system import progress

LOCK_VARIABLE = "REFEREE_LOCK"


class OutOfTime(Exception):
    """The deadline of a trial, a verification or the series has come."""


class Clock:
    """Seconds of budget spent."""

    def __init__(self, elapsed: float = 0.0) -> None:
        self._zero = time.monotonic() - elapsed
        self._paused_at: float | None = None

    def now(self) -> float:
        return (self._paused_at or time.monotonic()) - self._zero

    def advance(self, seconds: float) -> None:
        self._zero -= seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._paused_at = paused_at = time.monotonic()
        try:
            yield
        finally:
            self._zero += time.monotonic() - paused_at
            self._paused_at = None


@contextmanager
def host_lock(clock: Clock) -> Iterator[None]:
    """One comparison at a time on this host, whatever the user, REFEREE_HOME or TMPDIR. Its holder may take it too."""
    path = Path(os.environ.get(LOCK_VARIABLE) or "/tmp/referee-host.lock")
    lock = filelock.FileLock(path, mode=0o666, is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        progress.note("Waiting for another comparison on this host to end; the clock is stopped.")
        with clock.paused():
            lock.acquire(poll_interval=0.02)
    except PermissionError:
        raise SetupError(
            f"Cannot open the host's lock {path}. Set {LOCK_VARIABLE} to a file that you can write."
        ) from None
    try:
        yield
    finally:
        lock.release()

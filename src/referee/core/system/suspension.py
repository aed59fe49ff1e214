"""Notices that this process stood still: SIGSTOP, Ctrl-Z, a frozen container or a paused machine.

Only the first two send a signal, so a thread looks for gaps in its own heartbeat.
"""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

BEAT = 0.25
MIN_GAP = 1.5
"""Beats are `BEAT` seconds apart. A gap of more seconds than this is taken for a suspension."""


class Heartbeat:
    """Wakes regularly in a thread, and adds up the times by which it overslept."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last = _idle_time()
        self._lost = 0.0
        self._queued = _seconds_queued()
        threading.Thread(target=self._run, name="heartbeat", daemon=True).start()

    def _run(self) -> None:
        while True:
            time.sleep(BEAT)
            self.beat()

    def beat(self) -> float:
        """Note the time, and return the total of the gaps so far."""
        with self._lock:
            now = _idle_time()
            queued = _seconds_queued()
            # On a busy host a thread can wait seconds for a core, and hold the GIL meanwhile.
            waits = [seconds - self._queued.get(thread, 0.0) for thread, seconds in queued.items()]
            gap = now - self._last - sum(waits)
            self._last, self._queued = now, queued
            if gap > MIN_GAP:
                self._lost += gap - BEAT
            return self._lost


def _idle_time() -> float:
    """Leave out this process's CPU time, since a gap in which another thread held the GIL is not a suspension."""
    return time.monotonic() - time.process_time()


def _seconds_queued() -> dict[str, float]:
    """Return how long each thread has been ready to run without a core. Only Linux tells."""
    queued = {}
    for file in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError, IndexError):  # The thread may have ended.
            queued[file.parent.name] = int(file.read_text().split()[1]) / 1e9
    return queued


_heartbeats: dict[int, Heartbeat] = {}


def suspended_seconds() -> float:
    """Return how long this process has been suspended since the first call."""
    pid = os.getpid()  # A forked child inherits no thread, so it needs its own.
    heartbeat = _heartbeats.get(pid) or _heartbeats.setdefault(pid, Heartbeat())
    # The caller may wake from a suspension before the thread does, so it beats too.
    return heartbeat.beat()

"""Notices that this process stood still: SIGSTOP, Ctrl-Z, a frozen container or a paused machine.

Only the first two send a signal, so a thread looks for gaps in its own heartbeat.
"""

import os
import threading
import time

BEAT, GAP = 0.25, 1.5


class _Heart:
    def __init__(self) -> None:
        self._lock, self._last, self._lost = threading.Lock(), _idle_time(), 0.0
        threading.Thread(target=self._run, name="heartbeat", daemon=True).start()

    def _run(self) -> None:
        while True:
            time.sleep(BEAT)
            self.beat()

    def beat(self) -> float:
        with self._lock:
            before, self._last = self._last, _idle_time()
            if self._last - before > GAP:
                self._lost += self._last - before - BEAT
            return self._lost


def _idle_time() -> float:
    """A gap in which another thread held the interpreter is no suspension."""
    return time.monotonic() - time.process_time()


_hearts: dict[int, _Heart] = {}


def suspended_seconds() -> float:
    """All that were lost since the first call. The caller may wake before the thread does, so it beats too."""
    pid = os.getpid()  # a fork inherits no thread
    return (_hearts.get(pid) or _hearts.setdefault(pid, _Heart())).beat()

"""What a command's threads are doing, sampled from /proc: sleeping, or working side by side."""

from collections import Counter
from dataclasses import dataclass

from referee.core.system.processes import tree

WINDOW = 25
"""Samples over which the threads' CPU times are compared. The kernel updates them only every few milliseconds."""


@dataclass
class Activity:
    """Samples in all, with no thread runnable, and with several at work."""

    samples: int = 0
    waiting: int = 0
    parallel: float = 0


class Sampler:
    """On a busy host a runtime's idle helper is often runnable, as it queues for a core. So CPU used is what counts."""

    def __init__(self) -> None:
        self._activity, self._crowded = Activity(), 0
        self._clocks: dict[str, int] = {}
        self._used = Counter[str]()

    def sample(self, pids: list[int]) -> None:
        runnable = 0
        for thread in (each for pid in pids for each in tree.threads(pid)):
            runnable += tree.read(f"{thread}/stat").rpartition(b") ")[2][:1] == b"R"
            if counts := tree.read(f"{thread}/schedstat").split():
                self._used[thread] += int(counts[0]) - self._clocks.get(thread, 0)
                self._clocks[thread] = int(counts[0])
        self._activity.samples += 1
        self._activity.waiting += runnable == 0
        self._crowded += runnable > 1
        if self._activity.samples % WINDOW == 0:
            self.seen()

    def seen(self) -> Activity:
        """Two threads that work alike make a whole window parallel."""
        total, window = self._used.total(), self._activity.samples % WINDOW or WINDOW
        beside = 1 - max(self._used.values()) / total if total else 1
        self._activity.parallel += min(self._crowded, 2 * beside * window)
        self._crowded, self._used = 0, Counter()
        return self._activity

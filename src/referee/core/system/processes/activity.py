"""What a command's threads are doing, sampled from /proc: sleeping, or working side by side."""

from collections import Counter
from dataclasses import dataclass

from referee.core.system.processes import tree

WINDOW = 25
"""Samples over which the threads' CPU times are compared. The kernel updates them only every few milliseconds."""


_BUILDERS = (b"go", b"compile", b"link", b"vet", b"asm", b"cargo", b"rustc", b"esbuild")


@dataclass
class Activity:
    """Samples in all, with no thread runnable, and with several at work."""

    samples: int = 0
    waiting: int = 0
    parallel: float = 0
    building: float = 0
    """Those of `parallel` in which a compiler did most of the work, as at the start of `go test`."""


class Sampler:
    """On a busy host a runtime's idle helper is often runnable, as it queues for a core. So CPU used is what counts."""

    def __init__(self) -> None:
        self._activity, self._crowded = Activity(), 0
        self._clocks: dict[str, int] = {}
        self._used, self._builders = Counter[str](), set[str]()

    def sample(self, pids: list[int]) -> None:
        runnable = 0
        for thread in (each for pid in pids for each in tree.threads(pid)):
            name, _, state = tree.read(f"{thread}/stat").rpartition(b") ")
            runnable += state[:1] == b"R"
            self._builders |= {thread} if name.partition(b"(")[2] in _BUILDERS else set()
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
        parallel = min(self._crowded, 2 * beside * window)
        self._activity.parallel += parallel
        self._activity.building += parallel * (sum(self._used[each] for each in self._builders) > total / 2)
        self._crowded, self._used = 0, Counter()
        return self._activity

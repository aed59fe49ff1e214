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
    """Those of `parallel` in which a compiler was at work, as at the start of `go test`."""
    busiest_thread: float = 0
    busiest_process: float = 0
    """These are the most CPU seconds that any one thread, and any one process, was seen to use."""


class Sampler:
    """On a busy host a runtime's idle helper is often runnable, as it queues for a core. So CPU used is what counts."""

    def __init__(self) -> None:
        self._activity = Activity()
        self._clocks: dict[str, int] = {}
        self._used, self._builders = Counter[str](), set[str]()
        self._window: list[set[str]] = []
        """The runnable threads of each sample."""
        self._cpu = self._parallel = self._building = 0.0

    def sample(self, pids: list[int]) -> None:
        runnable = set()
        for thread in (each for pid in pids for each in tree.threads(pid)):
            name, _, state = tree.read(f"{thread}/stat").rpartition(b") ")
            runnable |= {thread} if state[:1] == b"R" else set()
            self._builders |= {thread} if name.partition(b"(")[2] in _BUILDERS else set()
            counts = tree.read(f"{thread}/schedstat").split()
            before = self._clocks.get(thread, 0)
            self._clocks[thread] = int(counts[0]) if counts else before + (thread in runnable)
            self._used[thread] += self._clocks[thread] - before
        self._activity.samples += 1
        self._activity.waiting += not runnable
        self._window.append(runnable)
        if len(self._window) == WINDOW:
            self.seen()

    def seen(self) -> Activity:
        """A sample is parallel if two threads that do real work are runnable. A window counts by the CPU it got."""
        found, total = self._activity, self._used.total()
        if total > 0:
            least = max(self._used.values()) / 4
            working = {thread for thread, used in self._used.items() if used >= least}
            parallel = total * sum(len(each & working) > 1 for each in self._window) / len(self._window)
            self._cpu, self._parallel = self._cpu + total, self._parallel + parallel
            self._building += parallel * bool(working & self._builders)
            found.parallel, found.building = (
                found.samples * each / self._cpu for each in (self._parallel, self._building)
            )
        by_process = Counter[str]()
        for thread, nanoseconds in self._clocks.items():
            by_process[thread.partition("/task/")[0]] += nanoseconds
        found.busiest_thread = max(self._clocks.values(), default=0) / 1e9
        found.busiest_process = max(by_process.values(), default=0) / 1e9
        self._window, self._used = [], Counter()
        return found

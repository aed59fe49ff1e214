"""Samples a command's threads from /proc, to tell whether it sleeps or works on several cores."""

from collections import Counter
from dataclasses import dataclass

from referee.core.system.processes import tree

WINDOW = 25
"""Threads' CPU times are compared over this many samples, since the kernel updates them only every few milliseconds."""
_BUILD_TOOLS = (b"go", b"compile", b"link", b"vet", b"asm", b"cargo", b"rustc", b"esbuild")


@dataclass
class Activity:
    """What a command's threads were seen to do."""

    samples: int = 0
    waiting: int = 0
    """In this many samples no thread was runnable."""
    parallel: float = 0
    """In this many, several threads were at work."""
    building: float = 0
    """In this many of the parallel ones a compiler was at work, as at the start of `go test`."""
    busiest_thread: float = 0
    busiest_process: float = 0
    """These are the most CPU seconds that any one thread, and any one process, was seen to use."""


class Sampler:
    """Accumulates samples into an `Activity`.

    On a busy host a runtime's idle helper thread is often runnable, as it queues for a core. So a thread counts as
    working only if it also used a fair share of CPU time.
    """

    def __init__(self) -> None:
        self._activity = Activity()
        self._cpu_by_thread: dict[str, int] = {}
        self._build_threads: set[str] = set()
        self._window_cpu_by_thread = Counter[str]()
        self._window_runnable: list[set[str]] = []
        self._total_cpu = self._parallel_cpu = self._building_cpu = 0.0

    def sample(self, pids: list[int]) -> None:
        runnable = set()
        for pid in pids:
            for thread in tree.threads(pid):
                if self._sample_thread(thread):
                    runnable.add(thread)
        self._activity.samples += 1
        if not runnable:
            self._activity.waiting += 1
        self._window_runnable.append(runnable)
        if len(self._window_runnable) == WINDOW:
            self._close_window()

    def result(self) -> Activity:
        self._close_window()
        cpu_by_process = Counter[str]()
        for thread, nanoseconds in self._cpu_by_thread.items():
            cpu_by_process[thread.partition("/task/")[0]] += nanoseconds
        self._activity.busiest_thread = max(self._cpu_by_thread.values(), default=0) / 1e9
        self._activity.busiest_process = max(cpu_by_process.values(), default=0) / 1e9
        return self._activity

    def _sample_thread(self, thread: str) -> bool:
        """Record the thread's CPU time, and tell whether it is runnable."""
        pid_and_name, _, state = tree.read(f"{thread}/stat").rpartition(b") ")
        is_runnable = state.startswith(b"R")
        if pid_and_name.partition(b"(")[2] in _BUILD_TOOLS:
            self._build_threads.add(thread)
        before = self._cpu_by_thread.get(thread, 0)
        schedstat = tree.read(f"{thread}/schedstat").split()
        # Where the kernel has no schedstat, the count of runnable samples stands in for the CPU time.
        now = int(schedstat[0]) if schedstat else before + int(is_runnable)
        self._cpu_by_thread[thread] = now
        self._window_cpu_by_thread[thread] += now - before
        return is_runnable

    def _close_window(self) -> None:
        """Count the samples in which two working threads were runnable. Each window weighs as much as its CPU time."""
        window_cpu = self._window_cpu_by_thread.total()
        if window_cpu > 0:
            threshold = max(self._window_cpu_by_thread.values()) / 4
            working = {thread for thread, cpu in self._window_cpu_by_thread.items() if cpu >= threshold}
            parallel_samples = sum(len(runnable & working) > 1 for runnable in self._window_runnable)
            parallel_cpu = window_cpu * parallel_samples / len(self._window_runnable)
            self._total_cpu += window_cpu
            self._parallel_cpu += parallel_cpu
            if working & self._build_threads:
                self._building_cpu += parallel_cpu
            self._activity.parallel = self._activity.samples * self._parallel_cpu / self._total_cpu
            self._activity.building = self._activity.samples * self._building_cpu / self._total_cpu
        self._window_runnable = []
        self._window_cpu_by_thread = Counter()

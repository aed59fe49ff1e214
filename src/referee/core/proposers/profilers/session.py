"""Runs the benchmark under one profiler after another, in one checkout and within one time limit."""

import os
import shlex
import tempfile
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from referee.core.behaviour.injected.public_names import source_of
from referee.core.model.text import tail
from referee.core.model.verdicts import Discard
from referee.core.proposers.profilers.stacks import Sample
from referee.core.system import processes
from referee.core.system.processes import describe_exit
from referee.core.workspace import service
from referee.core.workspace.checkout import Checkout
from referee.core.workspace.shell import Place

ENOUGH_SECONDS = 3.0
"""At 250 samples a second, a share of 5% is then known to about one percentage point."""
MAX_ROUNDS = 8
MAX_SECONDS = 6.0
"""No new round of the workloads starts after a profiler has run for this long."""

Wrap = Callable[[str, Path], str]
"""Gives a command that runs a workload under a profiler, which writes into the folder."""
Read = Callable[[Path], Iterable[Sample]]


def in_shell(command: str) -> str:
    """Gives the command as the arguments of a profiler.

    Without the `exit`, the last step would take over bash's process. py-spy then no longer watches it, and perf mixes
    up the two programs' stacks.
    """
    return shlex.join(["bash", "-o", "pipefail", "-c", f"{command}\nexit"])


@dataclass
class Session:
    checkout: Checkout
    place: Place
    editable: frozenset[str]
    deadline: float
    """A run that is under way at this time is cut short, and the samples so far are used."""
    failures: list[Discard] = field(default_factory=list)
    _sources: dict[str, str | None] = field(default_factory=dict)

    @property
    def commands(self) -> list[str]:
        return list(self.place.shell.config.metric.workloads().values())

    @property
    def has_service(self) -> bool:
        return self.place.shell.config.service is not None

    @property
    def time_left(self) -> float:
        return self.deadline - self.place.shell.clock.now()

    def sources(self, suffixes: tuple[str, ...]) -> list[str]:
        return sorted(path for path in self.editable if path.endswith(suffixes))

    def source_of(self, file: str) -> str | None:
        """Gives the editable path that a profiler's name for a file stands for, if there is one."""
        if file not in self._sources:
            root = str(self.place.folder.resolve())
            absolute = os.path.join(self.place.cwd, file)
            self._sources[file] = None if "\0" in file else source_of(absolute, root, self.editable)
        return self._sources[file]

    def sample(self, wrap: Wrap, read: Read) -> list[Sample]:
        """Repeats the workloads until their lines can be ranked."""
        stop_at = self.time_left - MAX_SECONDS
        samples: list[Sample] = []
        for _ in range(MAX_ROUNDS):
            failures_before = len(self.failures)
            samples += self.sample_once(wrap, read)
            seconds = sum(sample.weight for sample in samples)
            is_pointless = len(self.failures) > failures_before or not samples
            if is_pointless or seconds >= ENOUGH_SECONDS or self.time_left < stop_at:
                break
        return samples

    def sample_once(self, wrap: Wrap, read: Read) -> list[Sample]:
        samples: list[Sample] = []
        for command in self.commands:
            if self.time_left <= 0:
                break
            folder = Path(tempfile.mkdtemp(dir=self.place.temporary))
            try:
                self._run(command, wrap, folder)
            except Discard as failure:
                self.failures.append(failure)
            else:
                samples += read(folder)
            self.checkout.restore()
        return samples

    def _run(self, command: str, wrap: Wrap, folder: Path) -> None:
        """With a service, the server is the code under test, and the workload only its client."""
        server = self.place.shell.config.service
        if server:
            server = server.model_copy(update={"start": wrap(server.start, folder)})
        else:
            command = wrap(command, folder)
        with service.serving(server, self.place) if server else nullcontext():
            timeout = min(max(self.time_left, 0.001), self.place.shell.run_timeout)
            (outcome,) = processes.run(self.place.job(command, timeout))
        if not outcome.ok and outcome.stopped != "timeout":
            raise Discard("crash", f"its command {describe_exit(outcome)}", tail(outcome.stdout, outcome.stderr))

"""Runs shell commands through launchers, under a timeout and a memory cap."""

import atexit
import contextlib
import math
import os
import secrets
import select
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from referee.configs.errors import SetupError
from referee.configs.units import format_duration, format_value
from referee.core.system import host, secret_store
from referee.core.system.processes import launcher, tree
from referee.core.system.processes.activity import Activity, Sampler
from referee.core.system.signals import raise_if_cancelled

MAX_OUTPUT = 32_000_000


@dataclass(frozen=True)
class Job:
    command: str
    cwd: Path
    env: Mapping[str, str]
    timeout: float = math.inf
    memory: float = math.inf
    stdin: Path | None = None
    owner: str = ""
    """Marks the job's processes, so that they can be found after a crash."""
    wrapper: Sequence[str] = ()
    """A program, by absolute path, and its arguments, to run the shell inside."""
    writable: Sequence[Path] = ()
    """If any are given, the kernel confines the job to these folders: see `kernel_confinement.confine`."""
    allow_metadata: bool = False
    core: int | None = None
    measured: bool = False
    """Its whole output is needed, and it is not over until that output closes."""
    probe: float | None = None
    """Seconds between looks at what its threads are doing."""


@dataclass(frozen=True)
class Outcome:
    exit_code: int
    stopped: str | None
    """Why Referee ended it: timeout, memory, output, lingering or stop."""
    stdout: bytes
    stderr: bytes
    wall_time: float
    cpu_time: float
    peak_memory: int
    activity: Activity = field(default_factory=Activity)

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.stopped


def describe_exit(outcome: Outcome) -> str:
    """How a command that failed ended, as the rest of a sentence."""
    stopped = {
        "timeout": f"was stopped at its time limit, after {format_duration(outcome.wall_time)}",
        "memory": f"was stopped at {format_value(outcome.peak_memory, 'bytes')}, over budget.memory",
        "output": f"was stopped after {MAX_OUTPUT // 10**6} MB of output, the limit",
        "lingering": "left a process that holds its output open (a server belongs under `service`)",
    }
    if outcome.stopped in stopped:
        return stopped[outcome.stopped]
    if outcome.exit_code < 0:
        return f"was ended by signal {-outcome.exit_code}"
    return f"exited with status {outcome.exit_code}" + " (command not found)" * (outcome.exit_code == 127)


class _Launcher:
    def __init__(self) -> None:
        self.files = [tempfile.TemporaryFile(), tempfile.TemporaryFile()]  # noqa: SIM115
        fds = [file.fileno() for file in self.files]
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", launcher.__file__, *map(str, fds)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=fds,
            cwd="/",
            env={name: value for name, value in os.environ.items() if name.endswith("LD_LIBRARY_PATH")},
            start_new_session=True,
        )
        assert self.process.stdin and self.process.stdout
        self.input, self.replies = self.process.stdin.fileno(), self.process.stdout.fileno()

    def output(self) -> list[bytes]:
        return [os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0) for file in self.files]

    def close(self) -> None:
        """Closing its input makes the launcher end its command, then itself."""
        self.process.communicate()
        for file in self.files:
            file.close()


_idle: list[_Launcher] = []


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()


def _free_launcher() -> _Launcher:
    with contextlib.suppress(IndexError):  # another thread may take the last one
        if (found := _idle.pop()).process.poll() is None:
            return found
    return _Launcher()


class Process:
    """A started job. Leaving the `with` block ends all of its processes."""

    def __init__(self, job: Job) -> None:
        bash = shutil.which("bash")
        if not bash:
            raise SetupError("bash is not on the PATH. Referee runs every command with it; install it.")
        command = secret_store.reveal(job.command, job.owner)
        self.job = job
        self.outcome: Outcome | None = None
        self._token = f"{job.owner}/{secrets.token_hex(4)}"
        self._sampler, self._peak, self._resident = Sampler(), 0, 0
        self._launcher = _free_launcher()
        request = {
            "argv": [*job.wrapper, bash, "-o", "pipefail", "-c", launcher.GATE + command],
            "cwd": str(job.cwd),
            "env": {**job.env, tree.MARKER: self._token},
            "stdin": str(job.stdin or os.devnull),
            "cores": host.cores() if job.core is None else [job.core],  # a launcher may have served another thread
            "timeout": float(job.timeout),
            "writable": [str(folder) for folder in job.writable],
            "allow_metadata": job.allow_metadata,
            "measured": job.measured,
            "max_output": MAX_OUTPUT,
        }
        launcher.send(self._launcher.input, request)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.outcome is None:
            self._launcher.close()
        if sys.platform != "linux":
            tree.kill_marked(self._token)

    def fileno(self) -> int:
        return self._launcher.replies

    def poll(self, wait: float = 0) -> Outcome | None:
        if self.outcome is None and select.select([self], [], [], wait)[0]:
            self._collect()
        return self.outcome

    def stop(self) -> Outcome:
        self._ask_to_stop("stop")
        return wait_for([self])[0]

    def _ask_to_stop(self, reason: str) -> None:
        if self.outcome is None:
            with contextlib.suppress(BrokenPipeError):
                launcher.send(self._launcher.input, reason)

    def _sample(self) -> None:
        pids = tree.descendants(self._launcher.process.pid)
        if self.job.probe and pids:
            self._sampler.sample(pids)
        sizes = [tree.resident(pid) for pid in pids]
        # The kernel gives the largest process's peak for free. The sum is costly, so take it only when it grows.
        if len(sizes) > 1 and sum(sizes) > self._resident * 1.02:
            self._resident = sum(sizes)
            self._peak = max(self._peak, sum(map(tree.proportional, pids)))
        if max([self._peak, *sizes]) > self.job.memory:
            self._ask_to_stop("memory")

    def _collect(self) -> None:
        reply = launcher.receive(self.fileno())
        stdout, stderr = self._launcher.output()
        exit_code, stopped, wall, cpu, peak = reply or (None, None, 0.0, 0.0, 0)
        peak = max(peak, self._peak)
        stopped = stopped or ("memory" if peak > self.job.memory else None)
        exit_code = -9 if exit_code is None else exit_code
        self.outcome = Outcome(exit_code, stopped, stdout, stderr, wall, cpu, peak, self._sampler.seen())
        if reply:
            _idle.append(self._launcher)
        else:
            tree.kill_marked(self._token)
            self._launcher.close()
        if stopped and stopped.startswith("error "):
            number = int(stopped.split()[1])
            raise OSError(number, os.strerror(number), tempfile.gettempdir())


def wait_for(processes: Sequence[Process], beside: Sequence[Process] = (), leaving: int = 0) -> list[Outcome]:
    """Waits for all but `leaving` of `processes`, and watches their memory and that of the ones `beside` them."""
    start = time.monotonic()
    while len(running := [process for process in processes if process.outcome is None]) > leaving:
        raise_if_cancelled()
        interval = running[0].job.probe or min(0.01 + (time.monotonic() - start) / 20, 0.05)
        ended = select.select(running, [], [], interval)[0]
        for process in (*running, *beside):
            if process in ended:
                process._collect()
            elif not ended and process.outcome is None:
                process._sample()
    return [process.outcome for process in processes if process.outcome]


def run(*jobs: Job, beside: Sequence[Process] = (), ballast: bool = False) -> list[Outcome]:
    """Starts the jobs in order, all at once, and waits for them. `ballast` spins in the place of the first to end."""
    with contextlib.ExitStack() as stack:
        started = [stack.enter_context(Process(job)) for job in jobs]
        if ballast and len(wait_for(started, beside, leaving=1)) < len(started):
            spinning = Job("while :; do :; done", Path("/"), {}, owner=jobs[0].owner, core=jobs[0].core)
            stack.callback(stack.enter_context(Process(spinning)).stop)
        return wait_for(started, beside)

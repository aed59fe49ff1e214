"""Runs shell commands through launchers, under a timeout and a memory cap."""

import atexit
import contextlib
import math
import os
import secrets
import select
import shutil
import signal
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
    """A shell command, with the environment and the limits that it runs under."""

    command: str
    cwd: Path
    env: Mapping[str, str]
    timeout: float = math.inf
    memory: float = math.inf
    stdin: Path | None = None
    owner: str = ""
    """This marks the job's processes, so that they can be found after a crash."""
    wrapper: Sequence[str] = ()
    """The shell runs inside this program, which is given by its absolute path and its arguments."""
    writable: Sequence[Path] = ()
    """If any are given, the kernel confines the job to these folders: see `kernel_confinement.confine`."""
    allowed: Sequence[str] = ()
    core: int | None = None
    measured: bool = False
    """A measured job's whole output is needed, so it is not over until that output closes."""
    probe: float | None = None
    """If this is set, the job's threads are sampled at this interval in seconds."""


@dataclass(frozen=True)
class Outcome:
    """How a job ended, what it printed, and what it used."""

    exit_code: int
    stopped: str | None
    """If Referee ended it, this says why: timeout, memory, output, lingering or stop."""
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
    """Say how a failed command ended, as the rest of a sentence whose subject is the command."""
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
    if outcome.exit_code == 127:
        return "exited with status 127 (command not found)"
    return f"exited with status {outcome.exit_code}"


class _Launcher:
    """A running `launcher.py`, which is reused for one job after another."""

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
        """Close its input, which makes the launcher end its command and then itself."""
        self.process.communicate()
        for file in self.files:
            file.close()


_idle_launchers: list[_Launcher] = []


@atexit.register
def _close_idle() -> None:
    while _idle_launchers:
        _idle_launchers.pop().close()


def _take_launcher() -> _Launcher:
    with contextlib.suppress(IndexError):  # Another thread may take the last one.
        idle = _idle_launchers.pop()
        if idle.process.poll() is None:
            return idle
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
        self._sampler = Sampler()
        self._peak = 0
        self._resident = 0
        self._launcher = _take_launcher()
        request = {
            "argv": [*job.wrapper, bash, "-o", "pipefail", "-c", launcher.GATE + command],
            "cwd": str(job.cwd),
            "env": {**job.env, tree.MARKER: self._token},
            "stdin": str(job.stdin or os.devnull),
            # The cores are always given, because the launcher may have been started by a thread with others.
            "cores": host.cores() if job.core is None else [job.core],
            "timeout": float(job.timeout),
            "writable": [str(folder) for folder in job.writable],
            "allowed": list(job.allowed),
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
        """Return a descriptor that becomes readable when the job ends, so that a `Process` can be passed to select."""
        return self._launcher.replies

    def poll(self, wait: float = 0) -> Outcome | None:
        """Return the outcome if the job ends within `wait` seconds."""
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
        """Sample the job's threads and memory, and stop it if it is over its memory limit."""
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
        if not stopped and peak > self.job.memory:
            stopped = "memory"
        if exit_code is None:
            exit_code = -signal.SIGKILL.value
        self.outcome = Outcome(exit_code, stopped, stdout, stderr, wall, cpu, peak, self._sampler.result())
        if reply:
            _idle_launchers.append(self._launcher)
        else:  # The launcher died, so it could not clean up.
            tree.kill_marked(self._token)
            self._launcher.close()
        if stopped and stopped.startswith("error "):
            number = int(stopped.split()[1])
            raise OSError(number, os.strerror(number), tempfile.gettempdir())


def wait_for(processes: Sequence[Process], beside: Sequence[Process] = (), still_running: int = 0) -> list[Outcome]:
    """Wait until only `still_running` of the processes are left, and return the outcomes of those that ended.

    Meanwhile, watch their memory, and that of the processes `beside` them, such as a service.
    """
    start = time.monotonic()
    while True:
        running = [process for process in processes if process.outcome is None]
        if len(running) <= still_running:
            break
        raise_if_cancelled()
        # Sampling starts often, to catch a short command's peak, and slows down to cost little.
        interval = running[0].job.probe or min(0.01 + (time.monotonic() - start) / 20, 0.05)
        ended = select.select(running, [], [], interval)[0]
        for process in (*running, *beside):
            if process in ended:
                process._collect()
            elif not ended and process.outcome is None:
                process._sample()
    return [process.outcome for process in processes if process.outcome]


def run(*jobs: Job, beside: Sequence[Process] = (), ballast: bool = False) -> list[Outcome]:
    """Start the jobs in order, all at once, and wait for them.

    With `ballast`, a busy loop takes the core of a job that ends early, so that the last one never has it alone.
    """
    with contextlib.ExitStack() as stack:
        started = [stack.enter_context(Process(job)) for job in jobs]
        if ballast and len(wait_for(started, beside, still_running=1)) < len(started):
            busy_loop = Job("while :; do :; done", Path("/"), {}, owner=jobs[0].owner, core=jobs[0].core)
            spinner = stack.enter_context(Process(busy_loop))
            stack.callback(spinner.stop)
        return wait_for(started, beside)

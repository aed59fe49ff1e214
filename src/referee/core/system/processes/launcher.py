"""A small process that starts commands, times them, and ends all that they leave behind.

It runs as its own program, on the bare interpreter, for three reasons. A child's peak memory starts from its
parent's size. Nothing that Referee does meanwhile can blur the clock. And when Referee dies, even by SIGKILL,
the launcher sees its input close and ends the command.

Each message is a length followed by a marshalled value. Output goes to the two file descriptors named in argv.
"""

import contextlib
import ctypes
import marshal
import os
import resource
import select
import signal
import sys
import time

TYPE_CHECKING = False  # Importing typing would add to every command's peak memory.
if TYPE_CHECKING:
    from typing import Any

PR_SET_CHILD_SUBREAPER = 36
GRACE_SECONDS = 0.5  # This is the time from SIGTERM to SIGKILL.
LINGER_SECONDS = 2.0  # A measured command's children may hold its output open this long after it exits.
# The shell reports that it is up and waits for the clock to start, so that its own start-up is not timed.
GATE = "echo >&8; read -r -u 9 _; exec 8>&- 9<&-; "


def send(fd: int, message: "Any") -> None:
    data = marshal.dumps(message)
    data = len(data).to_bytes(4) + data
    while data:
        data = data[os.write(fd, data) :]


def receive(fd: int) -> "Any":
    """Return the next message, or None once the other side has gone."""
    size = int.from_bytes(os.read(fd, 4))
    data = b""
    while len(data) < size and (chunk := os.read(fd, size - len(data))):
        data += chunk
    return marshal.loads(data) if size and len(data) == size else None


def _kernel_confinement() -> "Any":
    """Imports the module beside this one only when a job needs it, to keep the launcher small."""
    if os.path.dirname(__file__) not in sys.path:
        sys.path.append(os.path.dirname(__file__))
    return __import__("kernel_confinement")


def _exec_job(job: "dict[str, Any]", redirections: dict[int, int]) -> None:
    """Turn the forked child into the job's command. It never returns."""
    try:
        os.setsid()
        for target, source in redirections.items():
            os.dup2(source, target)
        os.dup2(os.open(job["stdin"], os.O_RDONLY), 0)
        for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)
        if job["cores"]:
            os.sched_setaffinity(0, job["cores"])
        os.chdir(job["cwd"])
        if job["writable"]:
            _kernel_confinement().confine(job["writable"], job["allowed"])
        os.execve(job["argv"][0], job["argv"], job["env"])
    except OSError as error:
        os.write(2, f"{error}\n".encode(errors="replace"))
    finally:
        os._exit(127)


def _children() -> list[int]:
    """List the launcher's children. As a subreaper it adopts every process whose parent has gone."""
    if sys.platform != "linux":
        return []
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            parent = int(stat.read().rpartition(b")")[2].split()[1])
            if parent == os.getpid():
                children.append(int(name))
    return children


class _Run:
    """One command, from its start until the last of its processes has ended."""

    def __init__(self, job: "dict[str, Any]", files: list[int], wakeup: int) -> None:
        self.job = job
        self.wakeup = wakeup
        out, err, ready, go = os.pipe(), os.pipe(), os.pipe(), os.pipe()
        redirections = {1: out[1], 2: err[1], 8: ready[1], 9: go[0]}
        self.pid = os.fork()
        if not self.pid:
            _exec_job(job, redirections)
        for end in redirections.values():
            os.close(end)
        self.pipes = {out[0]: files[0], err[0]: files[1]}
        self.ready, self.go = ready[0], go[1]
        self.exit_code: int | None = None
        self.peak = 0

    def watch(self) -> tuple[str | None, float]:
        """Wait for the end. Return the reason to stop the command, if there is one, and its wall time."""
        start = time.perf_counter()
        deadline = start + self.job["timeout"]
        gate = [self.ready]
        while True:
            wait = min(max(deadline - time.perf_counter(), 0), 3600)
            readable = select.select([0, self.wakeup, *self.pipes, *gate], [], [], wait)[0]
            now = time.perf_counter()
            if gate and self.ready in readable:
                gate = []
                start = time.perf_counter()
                with contextlib.suppress(OSError):
                    os.write(self.go, b"\n")
            if not all(self._copy(pipe) for pipe in list(self.pipes) if pipe in readable):
                return "output", now - start
            if self.wakeup in readable:
                os.read(self.wakeup, 4096)
                self._reap()
            if self.exit_code is not None:
                if not self.pipes or not self.job["measured"]:
                    return None, max(now - start, 1e-6)
                deadline = min(deadline, now + LINGER_SECONDS)
            if 0 in readable:  # Referee has sent a reason to stop, or has died.
                return receive(0) or "abandoned", now - start
            if now >= deadline:
                return "timeout" if self.exit_code is None else "lingering", now - start

    def _copy(self, pipe: int) -> bool:
        """Copy one chunk from a pipe to its file. Return False if a measured command has printed too much."""
        data, file = os.read(pipe, 65536), self.pipes[pipe]
        if not data:
            os.close(pipe)
            del self.pipes[pipe]
        elif os.lseek(file, 0, os.SEEK_CUR) + len(data) > self.job["max_output"]:
            if self.job["measured"]:
                return False
            os.ftruncate(file, os.lseek(file, 0, os.SEEK_SET))  # Only the end of a log matters, so it starts over.
        os.write(file, data)
        return True

    def _reap(self) -> bool:
        """Collect the children that have ended, and tell whether any still live."""
        while True:
            try:
                pid, status, usage = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if not pid:
                return True
            unit = 1 if sys.platform == "darwin" else 1024
            self.peak = max(self.peak, usage.ru_maxrss * unit)
            if pid == self.pid:
                self.exit_code = os.waitstatus_to_exitcode(status)

    def end(self) -> None:
        """Send SIGTERM to whatever still runs, then SIGKILL after the grace period, and drain the output."""
        kill_at = time.perf_counter() + GRACE_SECONDS
        if self._reap():
            self._signal_all(signal.SIGTERM)
            time.sleep(0.002)
        while self._reap():
            now = time.perf_counter()
            if now > kill_at:
                self._signal_all(signal.SIGKILL)
            if now > kill_at + 5:
                break  # What SIGKILL cannot end (another user's process, a hung disk) must not hang the series.
            time.sleep(0.002)
        if sys.platform != "linux":  # With no subreaper, the group can outlive the children.
            with contextlib.suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
        while self.pipes:
            readable = select.select(list(self.pipes), [], [], 0)[0]
            if not readable or not self._copy(readable[0]):
                break
        for fd in (*self.pipes, self.ready, self.go):
            os.close(fd)

    def _signal_all(self, number: int) -> None:
        # The command's group includes the command itself, which should not get a second SIGTERM.
        children = [pid for pid in _children() if pid != self.pid or number == signal.SIGKILL]
        for pid in (-self.pid, *children):
            with contextlib.suppress(OSError):
                os.kill(pid, number)


def _cpu_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    files = [int(fd) for fd in sys.argv[1:]]
    for file in files:
        os.set_inheritable(file, False)
    while os.open(os.devnull, os.O_RDONLY) < 10:
        pass  # The low descriptors are used up, so that no pipe gets the numbers that GATE needs.
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    wakeup, wakeup_writer = os.pipe()
    os.set_blocking(wakeup_writer, False)
    signal.set_wakeup_fd(wakeup_writer, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: None)  # It must outlive Referee, to clean up after it.
    while (job := receive(0)) is not None:
        if isinstance(job, str):
            continue  # This is a request to stop a command that has already ended.
        for file in files:
            os.ftruncate(file, os.lseek(file, 0, os.SEEK_SET))
        if job["writable"]:
            _kernel_confinement()  # before the fork, so that it is imported once
        cpu_before = _cpu_time()
        run = _Run(job, files, wakeup)
        try:
            stopped, wall = run.watch()
        except OSError as error:
            stopped, wall = f"error {error.errno}", 0.0
        finally:
            run.end()
        send(1, (run.exit_code, stopped, wall, _cpu_time() - cpu_before, run.peak))


if __name__ == "__main__":
    with contextlib.suppress(BrokenPipeError):
        main()

"""Notes, every few milliseconds of CPU time, which editable code is on the stack."""

from __future__ import annotations

import _thread
import atexit
import dis
import inspect
import json
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from referee.core.behaviour.injected.public_names import EditableCode

INTERVAL = 0.004
_RESUMED = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def _has_just_begun(frame: Any) -> bool:
    return bool(frame.f_lasti < 0) or dis.opname[frame.f_code.co_code[frame.f_lasti]] == "RESUME"


def start(request: dict[str, Any], folder: str) -> None:
    """Writes a line for each sample: the CPU seconds since the last, the editable frames, whether it imports, the pid.

    The outermost frame comes first. Each has a file, a line, the first line if it is a plain function's, and a name.
    """
    editable, last = EditableCode(request["root"], request["editable"]), [0.0]

    log = os.open(os.path.join(folder, f"{os.getpid()}.samples"), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    sampling = _thread.allocate_lock()

    def sample(_: int, frame: Any) -> None:
        """The next signal can come while this one is handled, and would then count the same time again."""
        if sampling.acquire(blocking=False):
            try:
                write_sample(frame)
            finally:
                sampling.release()

    def write_sample(frame: Any) -> None:
        stack: list[Any] = []
        is_importing = False
        if frame and _has_just_begun(frame) and frame.f_back and editable.source(frame.f_back.f_code.co_filename):
            frame = frame.f_back  # Python looks for signals as a function begins, so the time was the caller's.
        while frame:
            code = frame.f_code
            is_importing = is_importing or "importlib._bootstrap" in code.co_filename
            if editable.source(code.co_filename):
                is_function = not code.co_flags & _RESUMED and code.co_name[0] != "<"
                first_line = code.co_firstlineno if is_function else None
                stack.insert(0, [code.co_filename, frame.f_lineno or code.co_firstlineno, first_line, code.co_name])
            frame = frame.f_back
        row = json.dumps([time.process_time() - last[0], stack, is_importing, os.getpid()])
        with suppress(OSError):  # A daemon closes every descriptor.
            os.write(log, f"{row}\n".encode())
        last[0] = time.process_time()

    def begin_in_fork() -> None:
        """It may be over before the kernel's next tick, which is all that the CPU timer goes by."""
        last[0] = 0.0
        signal.signal(signal.SIGALRM, sample)
        signal.setitimer(signal.ITIMER_REAL, INTERVAL / 4, INTERVAL / 4)
        atexit.register(signal.setitimer, signal.ITIMER_REAL, 0)

    def fork_with_timer(fork: Callable[[], int] = os.fork) -> int:
        """A fork handler would also start the timer in `subprocess`'s children, whose `exec` cannot be wrapped."""
        pid = fork()
        if not pid:
            begin_in_fork()
        return pid

    def without_timers(execute: Callable[..., Any]) -> Callable[..., Any]:
        """A timer survives `exec`, but its handler does not, so its next signal would kill the new program."""

        def stop_and_execute(*arguments: Any, **keywords: Any) -> Any:
            signal.setitimer(signal.ITIMER_PROF, 0)
            if signal.getsignal(signal.SIGALRM) is sample:
                signal.setitimer(signal.ITIMER_REAL, 0)
            return execute(*arguments, **keywords)

        return stop_and_execute

    os.execv, os.execve = without_timers(os.execv), without_timers(os.execve)  # Every other `os.exec*` calls these.
    signal.signal(signal.SIGPROF, sample)
    os.fork = fork_with_timer
    atexit.register(signal.setitimer, signal.ITIMER_PROF, 0)
    signal.setitimer(signal.ITIMER_PROF, INTERVAL, INTERVAL)

"""Notes, every few milliseconds of CPU time, which editable code is on the stack."""

from __future__ import annotations

import atexit
import inspect
import json
import os
import signal
import time
from typing import Any

from referee.core.behaviour.injected.public_names import EditableCode

INTERVAL = 0.004
_RESUMED = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def start(request: dict[str, Any], folder: str) -> None:
    """Writes a line for each sample. It has the CPU seconds since the last and the editable frames, outermost first."""
    editable, last = EditableCode(request["root"], request["editable"]), [0.0]
    log = os.open(os.path.join(folder, f"{os.getpid()}.samples"), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    def sample(_: int, frame: Any) -> None:
        stack: list[Any] = []
        while frame:
            code = frame.f_code
            if editable.source(code.co_filename):
                is_function = not code.co_flags & _RESUMED and code.co_name[0] != "<"
                stack.insert(0, [code.co_filename, frame.f_lineno, code.co_firstlineno if is_function else None])
            frame = frame.f_back
        os.write(log, f"{json.dumps([time.process_time() - last[0], stack])}\n".encode())
        last[0] = time.process_time()

    def begin_in_fork() -> None:
        """It may be over before the kernel's next tick, which is all that the CPU timer goes by."""
        last[0] = 0.0
        signal.signal(signal.SIGALRM, sample)
        signal.setitimer(signal.ITIMER_REAL, INTERVAL / 4, INTERVAL / 4)
        atexit.register(signal.setitimer, signal.ITIMER_REAL, 0)

    signal.signal(signal.SIGPROF, sample)
    os.register_at_fork(after_in_child=begin_in_fork)
    atexit.register(signal.setitimer, signal.ITIMER_PROF, 0)
    signal.setitimer(signal.ITIMER_PROF, INTERVAL, INTERVAL)

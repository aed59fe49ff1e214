"""Finds how much of the editable code a call uses. `referee prepare` ranks entry points and inputs by that."""

from __future__ import annotations

import itertools
import sys
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

from referee.core.behaviour.injected.call_runner import CallRunner, awaited

MOST_TRACED_CALLS = 500_000


def functions(runner: CallRunner, call: dict[str, Any]) -> dict[str, Any]:
    """Gives the editable functions that the call's steps enter, their CPU time while traced, and any error."""
    entered: dict[int, Any] = {}
    counter = itertools.count()

    def note(frame: Any, _event: str, _argument: Any) -> None:
        entered[id(frame.f_code)] = frame.f_code
        if next(counter) > MOST_TRACED_CALLS:
            sys.settrace(None)

    error, began = "", time.process_time()
    sys.settrace(note)
    try:
        result = awaited(runner.build(call["steps"])())
        if isinstance(result, Iterator):
            deque(result, maxlen=0)
    except (Exception, SystemExit) as raised:
        error = f"{type(raised).__name__}: {raised}"[:200]
    finally:
        sys.settrace(None)
    seconds = time.process_time() - began
    sources = ((runner.code.source(code.co_filename), code.co_firstlineno) for code in entered.values())
    names = [f"{source}:{line}" for source, line in sources if source]
    return {"data": {"functions": names, "seconds": seconds, "error": error}}

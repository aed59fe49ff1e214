"""Keeps Ctrl-C and SIGTERM out of the few moments in which a series is being put on record."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def held_back(*, deliver: bool = True) -> Iterator[None]:
    """The first signal arrives after the block; or never, where an earlier one is already being obeyed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    came: list[int] = []
    handlers = {number: signal.signal(number, lambda number, _: came.append(number)) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if came and deliver:
            signal.raise_signal(came[0])

"""Keeps Ctrl-C and SIGTERM out of the few moments in which a series is being put on record."""

import signal
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def defer_signals(*, deliver: bool = True) -> Iterator[None]:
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


class ThreadCancelled(BaseException):
    """What a signal is to the main thread, which alone gets those."""


_abandoned: "weakref.WeakSet[threading.Thread]" = weakref.WeakSet()


def cancel_thread(thread: threading.Thread) -> None:
    _abandoned.add(thread)


def raise_if_cancelled() -> None:
    """For wherever a thread waits."""
    if threading.current_thread() in _abandoned:
        _abandoned.discard(threading.current_thread())  # its cleaning up may wait too
        raise ThreadCancelled

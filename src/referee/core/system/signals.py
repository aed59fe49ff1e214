"""Interruptions: deferring Ctrl-C and SIGTERM while a series is being recorded, and cancelling worker threads."""

import signal
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def defer_signals(*, deliver: bool = True) -> Iterator[None]:
    """Hold signals back until the block ends, and then deliver the first.

    Pass `deliver=False` while already shutting down for an earlier signal, to drop them instead.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    handlers = {number: signal.signal(number, lambda number, _: received.append(number)) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received and deliver:
            signal.raise_signal(received[0])


class ThreadCancelled(BaseException):
    """Interrupts a worker thread. Signals cannot do that, because only the main thread receives them."""


_cancelled: "weakref.WeakSet[threading.Thread]" = weakref.WeakSet()


def cancel_thread(thread: threading.Thread) -> None:
    """Make the thread raise `ThreadCancelled` the next time that it calls `raise_if_cancelled`."""
    _cancelled.add(thread)


def raise_if_cancelled() -> None:
    """Raise if this thread has been cancelled. Call it in every loop that waits."""
    if threading.current_thread() in _cancelled:
        _cancelled.discard(threading.current_thread())  # It is raised only once, since cleaning up may wait too.
        raise ThreadCancelled

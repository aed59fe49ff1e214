"""Progress events, passed to listeners such as the terminal. They are not stored: the ledger is the record."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any


class Listener:
    """Receives progress events. A subclass overrides the ones that it shows."""

    def step(self, text: str) -> None:
        """Work on a new step has begun."""

    def done(self, label: str, text: str) -> None:
        """A stage has ended, with this result."""

    def so_far(self, text: str) -> None:
        """The pairs show this so far, but there is no verdict yet."""

    def note(self, text: str) -> None:
        """The user should know this."""

    def cost_estimate(self, text: str) -> None:
        """The work ahead should cost this much."""

    def output(self, command: str, data: bytes) -> None:
        """A metric command has ended, and printed this."""

    def recorded(self, series: Any, record: Any) -> None:
        """A record has reached the ledger."""


_listeners: list[Listener] = []


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send events to the listener within the block."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def step(text: str) -> None:
    for listener in _listeners:
        listener.step(text)


@contextmanager
def ticking(describe: Callable[[], str]) -> Iterator[None]:
    """Renew the step's text every second within the block, which waits for one long command."""
    ended = threading.Event()

    def tick() -> None:
        while not ended.wait(1):
            with suppress(OSError):
                step(describe())

    step(describe())
    thread = threading.Thread(target=tick, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def done(label: str, text: str) -> None:
    for listener in _listeners:
        listener.done(label, text)


def so_far(text: str) -> None:
    for listener in _listeners:
        listener.so_far(text)


def note(text: str) -> None:
    for listener in _listeners:
        listener.note(text)


def cost_estimate(text: str) -> None:
    for listener in _listeners:
        listener.cost_estimate(text)


def output(command: str, data: bytes) -> None:
    for listener in _listeners:
        listener.output(command, data)


def recorded(series: Any, record: Any) -> None:
    for listener in _listeners:
        listener.recorded(series, record)

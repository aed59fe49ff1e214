"""Tells whoever is watching what is going on. The ledger, not this, is the record."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Listener:
    """Override what is of interest."""

    def step(self, text: str) -> None:
        """What is being done now."""

    def so_far(self, text: str) -> None:
        """What the pairs show, before there is a verdict."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def cost_estimate(self, text: str) -> None:
        """What the work ahead should cost."""

    def output(self, command: str, data: bytes) -> None:
        """All that a metric command printed."""

    def recorded(self, series: Any, record: Any) -> None:
        """A record has reached the ledger."""


_listeners: list[Listener] = []


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def step(text: str) -> None:
    for listener in _listeners:
        listener.step(text)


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

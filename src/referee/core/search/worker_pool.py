"""Does the work that a coordinator hands out: in turn, or each piece in a thread of its own."""

import contextvars
import queue
import threading
import time
from collections.abc import Callable
from typing import Any, Self

from referee.configs.schema import Config
from referee.core import methods
from referee.core.evaluator.calibration import Calibration
from referee.core.system import host, signals

GRACE = 10.0
"""Seconds that interrupted work gets to end its commands and save its edits."""


class WorkerPool:
    def __init__(self, config: Config) -> None:
        self._at_once = config.proposer.parallel > 1 or bool(config.workers)
        self._answers: queue.Queue[tuple[Any, Any]] = queue.Queue()
        self._threads: list[threading.Thread] = []
        self.busy = 0
        """How many answers are still to be taken."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        """After a fault, proposers finish what they are paid for. A signal ends them."""
        try:
            for thread in self._threads if isinstance(error, Exception) else ():
                thread.join()
        finally:
            with signals.defer_signals(deliver=False):
                ends = time.monotonic() + GRACE
                for thread in self._threads:
                    signals.cancel_thread(thread)
                for thread in self._threads:
                    thread.join(max(ends - time.monotonic(), 0))

    def start(self, do: Callable[[Any], Any], work: Any) -> None:
        def run() -> None:
            try:
                self._answers.put((do(work), work))
            except BaseException as error:
                self._answers.put((error, work))

        self.busy += 1
        if not self._at_once:
            self._answers.put((do(work), work))
            return
        thread = threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True)
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()

    def next_answer(self) -> tuple[Any, Any]:
        """With the work that it answers. Raises what that work raised."""
        answer, work = self._answers.get()
        self.busy -= 1
        if isinstance(answer, BaseException):
            raise answer
        return answer, work


def warnings(config: Config, found: Calibration) -> list[str]:
    if config.proposer.parallel == 1 or config.workers or config.proposer.patches or not found.metric.is_time:
        return []
    if methods.named(found.method).shares_core and host.spare_cores():
        return []
    return [
        "Proposers build and test while solo pairs are measured, which adds noise: verdicts take longer, and small "
        "gains may be missed. Use `workers` to measure elsewhere, or lower proposer.parallel."
    ]

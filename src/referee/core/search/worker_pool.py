"""Does the work that a coordinator hands out, either one piece at a time or each in a thread of its own."""

import contextvars
import queue
import threading
import time
from collections.abc import Callable
from typing import Any, Self

from referee.configs.schema import Config
from referee.core.evaluator.calibration import Calibration
from referee.core.methods.pairing import reporting
from referee.core.system import host, signals

GRACE = 10.0
"""The seconds that interrupted work gets to end its commands and save its edits."""


class WorkerPool:
    """Runs proposers and judges, and queues their answers for the thread that started them."""

    def __init__(self, config: Config) -> None:
        self._uses_threads = config.proposer.parallel > 1 or bool(config.workers)
        self._answers: queue.Queue[tuple[Any, Any]] = queue.Queue()
        self._threads: list[threading.Thread] = []
        self.busy = 0
        """The number of answers that `next_answer` has yet to return."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        """After a fault, proposers finish what they are paid for. After a signal, they are cancelled."""
        try:
            if isinstance(error, Exception):
                for thread in self._threads:
                    thread.join()
        finally:
            with signals.defer_signals(deliver=False):
                deadline = time.monotonic() + GRACE
                for thread in self._threads:
                    signals.cancel_thread(thread)
                for thread in self._threads:
                    thread.join(max(deadline - time.monotonic(), 0))

    def start(self, function: Callable[[Any], Any], work: Any) -> None:
        self.busy += 1
        if not self._uses_threads:
            self._answers.put((function(work), work))
            return

        def run() -> None:
            try:
                self._answers.put((function(work), work))
            except BaseException as error:
                self._answers.put((error, work))

        # Prefect finds the flow run of a task in context variables.
        thread = threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True)
        self._threads = [other for other in self._threads if other.is_alive()] + [thread]
        thread.start()

    def next_answer(self) -> tuple[Any, Any]:
        """Waits for an answer, and returns it with the work that it answers. Raises what that work raised."""
        answer, work = self._answers.get()
        self.busy -= 1
        if isinstance(answer, BaseException):
            raise answer
        return answer, work


def noise_warnings(config: Config, calibration: Calibration) -> list[str]:
    """Warns if proposers that work at once will disturb the timings."""
    proposers_run_beside = config.proposer.parallel > 1 and not config.workers and not config.proposer.patches
    is_disturbed = reporting.is_disturbed_by_neighbours(calibration, has_spare_cores=bool(host.spare_cores()))
    if not (proposers_run_beside and is_disturbed):
        return []
    return [
        "Proposers build and test while solo pairs are measured, which adds noise: verdicts take longer, and small "
        "gains may be missed. Use `workers` to measure elsewhere, or lower proposer.parallel."
    ]

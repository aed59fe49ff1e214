"""Takes a series through faults of its host. Every step is safe to repeat after a crash, and so after a fault."""

import errno
import math
import time
from collections.abc import Callable

from referee.configs.errors import HostFault, SetupError
from referee.configs.units import format_duration
from referee.core.ledger.folder import STOP_FILE
from referee.core.ledger.records import Stopped, Trouble
from referee.core.operations import resume
from referee.core.search import trouble
from referee.core.search.coordinator import Coordinator
from referee.core.system import disk, progress, suspension

SHORT_PATIENCE = 30.0
"""A host seldom mends itself, so only a series that was given a `budget.time` waits for longer than this."""
_PASSING = {errno.EAGAIN, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ESTALE}


class Outlasting:
    def __init__(self, coordinator: Coordinator) -> None:
        self.coordinator, self.series = coordinator, coordinator.series
        self._since: dict[int, float] = {}
        """When the host first failed, by the number of verdicts that there were."""
        self._suspended = suspension.suspended_seconds()

    def search(self, loop: Callable[[], object]) -> None:
        """Trouble that does not pass ends the search, and leaves what it has to be verified."""
        coordinator, series = self.coordinator, self.series
        resume.begin(coordinator)
        try:
            self.step(loop, mend=resume.repair)
        except SetupError as error:
            if not series.baseline or series.stopped:
                raise
            coordinator.interrupt(Stopped(reason="trouble", error=trouble.sentence(str(error)), resumable=True))

    def step(self, work: Callable[[], object], mend: Callable[[Coordinator], None] | None = None) -> None:
        coordinator, series, fault = self.coordinator, self.series, None
        while True:
            try:
                if fault:
                    disk.require_space(series.directory)
                    coordinator.record(Trouble(cause=trouble.sentence(str(fault))))
                    coordinator.recall()
                    if mend:
                        mend(coordinator)
                work()
                return
            except Exception as error:
                if not (fault := self._as_fault(error)):
                    raise
            if not (seconds := self._pause()):
                raise fault
            progress.note(f"{trouble.sentence(str(fault))} Trying again in {format_duration(math.ceil(seconds))}.")
            trouble.wait(series, time.time() + seconds)

    def _as_fault(self, error: Exception) -> HostFault | None:
        if isinstance(error, HostFault):
            return error
        if where := disk.find_full_disk(self.series.directory):
            return disk.no_space_error(where)
        if disk.FULL_DISK_MESSAGE.search(str(error)) or (isinstance(error, OSError) and error.errno in _PASSING):
            return HostFault(str(error))
        if (
            isinstance(error, TimeoutError) and suspension.suspended_seconds() > self._suspended
        ):  # Prefect's timers ran on
            self._suspended = suspension.suspended_seconds()
            return HostFault("Referee was suspended past a task's time limit.")
        return None

    def _pause(self) -> float | None:
        series, budget = self.series, self.coordinator.budget
        series.refresh()
        verdicts = sum(trial.reason != "interrupted" for trial in series.trials)
        lasted = budget.now - self._since.setdefault(verdicts, budget.now)
        if lasted and ((series.directory / STOP_FILE).exists() or (not budget.config.time and lasted > SHORT_PATIENCE)):
            return None
        return trouble.pause(budget, lasted)

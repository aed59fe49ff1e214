"""Retries for faults of the host and of the provider: what counts as one, how long to pause, and the loop.

Such a fault is never a candidate's verdict. Callers say only how long they can afford to wait, and what to record.
"""

import errno
import re
from collections.abc import Callable
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from referee.configs.errors import HostFault, SetupError
from referee.configs.units import format_duration
from referee.core.system import disk, progress
from referee.core.system.host_monitor import HostMonitor

FIRST_PAUSE, LONGEST_PAUSE = 1.0, 600.0
PATIENCE = 12 * 3600.0
HOST_PATIENCE = 30.0
"""A host seldom recovers by itself, so only a series that was given a `budget.time` waits longer than this."""
MOST_SUSPENSIONS = 10
_TRANSIENT_ERRNOS = {errno.EAGAIN, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ESTALE}
_HOST_FAULT_MESSAGE = re.compile(
    rf"{disk.FULL_DISK_MESSAGE.pattern}|cannot allocate memory|too many open files|input/output error|stale file handle"
    r"|fork: .{0,10}resource temporarily|ended by signal 9\b|exited with status (137|127)\b"
)

Result = TypeVar("Result")


def sign_of_host_fault(output: str) -> str | None:
    """Finds the words in a failed command's output that a fault of the host could explain."""
    match = _HOST_FAULT_MESSAGE.search(output)
    return match[0] if match else None


def next_pause(
    lasted: float, time_to_spare: float, *, announced: float = 0.0, patience: float = PATIENCE
) -> float | None:
    """Gives the seconds until the next try, which about double, or None if it is time to give up.

    `announced` is how long the provider says that its outage will last. Patience limits only a fault with no such end.
    """
    seconds = max(announced, min(max(lasted, FIRST_PAUSE), LONGEST_PAUSE))
    if seconds >= time_to_spare or (announced <= 0 and lasted > patience):
        return None
    return seconds


class Watched(NamedTuple, Generic[Result]):
    """The result of some work, and whether the disk was full at any time while it was done."""

    result: Result
    disk_was_full: bool


def without_suspension(work: Callable[[], Result], folder: Path) -> Watched[Result]:
    """Repeats timed work until it is done once without Referee standing still, which would spoil its timings."""
    for _ in range(MOST_SUSPENSIONS):
        disk.require_space(folder)
        try:
            with HostMonitor(folder) as monitor:
                result = work()
        except SetupError:
            if monitor.full_disk:
                raise disk.no_space_error(monitor.full_disk) from None
            if not monitor.suspended:
                raise
        if not monitor.suspended:
            return Watched(result, bool(monitor.full_disk))
        stood_still = format_duration(monitor.suspended)
        progress.note(f"Judging again: Referee stood still for {stood_still}. It was suspended, or the host stalled.")
    raise HostFault(f"Referee stood still in each of {MOST_SUSPENSIONS} tries to measure. The host may be swapping.")


def through_host_faults(
    work: Callable[[HostFault | None], Result], folder: Path, wait: Callable[[HostFault], bool]
) -> Result:
    """Repeats work that a fault of the host broke off, for as long as `wait` pauses and answers True.

    `work` is given the fault that ended its last try. Any other error is raised at once.
    """
    fault = None
    while True:
        monitor = HostMonitor(folder)
        try:
            return work(fault)
        except Exception as error:
            fault = _as_host_fault(error, folder, was_suspended=monitor.suspended > 0)
            if fault is None:
                raise
        if not wait(fault):
            raise fault


def _as_host_fault(error: Exception, folder: Path, *, was_suspended: bool) -> HostFault | None:
    if isinstance(error, HostFault):
        return error
    if full_disk := disk.find_full_disk(folder):
        return disk.no_space_error(full_disk)
    if disk.FULL_DISK_MESSAGE.search(str(error)) or (isinstance(error, OSError) and error.errno in _TRANSIENT_ERRNOS):
        return HostFault(str(error))
    if isinstance(error, TimeoutError) and was_suspended:  # Prefect's timers ran on meanwhile
        return HostFault("Referee was suspended past a task's time limit.")
    return None

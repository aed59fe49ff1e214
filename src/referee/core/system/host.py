"""This machine: its name, and how its cores are split between measuring and proposing."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from referee.core.system import cgroup


def name() -> str:
    """REFEREE_HOST tells apart the workers of one machine, such as one for each GPU."""
    return os.environ.get("REFEREE_HOST") or socket.gethostname()


def total_memory(groups: Path = cgroup.GROUPS, mounts: Path = cgroup.MOUNTS) -> int:
    """Return the bytes available to commands. In a container or a systemd unit that is less than the host has."""
    return min([int(psutil.virtual_memory().total), *cgroup.memory_limits(groups, mounts)])


def cores() -> list[int]:
    """Those that this thread may use, and so the commands that it starts. Empty where that cannot be chosen."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def measuring_cores(*, beside_proposers: bool) -> list[int]:
    """Where a pair that shares a core may run."""
    return cores()[-1:] if beside_proposers else cores()


def spare_cores() -> list[int]:
    """What is left for proposers. The measuring core's other hardware threads stay free too, if any core remains."""
    if len(usable := cores()) < 2:
        return []
    return [core for core in usable[:-1] if _siblings(core) != _siblings(usable[-1])] or usable[:-1]


def _siblings(core: int) -> str:
    with suppress(OSError):
        return Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list").read_text()
    return str(core)


@contextmanager
def avoid_measuring_core() -> Iterator[None]:
    """For this thread alone."""
    usable, spare = cores(), spare_cores()
    if spare:
        os.sched_setaffinity(0, spare)
    try:
        yield
    finally:
        if spare:
            os.sched_setaffinity(0, usable)

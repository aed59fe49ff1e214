"""This machine: its name, its memory, and how its cores are split between measuring and proposing."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from referee.core.system import cgroup


def name() -> str:
    """Return the host's name. REFEREE_HOST tells apart the workers of one machine, such as one for each GPU."""
    return os.environ.get("REFEREE_HOST") or socket.gethostname()


def total_memory(groups: Path = cgroup.GROUPS, mounts: Path = cgroup.MOUNTS) -> int:
    """Return the bytes available to commands. In a container or a systemd unit that is less than the host has."""
    return min([int(psutil.virtual_memory().total), *cgroup.memory_limits(groups, mounts)])


def cores() -> list[int]:
    """List the cores that this thread, and so its commands, may use. It is empty where cores cannot be chosen."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def measuring_cores(*, beside_proposers: bool) -> list[int]:
    """List the cores on which a pair that shares a core may run."""
    return cores()[-1:] if beside_proposers else cores()


def spare_cores() -> list[int]:
    """List the cores left for proposers. The measuring core's sibling threads stay free too, if any other remains."""
    usable = cores()
    if len(usable) < 2:
        return []
    *others, measuring = usable
    return [core for core in others if _siblings(core) != _siblings(measuring)] or others


def _siblings(core: int) -> str:
    with suppress(OSError):
        return Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list").read_text()
    return str(core)


@contextmanager
def avoid_measuring_core() -> Iterator[None]:
    """Keep this thread, and the commands that it starts, on the spare cores within the block."""
    usable, spare = cores(), spare_cores()
    if spare:
        os.sched_setaffinity(0, spare)
    try:
        yield
    finally:
        if spare:
            os.sched_setaffinity(0, usable)

"""How much memory there is for commands. In a container or a systemd unit that is less than the host has."""

from pathlib import Path

import psutil

from referee.core.system import cgroup


def total(groups: Path = cgroup.GROUPS, mounts: Path = cgroup.MOUNTS) -> int:
    return min([int(psutil.virtual_memory().total), *cgroup.memory_limits(groups, mounts)])

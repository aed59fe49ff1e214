"""How much memory there is for commands. In a container or a systemd unit that is less than the host has."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil


def total(groups: Path = Path("/proc/self/cgroup"), mounts: Path = Path("/sys/fs/cgroup")) -> int:
    limits = [psutil.virtual_memory().total]
    for file in _limit_files(groups, mounts):
        with suppress(OSError, ValueError):  # with no limit, the file is absent or says "max"
            limits.append(int(file.read_text()))
    return min(limits)


def _limit_files(groups: Path, mounts: Path) -> Iterator[Path]:
    """Those of this process's cgroup and of each above it, in version 2 and in version 1."""
    for line in groups.read_text(errors="replace").splitlines() if groups.exists() else ():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for each in (group, *group.parents):
            if not controllers:
                yield mounts / each / "memory.max"
            elif "memory" in controllers.split(","):
                yield mounts / "memory" / each / "memory.limit_in_bytes"

"""Reads the memory and CPU limits that a container or a systemd unit sets through cgroups."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

GROUPS = Path("/proc/self/cgroup")
MOUNTS = Path("/sys/fs/cgroup")


def memory_limits(groups: Path = GROUPS, mounts: Path = MOUNTS) -> Iterator[int]:
    """Yield each limit that applies to this process, in bytes."""
    for folder, is_v2 in _folders("memory", groups, mounts):
        with suppress(OSError, ValueError):  # With no limit, the file is absent or says "max".
            file = folder / ("memory.max" if is_v2 else "memory.limit_in_bytes")
            yield int(file.read_text())


def cpu_limits(groups: Path = GROUPS, mounts: Path = MOUNTS) -> Iterator[float]:
    """Yield each limit that applies to this process, in processors."""
    for folder, is_v2 in _folders("cpu", groups, mounts):
        with suppress(OSError, ValueError):
            if is_v2:
                quota, period = map(int, (folder / "cpu.max").read_text().split())
            else:
                quota = int((folder / "cpu.cfs_quota_us").read_text())
                period = int((folder / "cpu.cfs_period_us").read_text())
            if quota > 0:
                yield quota / period


def _folders(controller: str, groups: Path, mounts: Path) -> Iterator[tuple[Path, bool]]:
    """Yield the folders of this process's cgroup and its ancestors, each with whether it is of cgroup version 2."""
    if not groups.exists():
        return
    for line in groups.read_text(errors="replace").splitlines():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for ancestor in (group, *group.parents):
            if not controllers:
                yield mounts / ancestor, True
            elif controller in controllers.split(","):
                yield mounts / controller / ancestor, False

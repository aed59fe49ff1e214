"""The limits that a container or a systemd unit sets."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

GROUPS, MOUNTS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def memory_limits(groups: Path = GROUPS, mounts: Path = MOUNTS) -> Iterator[int]:
    for folder, unified in _folders("memory", groups, mounts):
        with suppress(OSError, ValueError):  # with no limit, the file is absent or says "max"
            yield int((folder / ("memory.max" if unified else "memory.limit_in_bytes")).read_text())


def cpu_limits(groups: Path = GROUPS, mounts: Path = MOUNTS) -> Iterator[float]:
    """In processors."""
    for folder, unified in _folders("cpu", groups, mounts):
        with suppress(OSError, ValueError):
            names = ["cpu.max"] if unified else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
            quota, period = (int(word) for name in names for word in (folder / name).read_text().split())
            if quota > 0:
                yield quota / period


def _folders(controller: str, groups: Path, mounts: Path) -> Iterator[tuple[Path, bool]]:
    """Of this process's cgroup and of each above it, and whether that is in version 2."""
    for line in groups.read_text(errors="replace").splitlines() if groups.exists() else ():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for each in (group, *group.parents):
            if not controllers:
                yield mounts / each, True
            elif controller in controllers.split(","):
                yield mounts / controller / each, False

"""Notices what a command changed in a folder."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

Signature = tuple[int, int, int, int]  # mode, size, modified, changed
FOLDER: Signature = (stat.S_IFDIR, 0, 0, 0)
Snapshot = dict[str, Signature]


@dataclass(frozen=True)
class SnapshotDiff:
    added: list[str]
    """Folders come before what they hold."""
    altered: list[str]
    """Changed or removed."""


def take(root: Path) -> Snapshot:
    found: Snapshot = {}
    folders = [""]
    for folder in folders:
        try:
            fd = os.open(os.path.join(root, folder), os.O_RDONLY | os.O_DIRECTORY)
        except OSError:
            continue
        # Through a descriptor, each stat resolves one name instead of the whole path.
        with os.scandir(fd) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    found[folder + entry.name] = FOLDER
                    folders.append(f"{folder}{entry.name}/")
                else:
                    info = entry.stat(follow_symlinks=False)
                    found[folder + entry.name] = (info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns)
        os.close(fd)
    return found


def difference(before: Snapshot, after: Snapshot) -> SnapshotDiff:
    if before == after:
        return SnapshotDiff([], [])
    return SnapshotDiff(
        [path for path in after if path not in before],
        [path for path, signature in before.items() if after.get(path) != signature],
    )

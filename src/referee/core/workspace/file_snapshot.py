"""Snapshots of a folder's file sizes and times, which show what a command changed in it."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

Signature = tuple[int, int, int, int]
"""A signature is a file's mode, size, mtime and ctime, with the times in nanoseconds."""
FOLDER: Signature = (stat.S_IFDIR, 0, 0, 0)
Snapshot = dict[str, Signature]


@dataclass(frozen=True)
class SnapshotDiff:
    added: list[str]
    """Folders come before what they hold."""
    altered: list[str]
    """These paths were changed or removed."""


def take(root: Path) -> Snapshot:
    """Record the signature of everything under a folder, by relative path. Links are not followed."""
    signatures: Snapshot = {}
    folders = [""]
    for folder in folders:  # The list grows as it is walked.
        try:
            fd = os.open(os.path.join(root, folder), os.O_RDONLY | os.O_DIRECTORY)
        except OSError:
            continue
        # Through a descriptor, each stat resolves one name instead of the whole path.
        with os.scandir(fd) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    signatures[folder + entry.name] = FOLDER
                    folders.append(f"{folder}{entry.name}/")
                else:
                    info = entry.stat(follow_symlinks=False)
                    signatures[folder + entry.name] = (info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns)
        os.close(fd)
    return signatures


def difference(before: Snapshot, after: Snapshot) -> SnapshotDiff:
    if before == after:
        return SnapshotDiff([], [])
    return SnapshotDiff(
        [path for path in after if path not in before],
        [path for path, signature in before.items() if after.get(path) != signature],
    )

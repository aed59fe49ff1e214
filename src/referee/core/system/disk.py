"""Detects a full disk, so that the failures which it causes are not blamed on a candidate."""

import os
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from referee.configs.errors import HostFault

MIN_FREE_BYTES = 256_000
MIN_FREE_INODES = 16
FULL_DISK_MESSAGE = re.compile(r"(?i)no space left on (the )?d|disk quota exceeded|\bENOSPC\b|disk is full")


def find_full_disk(folder: Path) -> Path | None:
    """Return the given folder or the temporary one if its disk has no bytes or no inodes left, and otherwise None."""
    for path in (folder, Path(tempfile.gettempdir())):
        with suppress(FileNotFoundError):
            usage, stats = shutil.disk_usage(path), os.statvfs(path)
            # A file system that does not keep one of these counts reports a total of zero.
            out_of_bytes = usage.total and usage.free < MIN_FREE_BYTES
            out_of_inodes = stats.f_files and stats.f_favail < MIN_FREE_INODES
            if out_of_bytes or out_of_inodes:
                return path
    return None


def no_space_error(folder: Path) -> HostFault:
    return HostFault(f"No space left on the disk that holds {folder}. Free some; `referee clean` helps.")


def require_space(folder: Path) -> None:
    full = find_full_disk(folder)
    if full:
        raise no_space_error(full)

"""Tells a full disk from the failures that it causes."""

import os
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from referee.configs.errors import HostFault

LEAST_ROOM, LEAST_FILES = 256_000, 16
FULL_DISK_MESSAGE = re.compile(r"(?i)no space left on (the )?d|disk quota exceeded|\bENOSPC\b|disk is full")


def find_full_disk(folder: Path) -> Path | None:
    """The folder or the temporary one, if its disk has no bytes or no inodes left."""
    for each in (folder, Path(tempfile.gettempdir())):
        with suppress(FileNotFoundError):
            usage, files = shutil.disk_usage(each), os.statvfs(each)
            if (usage.total and usage.free < LEAST_ROOM) or (files.f_files and files.f_favail < LEAST_FILES):
                return each
    return None


def no_space_error(folder: Path) -> HostFault:
    return HostFault(f"No space left on the disk that holds {folder}. Free some; `referee clean` helps.")


def require_space(folder: Path) -> None:
    if where := find_full_disk(folder):
        raise no_space_error(where)

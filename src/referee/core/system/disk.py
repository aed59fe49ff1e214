"""Tells a full disk from the failures that it causes."""

import shutil
import tempfile
from pathlib import Path

from referee.configs.errors import HostFault

LEAST_ROOM = 256_000


def require_room(folder: Path) -> None:
    for each in (folder, Path(tempfile.gettempdir())):
        usage = shutil.disk_usage(each)
        if usage.total and usage.free < LEAST_ROOM:
            raise HostFault(
                f"No space left on the disk that holds {each}. Earlier trials are safe; "
                "free some (`referee clean` helps), then go on with `referee run --resume`."
            )

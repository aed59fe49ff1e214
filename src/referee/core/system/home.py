"""Where Referee keeps its state."""

import hashlib
import os
import re
import shutil
import stat
from pathlib import Path

import platformdirs

from referee.configs.errors import SetupError

_SPACE = re.compile(r"\s")


def home() -> Path:
    return Path(os.environ.get("REFEREE_HOME") or platformdirs.user_data_dir("referee")).expanduser().resolve()


def fallback_home() -> Path:
    """For checkouts, where the path of the home holds a space, as it does by default on macOS."""
    cache = Path(platformdirs.user_cache_dir("referee")).resolve()
    return Path(f"/var/tmp/referee-{os.geteuid()}").resolve() if _SPACE.search(str(cache)) else cache


def without_spaces(folder: Path) -> Path:
    """The folder, or one that stands for it. Make and many build scripts break in a path with a space."""
    if not _SPACE.search(str(folder)):
        return folder
    spare = fallback_home()
    spare.mkdir(mode=0o700, parents=True, exist_ok=True)
    if spare.stat().st_uid != os.geteuid():
        raise SetupError(f"{spare} belongs to another user. Set REFEREE_HOME to a path with no space in it.")
    return spare / hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]


def remove(path: Path) -> None:
    """Deletes a file or a folder of Referee's own, whatever modes a command left on it. Follows no link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(stat.S_IRWXU)
        for child in path.iterdir():
            remove(child)
        path.rmdir()

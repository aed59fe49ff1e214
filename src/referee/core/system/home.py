"""The folders in which Referee keeps its state, and their safe removal."""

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
    """Return $REFEREE_HOME, or by default the user's data folder for Referee."""
    return Path(os.environ.get("REFEREE_HOME") or platformdirs.user_data_dir("referee")).expanduser().resolve()


def fallback_home() -> Path:
    """Return the folder for checkouts when the home's path holds a space, as it does by default on macOS."""
    cache = Path(platformdirs.user_cache_dir("referee")).resolve()
    return Path(f"/var/tmp/referee-{os.geteuid()}").resolve() if _SPACE.search(str(cache)) else cache


def without_spaces(folder: Path) -> Path:
    """Return the folder, or a substitute if its path has a space, which breaks make and many build scripts."""
    if not _SPACE.search(str(folder)):
        return folder
    fallback = fallback_home()
    fallback.mkdir(mode=0o700, parents=True, exist_ok=True)
    if fallback.stat().st_uid != os.geteuid():
        raise SetupError(f"{fallback} belongs to another user. Set REFEREE_HOME to a path with no space in it.")
    return fallback / hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]


def remove(path: Path) -> None:
    """Delete a file or a folder of Referee's own, whatever modes a command left on it. Links are not followed."""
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

"""Where Referee keeps its state."""

import os
import shutil
import stat
from pathlib import Path

import platformdirs


def home() -> Path:
    return Path(os.environ.get("REFEREE_HOME") or platformdirs.user_data_dir("referee")).expanduser().resolve()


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

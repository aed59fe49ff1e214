"""Uses inotify to tell that nothing in a large folder has changed, without looking at every file."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from referee.core.workspace.file_snapshot import FOLDER, Snapshot

if TYPE_CHECKING:
    from inotify_simple import INotify

MIN_FILES = 500
"""A smaller folder is not watched. Scanning it takes a millisecond, and also sees writes through a hard link."""


class ChangeWatcher:
    """Watches a folder. With no inotify, or at the system's limit on watches, it never claims that nothing changed."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._inotify: INotify | None = None
        self._known_unchanged = False

    def begin(self, state: Snapshot) -> None:
        """Start watching from this state of the folder."""
        self._known_unchanged = False
        if sys.platform != "linux" or len(state) < MIN_FILES:
            return
        from inotify_simple import INotify, flags, masks

        changes = masks.ALL_EVENTS & ~(flags.ACCESS | flags.OPEN | flags.CLOSE_NOWRITE) | flags.DONT_FOLLOW
        subfolders = [path for path, signature in state.items() if signature == FOLDER]
        try:
            self._inotify = self._inotify or INotify()
            for folder in ("", *subfolders):
                self._inotify.add_watch(f"{self.root}/{folder}", changes)
        except OSError:
            self._inotify = None  # This gives its watches back to the user's other programs.
            return
        while self._inotify.read(timeout=0):
            pass  # Earlier events are discarded.
        self._known_unchanged = True

    def is_unchanged(self) -> bool:
        self._known_unchanged = bool(self._known_unchanged and self._inotify and not self._inotify.read(timeout=0))
        return self._known_unchanged

"""Tells that nothing in a large folder has changed, without looking at every file."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from referee.core.workspace.snapshot import FOLDER, Snapshot

if TYPE_CHECKING:
    from inotify_simple import INotify

FEWEST_FILES = 500
"""Below this, a look at every file takes about a millisecond, and sees writes through an outside hard link too."""


class ChangeWatcher:
    """Where there is no inotify, or the system's limit on watches is reached, it never says quiet."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._inotify: INotify | None = None
        self._complete = False

    def begin(self, state: Snapshot) -> None:
        self._complete = False
        if sys.platform != "linux" or len(state) < FEWEST_FILES:
            return
        from inotify_simple import INotify, flags, masks

        changes = masks.ALL_EVENTS & ~(flags.ACCESS | flags.OPEN | flags.CLOSE_NOWRITE) | flags.DONT_FOLLOW
        try:
            self._inotify = self._inotify or INotify()
            for folder in ("", *(path for path, signature in state.items() if signature == FOLDER)):
                self._inotify.add_watch(f"{self.root}/{folder}", changes)
        except OSError:
            self._inotify = None  # gives its watches back to the user's other programs
            return
        while self._inotify.read(timeout=0):
            pass
        self._complete = True

    def is_quiet(self) -> bool:
        self._complete = bool(self._complete and self._inotify and not self._inotify.read(timeout=0))
        return self._complete

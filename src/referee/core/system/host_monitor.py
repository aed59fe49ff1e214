"""Watches for a full disk or a suspension while work is done, because by its end the signs are often gone."""

import threading
from pathlib import Path
from typing import Self

from referee.core.system import disk, suspension


class HostMonitor:
    """Polls the disk while it is used as a context manager, and counts suspended time from its creation."""

    def __init__(self, folder: Path) -> None:
        self.full_disk: Path | None = None
        """This is a folder whose disk was seen to be full, if any was."""
        self._folder = folder
        self._finished = threading.Event()
        self._suspended_before = suspension.suspended_seconds()

    @property
    def suspended(self) -> float:
        """Return the seconds for which Referee has been suspended since this monitor was created."""
        return suspension.suspended_seconds() - self._suspended_before

    def __enter__(self) -> Self:
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self.full_disk = self.full_disk or disk.find_full_disk(self._folder)

    def _watch(self) -> None:
        while not self.full_disk and not self._finished.wait(suspension.BEAT):
            self.full_disk = self.full_disk or disk.find_full_disk(self._folder)

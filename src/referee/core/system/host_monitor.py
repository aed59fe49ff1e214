"""What befell the host while a piece of work was done. By its end the signs are often gone."""

import threading
from pathlib import Path
from typing import Self

from referee.core.system import disk, suspension


class HostMonitor:
    def __init__(self, folder: Path) -> None:
        self.full_disk: Path | None = None
        """A folder whose disk was seen to be full."""
        self._folder, self._over, self._lost_before = folder, threading.Event(), suspension.suspended_seconds()

    @property
    def suspended(self) -> float:
        """For how many seconds."""
        return suspension.suspended_seconds() - self._lost_before

    def __enter__(self) -> Self:
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self.full_disk = self.full_disk or disk.find_full_disk(self._folder)

    def _watch(self) -> None:
        while not self.full_disk and not self._over.wait(suspension.BEAT):
            self.full_disk = self.full_disk or disk.find_full_disk(self._folder)

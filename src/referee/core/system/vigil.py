"""What befell the host while a piece of work was done. By its end the signs are often gone."""

import threading
from pathlib import Path
from typing import Self

from referee.core.system import disk, suspension


class Vigil:
    def __init__(self, folder: Path) -> None:
        self.filled: Path | None = None
        """A folder whose disk was seen to be full."""
        self._folder, self._over, self._lost_before = folder, threading.Event(), suspension.seconds()

    @property
    def suspended(self) -> float:
        """For how many seconds."""
        return suspension.seconds() - self._lost_before

    def __enter__(self) -> Self:
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self.filled = self.filled or disk.full(self._folder)

    def _watch(self) -> None:
        while not self.filled and not self._over.wait(suspension.BEAT):
            self.filled = self.filled or disk.full(self._folder)

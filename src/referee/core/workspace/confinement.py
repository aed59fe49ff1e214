"""Chooses how this host confines what Referee invents: a replayed or varied call, a planted fault, a challenge.

Such a process may write only to its own scratch space, and may neither use the network nor signal another process.
"""

import shutil
from functools import cache
from typing import Literal

from referee.core.system.processes import kernel_confinement
from referee.core.workspace import sandbox

Mechanism = Literal["landlock", "bubblewrap", "none"]


@cache
def _bubblewrap_works() -> bool:
    return bool(shutil.which("bwrap")) and not sandbox.obstacle(kernel_confinement.BUBBLEWRAP_ISOLATION)


def mechanism(*, for_build: bool = False) -> Mechanism:
    """Landlock costs nothing, so it comes first. A build must set file modes, which only bubblewrap can keep in."""
    version = kernel_confinement.landlock_version()
    if version >= kernel_confinement.COMPLETE_VERSION and not for_build:
        return "landlock"
    if _bubblewrap_works():
        return "bubblewrap"
    return "landlock" if version else "none"


def warning() -> str | None:
    """Says what this host cannot confine, if anything."""
    if mechanism() == "bubblewrap":
        return None
    gaps = kernel_confinement.gaps(kernel_confinement.landlock_version())
    if not gaps:
        return None
    return (
        f"On this host, native code and child processes that Referee replays can still {', '.join(gaps)}. "
        "Python's own calls are blocked. Install bubblewrap, or use Linux 6.12 or later with Landlock."
    )

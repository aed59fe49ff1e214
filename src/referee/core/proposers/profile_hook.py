"""Runs cProfile in every Python process of a command, as its start-up script, and writes beside this file.

It runs in the user's own Python, whatever its version, so it uses nothing of Referee's.
"""

import atexit
import cProfile
import os
from typing import Any


def _write(profiler: cProfile.Profile, folder: str, root: str) -> None:
    """Writes py-spy's raw format, in microseconds. A function is charged for its calls that leave the repository."""
    profiler.disable()

    def is_ours(code: Any) -> bool:
        name = getattr(code, "co_filename", "<built-in>")
        return not name.startswith("<") and "-packages" not in name and os.path.abspath(name).startswith(root)

    with open(os.path.join(folder, f"{os.getpid()}.stacks"), "w", encoding="utf-8", errors="replace") as file:
        entries: Any = profiler.getstats()
        for entry in entries:
            code = entry.code
            if is_ours(code):
                outside = sum(call.totaltime for call in entry.calls or () if not is_ours(call.code))
                spent = entry.inlinetime + (outside if code.co_name != "<module>" else 0)  # imports are no hot spot
                place = f"{os.path.abspath(code.co_filename)}:{code.co_firstlineno}"
                file.write(f"{code.co_name} ({place}) {round(spent * 1e6)}\n")


if __name__ == "referee_startup":
    _profiler = cProfile.Profile()
    atexit.register(_write, _profiler, os.path.dirname(__file__), os.path.join(os.environ["REFEREE_ROOT"], ""))
    _profiler.enable()

"""Looks at a tree of running processes: its members, its threads and its memory."""

import contextlib
import os
import sys
from collections.abc import Iterator

import psutil

MARKER = "REFEREE_RUN"
# Reading /proc directly takes microseconds. psutil scans every process on the host, too slow beside a timed run.
_DIRECT = os.path.exists(f"/proc/self/task/{os.getpid()}/children")
_UNREADABLE = (psutil.Error, OSError, SystemError)
"""On macOS, psutil raises the last two for a process that is ending or is the system's."""
_PAGE = os.sysconf("SC_PAGE_SIZE")


def read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(65536)
    except OSError:
        return b""


def threads(pid: int) -> Iterator[str]:
    with contextlib.suppress(OSError):
        yield from (f"/proc/{pid}/task/{thread}" for thread in os.listdir(f"/proc/{pid}/task"))


def descendants(pid: int) -> list[int]:
    if not _DIRECT:
        with contextlib.suppress(*_UNREADABLE):
            return [child.pid for child in psutil.Process(pid).children(recursive=True)]
        return []
    found = [pid]
    for parent in found:
        found += [int(child) for thread in threads(parent) for child in read(f"{thread}/children").split()]
    return found[1:]


def resident(pid: int) -> int:
    if sys.platform == "linux":
        return int((read(f"/proc/{pid}/statm") or b"0 0").split()[1]) * _PAGE
    with contextlib.suppress(*_UNREADABLE):
        return psutil.Process(pid).memory_info().rss
    return 0


def proportional(pid: int) -> int:
    """Resident memory with each shared page split among its users, so that a sum counts it once."""
    if sys.platform != "linux":
        return resident(pid)
    return int((read(f"/proc/{pid}/smaps_rollup").partition(b"\nPss:")[2] or b"0").split()[0]) * 1024


def kill_marked(token: str) -> None:
    """Ends the processes that Referee started with this token in their environment."""
    for process in psutil.process_iter():
        with contextlib.suppress(*_UNREADABLE):
            if process.pid != os.getpid() and process.environ().get(MARKER, "").startswith(token):
                process.kill()

"""Inspects a tree of running processes: its members, its threads and its memory."""

import contextlib
import os
import sys
from collections.abc import Iterator

import psutil

MARKER = "REFEREE_RUN"
"""This variable holds a token by which a job's processes can be found again."""
# Reading /proc directly takes microseconds. psutil scans every process on the host, which would disturb a timed run.
_PROC_LISTS_CHILDREN = os.path.exists(f"/proc/self/task/{os.getpid()}/children")
_UNREADABLE = (psutil.Error, OSError, SystemError)
"""On macOS, psutil raises the last two for a process that is ending or is the system's."""
_PAGE_SIZE = os.sysconf("SC_PAGE_SIZE")


def read(path: str) -> bytes:
    """Read a file of /proc. The result is empty if its process has gone."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(65536)
    except OSError:
        return b""


def threads(pid: int) -> Iterator[str]:
    """Yield the /proc folder of each of a process's threads."""
    with contextlib.suppress(OSError):
        yield from (f"/proc/{pid}/task/{thread}" for thread in os.listdir(f"/proc/{pid}/task"))


def descendants(pid: int) -> list[int]:
    if not _PROC_LISTS_CHILDREN:
        with contextlib.suppress(*_UNREADABLE):
            return [child.pid for child in psutil.Process(pid).children(recursive=True)]
        return []
    pids = [pid]
    for parent in pids:  # The list grows as it is walked.
        for thread in threads(parent):
            pids += map(int, read(f"{thread}/children").split())
    return pids[1:]


def resident(pid: int) -> int:
    """Return a process's resident memory in bytes, or 0 if it has gone."""
    if sys.platform == "linux":
        pages = read(f"/proc/{pid}/statm").split()
        return int(pages[1]) * _PAGE_SIZE if pages else 0
    with contextlib.suppress(*_UNREADABLE):
        return psutil.Process(pid).memory_info().rss
    return 0


def proportional(pid: int) -> int:
    """Return resident memory with each shared page split among its users (PSS), so that a sum counts it once."""
    if sys.platform != "linux":
        return resident(pid)
    _, _, kilobytes = read(f"/proc/{pid}/smaps_rollup").partition(b"\nPss:")
    return int(kilobytes.split()[0]) * 1024 if kilobytes else 0


def kill_marked(token: str) -> None:
    """Kill the processes that Referee started with this token in their environment."""
    for process in psutil.process_iter():
        with contextlib.suppress(*_UNREADABLE):
            if process.pid != os.getpid() and process.environ().get(MARKER, "").startswith(token):
                process.kill()

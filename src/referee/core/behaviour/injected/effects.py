"""Sees a call write outside the checkout, use the network or start a process, through Python's audit events."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any

WRITES, NETWORK, PROCESS = "writes outside the checkout", "uses the network", "starts or signals a process"
_BY_EVENT = {
    **dict.fromkeys(("socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg", "syslog.syslog"), NETWORK),
    **dict.fromkeys(("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"), NETWORK),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty", "os.spawn"), PROCESS),
    **dict.fromkeys(("os.posix_spawn", "os.kill", "os.killpg", "referee.fork_exec"), PROCESS),
}
# For each event, where its arguments hold a path that it changes, and the descriptor that the path is relative to.
_CHANGED: dict[str, list[tuple[int, int | None]]] = {
    "open": [(0, None)],
    "os.chmod": [(0, 2)],
    "os.chown": [(0, 3)],
    "os.link": [(0, 2), (1, 3)],
    "os.mkdir": [(0, 2)],
    "os.remove": [(0, 1)],
    "os.removexattr": [(0, None)],
    "os.rename": [(0, 2), (1, 3)],
    "os.rmdir": [(0, 1)],
    "os.setxattr": [(0, None)],
    "os.symlink": [(1, 2)],
    "os.truncate": [(0, None)],
    "os.utime": [(0, 3)],
    "shutil.rmtree": [(0, None)],
    "sqlite3.connect": [(0, None)],
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND


def is_under(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def _changed_paths(event: str, args: tuple[Any, ...]) -> list[str]:
    if event == "open" and not args[2] & _WRITING:
        return []
    found = []
    for at, relative_to in _CHANGED[event]:
        if isinstance(args[at], int) or args[at] in (":memory:", ""):
            continue
        path = os.fsdecode(args[at])
        if event == "sqlite3.connect" and path.startswith("file:"):
            path = path[len("file:") :]
        if relative_to is not None and args[relative_to] not in (None, -1):
            path = os.path.join(f"/proc/self/fd/{args[relative_to]}", path)
        if "\0" not in path and not (event == "os.mkdir" and os.path.isdir(path)):
            found.append(os.path.realpath(path))
    return [path for path in found if path != os.devnull]


class Watch:
    """While `active`, tells `seen` of each effect. `seen` may raise, which stops the effect before it happens."""

    def __init__(self, may_write: Callable[[str], bool], seen: Callable[[str], None]) -> None:
        self.active, self.may_write, self.seen = False, may_write, seen
        sys.addaudithook(self._audit)
        self._audit_fork_exec()

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if not self.active:
            return
        if event in _BY_EVENT:
            self.seen(_BY_EVENT[event])
        elif event in _CHANGED and not all(map(self.may_write, _changed_paths(event, args))):
            self.seen(WRITES)

    def _audit_fork_exec(self) -> None:
        """multiprocessing's `spawn` goes through it, and it raises no event of its own."""
        module: Any = __import__("_posixsubprocess")
        original = module.fork_exec

        def fork_exec(*args: Any) -> Any:
            sys.audit("referee.fork_exec")
            return original(*args)

        module.fork_exec = fork_exec

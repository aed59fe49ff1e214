"""Sees a call write outside its scratch space, use the network or start a process, through Python's audit events.

The kernel stops those effects where it can. This names them, and stops Python's own where the kernel cannot.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any

WRITES, NETWORK, PROCESS = "writes outside its scratch space", "uses the network", "starts or signals a process"
_BY_EVENT = {
    **dict.fromkeys(("socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg", "syslog.syslog"), NETWORK),
    **dict.fromkeys(("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"), NETWORK),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty", "os.spawn"), PROCESS),
    **dict.fromkeys(("os.posix_spawn", "os.kill", "os.killpg", "referee.fork_exec"), PROCESS),
}
# For each event: which arguments hold a path that it changes, each with the descriptor that the path is relative to.
_PATH_ARGUMENTS: dict[str, list[tuple[int, int | None]]] = {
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
_WATCHED = frozenset((*_BY_EVENT, *_PATH_ARGUMENTS, "socket.__new__"))
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND


def is_under(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def _changed_paths(event: str, args: tuple[Any, ...]) -> list[str]:
    if event == "open" and not args[2] & _WRITING:
        return []
    paths = []
    for position, relative_to in _PATH_ARGUMENTS[event]:
        if isinstance(args[position], int) or args[position] in (":memory:", ""):
            continue
        path = os.fsdecode(args[position])
        if event == "sqlite3.connect" and path.startswith("file:"):
            if "mode=ro" in path or "mode=memory" in path or path.startswith("file::memory:"):
                continue
            path = path[len("file:") :].partition("?")[0]
        if relative_to is not None and args[relative_to] not in (None, -1):
            path = os.path.join(f"/proc/self/fd/{args[relative_to]}", path)
        if "\0" not in path and not (event == "os.mkdir" and os.path.isdir(path)):
            paths.append(os.path.realpath(path))
    return [path for path in paths if path != os.devnull]


class EffectMonitor:
    """While `active`, calls `on_effect` for each effect. That may raise, which stops the effect before it happens."""

    def __init__(self, may_write: Callable[[str], bool], on_effect: Callable[[str], None]) -> None:
        self.may_write, self.on_effect = may_write, on_effect
        self.active = False
        sys.addaudithook(self._audit)
        self._audit_fork_exec()

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event not in _WATCHED or not self.active:
            return
        if event in _BY_EVENT:
            self.on_effect(_BY_EVENT[event])
        elif event == "socket.__new__" and args[1] in (2, 10):  # IPv4 or IPv6, which the kernel refuses before any use
            self.on_effect(NETWORK)
        elif event in _PATH_ARGUMENTS and not all(map(self.may_write, _changed_paths(event, args))):
            self.on_effect(WRITES)

    def _audit_fork_exec(self) -> None:
        """multiprocessing's `spawn` goes through this function, which raises no event of its own."""
        module: Any = __import__("_posixsubprocess")
        original = module.fork_exec

        def fork_exec(*args: Any) -> Any:
            sys.audit("referee.fork_exec")
            return original(*args)

        module.fork_exec = fork_exec

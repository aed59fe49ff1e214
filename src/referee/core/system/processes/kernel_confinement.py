"""Confines the calling process, and all that it starts, with Landlock and seccomp.

Neither needs an install, a namespace or a privilege. This file uses only the standard library of Python 3.8, because
it also runs in the launcher and in a prepared benchmark, where nothing else of Referee's is installed.
"""

from __future__ import annotations

import ctypes
import errno
import os
import struct
import sys
from collections.abc import Collection, Iterable, Mapping

COMPLETE_VERSION = 6
"""The first version of Landlock (Linux 6.12) that also keeps signals in."""
CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _REMOVE_AND_CREATE, _REFER, _TRUNCATE = 1 << 1, 0x1FF0, 1 << 13, 1 << 14
_TCP_BIND_AND_CONNECT, _SOCKET_AND_SIGNAL_SCOPES = 3, 3
_HARMLESS_DEVICES = ("/dev/null", "/dev/zero", "/dev/full")
_PR_SET_NO_NEW_PRIVS = 38
_FILE_ACCESS_CAPABILITIES = 0b110
_IO_URING_SETUP = 425  # a ring could open sockets unseen by the filter
_NEWER_METADATA_CALLS = (452, 463, 466, 469)
# By processor: its audit code, the numbers of `seccomp` and `socket`, and the calls that change a file's mode, owner,
# times or extended attributes.
_SYSTEM_CALLS = {
    "x86_64": (0xC000003E, 317, 41, (90, 91, 92, 93, 94, 132, 188, 189, 190, 197, 198, 199, 235, 260, 261, 268, 280)),
    "aarch64": (0xC00000B7, 277, 198, (5, 6, 7, 14, 15, 16, 52, 53, 54, 55, 88)),
}
_libc = ctypes.CDLL(None, use_errno=True)


def _system_call(number: int, *args: int | bytes) -> int:
    words = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    result: int = _libc.syscall(ctypes.c_long(number), *words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"cannot confine the process: {os.strerror(ctypes.get_errno())}")
    return result


def landlock_version() -> int:
    """Returns 0 where this module cannot confine a process."""
    if sys.platform != "linux" or os.uname().machine not in _SYSTEM_CALLS or sys.maxsize < 2**32:
        return 0
    try:
        return _system_call(CREATE_RULESET, 0, 0, 1)
    except OSError:
        return 0


def gaps(version: int) -> list[str]:
    """Lists what native code and child processes can still do under this version of Landlock."""
    if not version:
        return ["write anywhere", "use the network", "signal other processes"]
    uncovered = []
    if version < 3:
        uncovered.append("truncate files")
    if version < COMPLETE_VERSION:
        uncovered.append("signal other processes")
    return uncovered


def confine(writable: Iterable[str], allowed: Collection[str] = ()) -> None:
    """From now on the process can write only under these folders, open no socket, and signal only its own.

    Landlock does not cover a file's mode, owner or times, and seccomp cannot see a path. So changes to those succeed
    and do nothing, everywhere. `allowed` may hold "metadata", which a build needs to make a program executable, and
    "network", which a service needs.
    """
    _restrict_with_landlock(writable, "network" in allowed)
    _, _, socket, metadata_calls = _SYSTEM_CALLS[os.uname().machine]
    errors = {_IO_URING_SETUP: errno.ENOSYS}
    if "network" not in allowed:
        errors[socket] = errno.EACCES
    if "metadata" not in allowed:
        errors.update(dict.fromkeys((*metadata_calls, *_NEWER_METADATA_CALLS), 0))
    filter_system_calls(errors)
    if os.geteuid() == 0:  # root keeps its right to read other users' files, and loses the rest
        kept = struct.pack("6I", _FILE_ACCESS_CAPABILITIES, _FILE_ACCESS_CAPABILITIES, 0, 0, 0, 0)
        if _libc.capset(struct.pack("Ii", 0x20080522, 0), kept):
            _libc.capset(struct.pack("Ii", 0x20080522, 0), bytes(24))  # it never had that right


def _forbid_new_privileges() -> None:
    _libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def _restrict_with_landlock(writable: Iterable[str], allow_network: bool) -> None:
    version = landlock_version()
    writes = _WRITE_FILE | _REMOVE_AND_CREATE | (_REFER if version >= 2 else 0) | (_TRUNCATE if version >= 3 else 0)
    network = _TCP_BIND_AND_CONNECT if version >= 4 and not allow_network else 0
    scopes = _SOCKET_AND_SIGNAL_SCOPES if version >= COMPLETE_VERSION else 0
    ruleset = _system_call(CREATE_RULESET, struct.pack("3Q", writes, network, scopes), 24, 0)
    allowed = dict.fromkeys(filter(os.path.exists, _HARMLESS_DEVICES), writes & (_WRITE_FILE | _TRUNCATE))
    allowed.update(dict.fromkeys(writable, writes))
    for path, rights in allowed.items():
        descriptor = os.open(path, os.O_PATH)
        _system_call(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)
    _forbid_new_privileges()
    _system_call(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def filter_system_calls(errors: Mapping[int, int]) -> None:
    """Makes each of these system calls return its error number without being run. With 0 it seems to succeed."""
    architecture, seccomp, _, _ = _SYSTEM_CALLS[os.uname().machine]
    load, if_equal, if_at_least, give = 0x20, 0x15, 0x35, 0x06
    fail, allow = 0x00050000, 0x7FFF0000
    # Each instruction is an operation, the instructions to skip if true and if false, and an operand.
    program = [
        (load, 0, 0, 4),
        (if_equal, 1, 0, architecture),
        (give, 0, 0, fail | errno.ENOSYS),  # another instruction set has other numbers
        (load, 0, 0, 0),
        (if_at_least, 0, 1, 0x40000000),
        (give, 0, 0, fail | errno.ENOSYS),
    ]
    for number, error in errors.items():
        program += [(if_equal, 0, 1, number), (give, 0, 0, fail | error)]
    program.append((give, 0, 0, allow))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in program))
    _forbid_new_privileges()
    keep_speculation = 4  # older kernels would otherwise slow the process down
    _system_call(seccomp, 1, keep_speculation, struct.pack("HP", len(program), ctypes.addressof(code)))


BUBBLEWRAP_ISOLATION = (
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", "--unshare-ipc"),
    *("--cap-drop", "ALL", "--die-with-parent"),
)


def bubblewrap_arguments(writable: Iterable[str], allowed: Collection[str] = ()) -> list[str]:
    """Gives the arguments of `bwrap` for the same confinement, where Landlock is missing or too old."""
    arguments = [*BUBBLEWRAP_ISOLATION]
    if "network" not in allowed:
        arguments.append("--unshare-net")
    if os.path.isdir("/run") and not os.path.exists("/run/current-system"):  # NixOS keeps its programs there
        arguments += ["--tmpfs", "/run"]  # it holds the sockets of daemons
    for path in writable:
        arguments += ["--bind", path, path]
    return [*arguments, "--"]

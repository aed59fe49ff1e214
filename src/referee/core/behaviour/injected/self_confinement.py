"""Lets a prepared benchmark confine itself, so that it is safe also when a user runs it by hand."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from typing import NoReturn

from referee.core.behaviour.injected.effects import PROCESS, EffectMonitor, is_under
from referee.core.system.processes import kernel_confinement

_SCRATCH_UNDER_BUBBLEWRAP = "REFEREE_CONFINED_TO"


def run_confined(work: Callable[[str], int]) -> NoReturn:
    """Calls `work` with a scratch folder, in a process that can change nothing else, and exits with its status."""
    if _SCRATCH_UNDER_BUBBLEWRAP in os.environ:
        _work_in(os.environ.pop(_SCRATCH_UNDER_BUBBLEWRAP), work)
    version = kernel_confinement.landlock_version()
    with tempfile.TemporaryDirectory() as folder:
        scratch = os.path.realpath(folder)
        # Under Referee the whole of TMPDIR is this run's own, and a profiler writes there.
        writable = os.path.dirname(scratch) if "REFEREE_RUN" in os.environ and "TMPDIR" in os.environ else scratch
        bubblewrap = _working_bubblewrap(writable) if kernel_confinement.gaps(version) else None
        if bubblewrap:
            env = {**os.environ, _SCRATCH_UNDER_BUBBLEWRAP: scratch}
            sys.exit(subprocess.call([*bubblewrap, sys.executable, *sys.argv], env=env))
        pid = os.fork()  # a confined process could not remove its own scratch folder
        if not pid:
            _confine(version, writable)
            _work_in(scratch, work)
        sys.exit(_exit_status(pid))


def _working_bubblewrap(scratch: str) -> list[str] | None:
    if not shutil.which("bwrap"):
        return None
    command = ["bwrap", *kernel_confinement.bubblewrap_arguments([scratch])]
    return None if subprocess.call([*command, "true"], stderr=subprocess.DEVNULL) else command


def _confine(version: int, scratch: str) -> None:
    if version:
        kernel_confinement.confine([scratch])
    else:
        os.environ["HOME"] = scratch
    gaps = kernel_confinement.gaps(version)
    if gaps:
        print(f"On this host, native code and child processes can still {', '.join(gaps)}.", file=sys.stderr)
        EffectMonitor(lambda path: is_under(path, scratch), _refuse).active = True


def _refuse(effect: str) -> None:
    is_own_process = effect == PROCESS and sys._getframe(2).f_globals.get("__package__") == __package__
    if not is_own_process:
        raise PermissionError(f"A prepared benchmark does not run code that {effect}.")


def run_command(command: str) -> NoReturn:
    """Runs a shell command confined. This is for a benchmark that a proposer wrote."""

    def work(_: str) -> int:
        pid = os.posix_spawnp("bash", ["bash", "-o", "pipefail", "-c", command], os.environ)
        return _exit_status(pid)

    run_confined(work)


def _exit_status(pid: int) -> int:
    status = os.waitpid(pid, 0)[1]
    return os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)


def _work_in(scratch: str, work: Callable[[str], int]) -> NoReturn:
    os.environ["TMPDIR"] = tempfile.tempdir = scratch
    try:
        status = work(scratch)
    except BaseException:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    os._exit(status)

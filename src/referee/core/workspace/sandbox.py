"""Confines a command with bubblewrap: it reads the host less the secrets of the series, and writes only its own."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from referee.configs.errors import SetupError
from referee.configs.schema import Config, Sandbox
from referee.core.system.git import Repository
from referee.core.system.home import home

_ISOLATION = (
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", "--unshare-ipc"),
    *("--cap-drop", "ALL", "--die-with-parent"),
)
# /run holds the sockets of daemons that would do anything for a command, Docker's among them.
_SOCKETS = (Path("/run"),)
_NEEDED_FROM_RUN = (Path("/etc/resolv.conf"), Path("/run/current-system"))


class Confinement:
    def __init__(self, config: Config, repository: Repository) -> None:
        self.network = isinstance(config.sandbox, Sandbox) and config.sandbox.network
        self.program = _working_bubblewrap()
        if config.service and not self.network:
            raise SetupError(
                "A service cannot be reached in a sandbox with no network. Set `sandbox: {network: true}`."
            )
        listing = repository.text("worktree", "list", "--porcelain").splitlines()
        trees = [Path(line.removeprefix("worktree ")) for line in listing if line.startswith("worktree ")]
        carried = [(repository.root / path).resolve() for path in config.carry]  # a link may lead out of the tree
        secret = {*trees, repository.root, repository.common_dir, home(), *carried, *_SOCKETS}
        self.masked = sorted(path for path in secret if path.is_dir() and secret.isdisjoint(path.parents))
        # An activated virtual environment is often inside the repository.
        environments = (Path(entry).parent for entry in os.environ.get("PATH", "").split(os.pathsep) if entry)
        needed = [*(each for each in environments if (each / "pyvenv.cfg").is_file()), *_NEEDED_FROM_RUN]
        self.shown = [path.resolve() for path in needed if path.exists() and path.resolve() not in secret]

    def wrapper(self, writable: Iterable[Path], *, proposer: bool) -> list[str]:
        words = [self.program, *_ISOLATION, *([] if proposer or self.network else ["--unshare-net"])]
        words += [word for path in self.masked for word in ("--tmpfs", str(path))]
        words += [word for path in self.shown for word in ("--ro-bind", str(path), str(path))]
        words += [word for path in writable for word in ("--bind", str(path), str(path))]
        return [*words, *(word for path in self.masked for word in ("--remount-ro", str(path))), "--"]


def _working_bubblewrap() -> str:
    program = shutil.which("bwrap")
    if not program:
        raise SetupError(
            "`sandbox` needs bubblewrap, which runs on Linux only, and bwrap is not on the PATH. Install it."
        )
    tried = subprocess.run([program, *_ISOLATION, "--unshare-net", "true"], capture_output=True, text=True, check=False)
    if tried.returncode:
        raise SetupError(f"`sandbox` cannot be used here, so nothing was run: {tried.stderr.strip() or 'bwrap failed'}")
    return program


def stand_in_home(real: Path, target: Path, state: Iterable[str]) -> Path:
    """A home that looks like the user's, in which an agent's `state` paths are throwaway copies that it can write.

    Of a state folder only the files at its top are copied: logins and settings, not the history of conversations.
    """
    paths = [Path(path) for path in state]
    target.mkdir()
    for entry in real.iterdir() if real.is_dir() else ():
        below = [str(path.relative_to(entry.name)) for path in paths if path.is_relative_to(entry.name)]
        if not below:
            (target / entry.name).symlink_to(entry)
        elif entry.is_file():
            shutil.copy(entry, target)
        elif "." in below:
            (target / entry.name).mkdir()
            for file in filter(Path.is_file, entry.iterdir() if entry.is_dir() else ()):
                shutil.copy(file, target / entry.name)
        else:
            stand_in_home(entry, target / entry.name, below)
    return target

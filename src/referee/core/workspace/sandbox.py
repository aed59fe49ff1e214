"""The `sandbox` option: under bubblewrap a command cannot read the series' secrets, and writes only its own folders."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from referee.configs.errors import SetupError
from referee.configs.schema import Config, Sandbox
from referee.core.model.patterns import matches
from referee.core.system.git import Repository
from referee.core.system.home import fallback_home, home
from referee.core.system.processes.kernel_confinement import BUBBLEWRAP_ISOLATION
from referee.core.workspace import carried_files

# /run holds the sockets of daemons that would do anything for a command, Docker's among them.
_SOCKETS = (Path("/run"),)
_NEEDED_FROM_RUN = (Path("/etc/resolv.conf"), Path("/run/current-system"))
_APPARMOR_RULE = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_APPARMOR_SIGNS = ("uid map: Permission denied", "RTM_NEWADDR")
_APPARMOR_REMEDY = """\
On Ubuntu 24.04 and later, AppArmor keeps bubblewrap from making user namespaces. To allow it:
  sudo apt install bubblewrap apparmor-profiles
  sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
  sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"""


class SandboxMounts:
    """What a sandboxed command of this series may see and write, as arguments for bubblewrap."""

    def __init__(self, config: Config, repository: Repository) -> None:
        self.network = isinstance(config.sandbox, Sandbox) and config.sandbox.network
        self.program = _working_bubblewrap()
        if config.service and not self.network:
            raise SetupError(
                "A service cannot be reached in a sandbox with no network. Set `sandbox: {network: true}`."
            )
        listing = repository.text("worktree", "list", "--porcelain").splitlines()
        trees = [Path(line.removeprefix("worktree ")) for line in listing if line.startswith("worktree ")]
        carried = filter(Path.is_dir, ((repository.root / path).resolve() for path in config.carry))  # through a link
        secret = {*trees, repository.root, repository.common_dir, home(), fallback_home(), *carried, *_SOCKETS}
        if config.scope.hide:
            secret |= carried_files.link_targets(repository.root, config.carry, partial(matches, config.scope.hide))
        outermost = sorted(path for path in secret if secret.isdisjoint(path.parents))
        self.masked = [path for path in outermost if path.is_dir()]
        self.blanked = [path for path in outermost if path.is_file()]
        # An activated virtual environment is often inside the repository.
        environments = (Path(entry).parent for entry in os.environ.get("PATH", "").split(os.pathsep) if entry)
        needed = [*(folder for folder in environments if (folder / "pyvenv.cfg").is_file()), *_NEEDED_FROM_RUN]
        self.shown = [path.resolve() for path in needed if path.exists() and path.resolve() not in secret]

    def wrapper(self, writable: Iterable[Path], *, network: bool) -> list[str]:
        words = [self.program, *BUBBLEWRAP_ISOLATION]
        if not network:
            words.append("--unshare-net")
        for path in self.masked:
            words += ["--tmpfs", str(path)]
        for path in self.shown:
            words += ["--ro-bind", str(path), str(path)]
        for path in self.blanked:
            words += ["--ro-bind", os.devnull, str(path)]
        for path in writable:
            words += ["--bind", str(path), str(path)]
        for path in self.masked:
            words += ["--remount-ro", str(path)]
        return [*words, "--"]


def _working_bubblewrap() -> str:
    program = shutil.which("bwrap")
    if not program:
        raise SetupError(
            "`sandbox` needs bubblewrap, which runs on Linux only, and bwrap is not on the PATH. Install it."
        )
    if why := obstacle(BUBBLEWRAP_ISOLATION):
        raise SetupError(f"`sandbox` cannot be used here, so nothing was run: {why}")
    return program


def obstacle(options: Iterable[str] = ("--ro-bind", "/", "/")) -> str | None:
    """Why bubblewrap cannot start, with the remedy if it is known. With none on the PATH, a tool may bring its own."""
    restricted = os.geteuid() != 0 and _APPARMOR_RULE.exists() and _APPARMOR_RULE.read_text().strip() == "1"
    program = shutil.which("bwrap")
    if not program:
        return _APPARMOR_REMEDY if restricted else None
    tried = subprocess.run([program, *options, "--unshare-net", "true"], capture_output=True, text=True, check=False)
    if not tried.returncode:
        return None
    said = tried.stderr.strip() or "bwrap failed"
    return f"{said}\n{_APPARMOR_REMEDY}" if restricted or any(sign in said for sign in _APPARMOR_SIGNS) else said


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

"""The environment and the limits that users' commands run under."""

import math
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from referee.configs.schema import Config
from referee.core.system import host, processes, secrets
from referee.core.system.clock import LOCK_VARIABLE, Clock, OutOfTime
from referee.core.system.environment import user_environment
from referee.core.system.git import Repository
from referee.core.system.home import remove
from referee.core.system.processes import Job, Outcome, Process, kernel_confinement
from referee.core.workspace import confinement, sandbox

FIRST_RUN_TIMEOUT = 3600.0
"""For a command whose usual time is not known yet."""
# Each of these would let two checkouts share one build.
_BUILD_VARIABLES = {
    "CARGO_TARGET_DIR": "target",
    "CARGO_BUILD_TARGET_DIR": "target",
    "CARGO_BUILD_BUILD_DIR": "target",
    "UV_PROJECT_ENVIRONMENT": ".venv",
    "MIX_BUILD_ROOT": "_build",
    "MIX_BUILD_PATH": "_build",
}


def timeout_for(slowest: float) -> float:
    """For one command, given how long the baseline's slowest took."""
    return max(60.0, min(10 * slowest, 3 * slowest + 300))


def _temporary_prefix(owner: str) -> str:
    return f"referee-{zlib.crc32(owner.encode()):08x}-"  # short, since a socket's path holds about 100 bytes


def clear_after_crash(owner: str) -> None:
    """Ends the owner's processes and removes their TMPDIRs, which can hold a copy of an agent's login."""
    processes.kill_marked(f"{owner}/")
    for folder in Path(tempfile.gettempdir()).glob(f"{_temporary_prefix(owner)}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.geteuid():
                remove(folder)


class Shell:
    """Makes places for the commands of one series, all under its deadline and limits."""

    def __init__(self, config: Config, repository: Repository, clock: Clock, owner: str) -> None:
        self.config, self.repository, self.clock, self.owner = config, repository, clock, owner
        self.deadline = math.inf
        """On the clock. No command outlives it."""
        self.run_timeout = config.budget.run_timeout or FIRST_RUN_TIMEOUT
        self.memory = config.budget.memory or 0.8 * host.total_memory()
        self._environment = user_environment()

    @cached_property
    def sandbox_mounts(self) -> sandbox.SandboxMounts | None:
        return sandbox.SandboxMounts(self.config, self.repository) if self.config.sandbox else None

    @property
    def time_left(self) -> float:
        return self.deadline - self.clock.now()

    @contextmanager
    def at(
        self,
        folder: Path,
        env: Mapping[str, str] | None = None,
        *,
        proposer: bool = False,
        state: Sequence[str] = (),
        also_writable: Sequence[Path] = (),
    ) -> Iterator["Place"]:
        """A place to run commands in the checkout `folder`, with an empty TMPDIR.

        All but a proposer's are candidate code. They start in `workdir`; an agent starts at the top.
        `state` names the paths under HOME that an agent must be able to write, also in a sandbox.
        `also_writable` names further folders of Referee's own that a sandbox must let commands write.
        """
        cwd = folder if proposer and self.config.proposer.kind != "command" else folder / self.config.workdir
        temporary = Path(tempfile.mkdtemp(prefix=_temporary_prefix(self.owner))).resolve()
        try:
            full = self._localized(folder) | {"TMPDIR": str(temporary), "PWD": str(cwd), **(env or {})}
            if not proposer:
                # A check that calls Referee must not wait for the lock that its own series holds.
                full[LOCK_VARIABLE] = str(temporary / "referee.lock")
                if self.config.needs_model_keys:
                    full = {name: value for name, value in full.items() if not secrets.is_model_key(name)}
            wrapper = []
            if self.sandbox_mounts:
                network = proposer or self.sandbox_mounts.network
                wrapper = self.sandbox_mounts.wrapper([folder, temporary, *also_writable], network=network)
                full["XDG_CACHE_HOME"] = str(temporary / ".cache")
                if state and full.get("HOME") == str(Path.home()):
                    full["HOME"] = str(sandbox.stand_in_home(Path.home(), temporary / "home", state))
            yield Place(self, folder, cwd, temporary, full, wrapper)
        finally:
            remove(temporary)

    def _localized(self, folder: Path) -> dict[str, str]:
        cwd = folder / self.config.workdir
        env = self._environment | {
            name: str(cwd / inside) for name, inside in _BUILD_VARIABLES.items() if name in self._environment
        }
        env.pop("PYTHONPYCACHEPREFIX", None)  # bytecode kept there would outlive the source that it came from
        if "NPM_CONFIG_YES" not in env:
            env.setdefault("npm_config_yes", "false")  # with no terminal to ask on, npx would download a missing tool
        root = self.repository.root
        for name in env.keys() & {"PYTHONPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB"}:
            env[name] = os.pathsep.join(
                str(folder / Path(entry).relative_to(root))
                if Path(entry).is_relative_to(root) and (folder / Path(entry).relative_to(root)).exists()
                else entry
                for entry in env[name].split(os.pathsep)
            )
        return env


@dataclass(frozen=True)
class Place:
    """Where and how a command runs: a checkout, an environment, and a TMPDIR of its own."""

    shell: Shell
    folder: Path
    """This is the root of the checkout."""
    cwd: Path
    temporary: Path
    env: Mapping[str, str]
    wrapper: Sequence[str]
    writable: Sequence[Path] = ()
    allowed: Sequence[str] = ()

    def confined(self, *allowed: Literal["metadata", "network"]) -> "Place":
        """Gives the same place for what Referee invented, which may write only to the checkout and TMPDIR."""
        writable = [self.folder, self.temporary]
        if self.shell.sandbox_mounts:
            return replace(self, wrapper=self.shell.sandbox_mounts.wrapper(writable, network="network" in allowed))
        match confinement.mechanism(for_build="metadata" in allowed):
            case "landlock":
                return replace(self, writable=writable, allowed=allowed)
            case "bubblewrap":
                arguments = kernel_confinement.bubblewrap_arguments([str(path.resolve()) for path in writable], allowed)
                return replace(self, wrapper=[str(shutil.which("bwrap")), *arguments])
        (self.temporary / "home").mkdir(exist_ok=True)
        return self.with_env({"HOME": str(self.temporary / "home")})

    def with_env(self, variables: Mapping[str, str]) -> "Place":
        return replace(self, env={**self.env, **variables})

    def job(self, command: str, timeout: float | None = None) -> Job:
        shell = self.shell
        if shell.time_left <= 0:
            raise OutOfTime
        timeout = min(timeout or shell.run_timeout, shell.time_left)
        return Job(
            command,
            self.cwd,
            self.env,
            timeout,
            shell.memory,
            owner=shell.owner,
            wrapper=self.wrapper,
            writable=self.writable,
            allowed=self.allowed,
        )

    def run(
        self, command: str, timeout: float | None = None, *, measured: bool = False, beside: Sequence[Process] = ()
    ) -> Outcome:
        job = replace(self.job(command, timeout), measured=measured)
        return self.in_time(processes.run(job, beside=beside)[0])

    def in_time(self, outcome: Outcome) -> Outcome:
        """Tells the deadline from a command's own timeout."""
        if outcome.stopped == "timeout" and self.shell.time_left <= 0:
            raise OutOfTime
        return outcome

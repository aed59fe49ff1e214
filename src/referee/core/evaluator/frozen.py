"""The evaluator, frozen: the config, the scope, and digests of every file that it depends on."""

import hashlib
import posixpath
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from referee.configs.errors import SetupError
from referee.configs.loader import Loaded
from referee.configs.schema import Config
from referee.core.evaluator import commands, dependencies, scope
from referee.core.evaluator.calibration import Calibration
from referee.core.evaluator.scope import Scope
from referee.core.readers import FORMATS
from referee.core.system.git import Repository
from referee.core.workspace import carry
from referee.core.workspace.checkout import Source

EVALUATOR_KEYS = {"setup", "carry", "scope", "metric", "service", "same_output", "checks", "constraints", "ties"}
# Tools that build as part of running. What they build there may stay from one run to the next.
_BUILD_FOLDERS = {
    "cargo": ("target/",),
    "mix": ("_build/", "deps/"),
    "dotnet": ("bin/", "obj/"),
    "mvn": ("target/",),
    "gradle": ("build/", ".gradle/"),
    "gradlew": ("build/", ".gradle/"),
    "uv": (".venv/", "*.egg-info/"),
}


class Evaluator(BaseModel, frozen=True):
    config: Config
    baseline: str
    scope: Scope
    carried: dict[str, str]
    """A digest of each carried path."""
    protected: str
    """A digest of the baseline's protected files."""
    fingerprint: str
    calibration: Calibration | None = None
    """The metric, the method and the rule, once the baseline has run."""

    def calibrated(self, found: Calibration) -> Self:
        return self.model_copy(update={"calibration": found})

    def source(self, repository: Repository, carry_from: Path, *, hidden: bool = False) -> Source:
        """What checkouts are made from. The hidden paths are there only when asked for."""
        config = self.config
        run = (each for each in scope.evaluator_commands(config) if each != config.setup)
        words = {posixpath.basename(word) for command in run for word in commands.words_of(command)}
        folders = tuple(folder for tool, folders in _BUILD_FOLDERS.items() if tool in words for folder in folders)
        hides = self.scope.hides if self.scope.hide and not hidden else None
        afresh = bool(self.calibration and self.calibration.sets_up_once)
        return Source(repository, carry_from, config.carry, hides, folders, afresh)

    def differences(self, repository: Repository, commit: str, carry_from: Path) -> list[str]:
        """How the evaluator, as it stands with this commit, differs from the frozen one."""
        carried = carry.digests(carry_from, self.config.carry)
        found = [f"the carried {path}" for path, digest in carried.items() if self.carried[path] != digest]
        return found + ["a protected file"] * (_protected(repository, commit, self.scope) != self.protected)


def freeze(loaded: Loaded, repository: Repository, baseline: str) -> tuple[Evaluator, list[str]]:
    """The evaluator for a baseline, and warnings about it. Runs no command and writes nothing."""
    config, notes = dependencies.with_installed(loaded.config, repository, baseline)
    if config.metric.format and config.metric.format.lower() not in FORMATS:
        raise SetupError(f"metric.format: {config.metric.format!r} is not one of {', '.join(FORMATS)}.")
    own = (Path(path).resolve() for path in (loaded.file, config.proposer.patches, config.notes) if path)
    inside = [path.relative_to(repository.root).as_posix() for path in own if repository.root in path.parents]
    rules, warnings = scope.resolve(config, repository, baseline, inside)
    if config.proposer.patches and Path(config.proposer.patches) == repository.root:
        rules = rules.model_copy(update={"implied": [*rules.implied, "/*.patch", "/*.diff"]})
    if not config.setup:
        _require_committed(config, repository, baseline)
    carried, protected = carry.digests(repository.root, config.carry), _protected(repository, baseline, rules)
    parts = (config.model_dump_json(include=EVALUATOR_KEYS), rules.model_dump_json(), str(carried), protected)
    fingerprint = hashlib.sha256("\0".join(parts).encode()).hexdigest()
    frozen = Evaluator(
        config=config, baseline=baseline, scope=rules, carried=carried, protected=protected, fingerprint=fingerprint
    )
    return frozen, notes + warnings


def _protected(repository: Repository, commit: str, rules: Scope) -> str:
    entries = [(path, entry) for path, entry in repository.files(commit).items() if rules.protection(path)]
    return hashlib.sha256(ascii(entries).encode()).hexdigest()


class _Uncommitted:
    """The files that are in the user's tree, and would not be in a checkout."""

    def __init__(self, config: Config, repository: Repository, baseline: str) -> None:
        self.root, self.present = repository.root, [*repository.files(baseline), *config.carry]

    def __contains__(self, path: object) -> bool:
        name = str(path)
        if name.startswith(("/", ".git/", "..")) or name in (".", ".git") or len(name) > 200:
            return False
        there = any(f"{name}/".startswith(f"{each}/") or each.startswith(f"{name}/") for each in self.present)
        return not there and (self.root / name).exists()


def not_committed(path: str) -> str:
    return f"{path} is not committed, so Referee's checkouts lack it. Commit it, or list it under `carry`."


def uncommitted_words(config: Config, repository: Repository, baseline: str, text: str) -> list[str]:
    """The uncommitted paths that a failed command or its output names."""
    uncommitted = _Uncommitted(config, repository, baseline)
    return [path for path in dict.fromkeys(map(posixpath.normpath, commands.words_of(text))) if path in uncommitted]


def _require_committed(config: Config, repository: Repository, baseline: str) -> None:
    uncommitted = _Uncommitted(config, repository, baseline)
    for command in scope.evaluator_commands(config):
        # After another program, the script may be one that the command has just built.
        if "&&" not in command and ";" not in command and (missing := commands.executed(command, uncommitted)):
            raise SetupError(not_committed(missing[0]))

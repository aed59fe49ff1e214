"""The evaluator, frozen: the config, the scope, and digests of every file that it depends on."""

import difflib
import hashlib
import posixpath
from pathlib import Path, PurePosixPath
from typing import Any, Self

from pydantic import BaseModel

from referee.configs.errors import SetupError
from referee.configs.loader import Loaded
from referee.configs.schema import Config
from referee.core.evaluator import build_metric, command_parsing, scope, uncommitted_dependencies, uncommitted_files
from referee.core.evaluator.calibration import Calibration
from referee.core.evaluator.scope import Scope
from referee.core.model.patterns import is_under
from referee.core.readers import FORMATS
from referee.core.system import secret_store
from referee.core.system.git import Repository
from referee.core.workspace import carried_files
from referee.core.workspace.checkout import CheckoutSource

EVALUATOR_KEYS = {"setup", "carry", "scope", "metric", "service", "same_output", "checks", "constraints", "ties"}
EVALUATOR_KEYS |= {"workdir", "same_behaviour", "guards"}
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
    """Everything that decides a verdict, fixed when a series begins so that no candidate can change it."""

    config: Config
    baseline: str
    scope: Scope
    carried: dict[str, str]
    """This maps each carried path to its digest."""
    protected: str
    """This is a digest of the baseline's protected files."""
    fingerprint: str
    times_build: bool = False
    """The metric is the build itself, so no run may leave anything built."""
    calibration: Calibration | None = None
    """This is set once the baseline has run."""

    def calibrated(self, calibration: Calibration) -> Self:
        return self.model_copy(update={"calibration": calibration})

    def editable_files(self, repository: Repository, commit: str) -> list[str]:
        return [path for path in repository.files(commit) if not self.scope.protection(path)]

    def source(self, repository: Repository, carry_from: Path, *, hidden: bool = False) -> CheckoutSource:
        """Gives what checkouts are made from. The hidden paths are there only when asked for."""
        config = self.config
        commands = [command for command in scope.evaluator_commands(config) if command != config.setup]
        words = {posixpath.basename(word) for command in commands for word in command_parsing.words_of(command)}
        tools = () if self.times_build else words
        folders = tuple(folder for tool, folders in _BUILD_FOLDERS.items() if tool in tools for folder in folders)
        hides = self.scope.hides if self.scope.hide and not hidden else None
        afresh = bool(self.calibration and self.calibration.sets_up_once)
        return CheckoutSource(repository, carry_from, config.carry, hides, folders, afresh)

    def differences(self, repository: Repository, commit: str, carry_from: Path) -> list[str]:
        """Lists how the evaluator, as it stands with this commit, differs from the frozen one."""
        carried = carried_files.digests(carry_from, self.config.carry)
        changed = [f"the carried {path}" for path, digest in carried.items() if self.carried[path] != digest]
        if _protected(repository, commit, self.scope) != self.protected:
            changed.append("a protected file")
        return changed


def freeze(loaded: Loaded, repository: Repository, baseline: str) -> tuple[Evaluator, list[str]]:
    """Gives the evaluator for a baseline, and warnings about it. Runs no command and writes nothing."""
    _require_workdir(loaded.config.workdir, repository, baseline)
    config, notes = uncommitted_dependencies.with_installed(secret_store.conceal(loaded.config), repository, baseline)
    if config.metric.format and config.metric.format.lower() not in FORMATS:
        raise SetupError(f"metric.format: {config.metric.format!r} is not one of {', '.join(FORMATS)}.")
    own = (Path(path).resolve() for path in (loaded.file, config.proposer.patches, config.notes) if path)
    inside = [path.relative_to(repository.root).as_posix() for path in own if repository.root in path.parents]
    rules, warnings = scope.resolve(config, repository, baseline, inside)
    if config.proposer.patches and Path(config.proposer.patches) == repository.root:
        rules = rules.model_copy(update={"implied": [*rules.implied, "/*.patch", "/*.diff"]})
    if not config.setup:
        uncommitted_files.require_scripts(config, repository, baseline)
    sources = scope.Sources(repository, repository.files(baseline), config.carry, config.workdir)
    config, times_build = build_metric.from_clean(config, sources.script_of)
    if times_build:
        notes.append("The metric is a build, so every run starts from what `setup` left, with no cache.")
    carried, protected = carried_files.digests(repository.root, config.carry), _protected(repository, baseline, rules)
    parts = (_evaluator_json(config), rules.model_dump_json(exclude={"markers"}), str(carried), protected)
    fingerprint = hashlib.sha256("\0".join(parts).encode()).hexdigest()
    frozen = Evaluator(
        config=config,
        baseline=baseline,
        scope=rules,
        carried=carried,
        protected=protected,
        fingerprint=fingerprint,
        times_build=times_build,
    )
    return frozen, notes + warnings


def _evaluator_json(config: Config) -> str:
    """Leaves out the newer keys while they are unset, so that an unchanged config keeps its fingerprint."""
    unset: dict[str, Any] = {"metric": {"description", "caveat"}}  # these two are only words
    if not config.metric.also:
        unset["metric"].add("also")
    if not config.scope.markers:
        unset["scope"] = {"markers"}
    if not config.guards:
        unset["guards"] = True
    if config.same_behaviour and not config.same_behaviour.absolute_tolerance:
        unset["same_behaviour"] = {"absolute_tolerance"}
    return config.model_dump_json(include=EVALUATOR_KEYS, exclude=unset)


def _require_workdir(workdir: str, repository: Repository, baseline: str) -> None:
    files = repository.files(baseline)
    if not workdir or any(path.startswith(f"{workdir}/") for path in files):
        return
    problem = f"workdir: there is no folder {workdir} in commit {baseline[:10]}."
    for path in files:
        if is_under(workdir, path):
            raise SetupError(f"{problem} {path} is a file, a link or a submodule.")
    if (repository.root / workdir).is_dir():
        raise SetupError(f"{problem} Commit it.")
    folders = {str(folder) for path in files for folder in PurePosixPath(path).parents}
    similar = sorted(folder for folder in folders if f"/{folder}".lower().endswith(f"/{workdir}".lower()))
    similar += difflib.get_close_matches(workdir, folders, 1)
    ending = f"; did you mean {similar[0]}?" if similar else "."
    raise SetupError(f"{problem} It is a path from the repository's root{ending}")


def _protected(repository: Repository, commit: str, rules: Scope) -> str:
    entries = [(path, entry) for path, entry in repository.files(commit).items() if rules.protection(path)]
    return hashlib.sha256(ascii(entries).encode()).hexdigest()

"""Turns a config into a new series, refusing bad input before anything is run or written."""

import os
import platform
import secrets
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from referee.configs import loader
from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.configs.units import format_value
from referee.core import proposers
from referee.core.evaluator import preflight
from referee.core.evaluator.definition import Evaluator, freeze
from referee.core.ledger import catalog
from referee.core.ledger.file import Ledger
from referee.core.ledger.folder import CARRY, PATCHES
from referee.core.ledger.records import Started
from referee.core.ledger.series import LEDGER, Series
from referee.core.operations import record_sync, series_lookup, working_tree
from referee.core.operations.starting_point import StartingPoint, find_starting_point
from referee.core.proposers import model_endpoint, patches
from referee.core.search import commits
from referee.core.system import progress, remote, secret_store
from referee.core.system.git import Repository
from referee.core.system.home import home, remove
from referee.core.workspace import carried_files, submodules


@dataclass(frozen=True)
class Plan:
    """What a series would be. `--dry-run` prints it."""

    repository: Repository
    evaluator: Evaluator
    config_file: Path | None
    overrides: dict[str, Any]
    stamp: str
    branch: str
    warnings: list[str]
    origin: StartingPoint
    uncommitted: bool = False

    @property
    def is_of_clone(self) -> bool:
        return remote.is_clone(self.repository)


def _open(config_file: Path | None, overrides: Mapping[str, Any], cwd: Path) -> tuple[loader.Loaded, Repository]:
    """Loads the config, and opens the repository that is named, or that the config is in, or that `cwd` is in."""
    file = cwd / config_file.expanduser() if config_file else None
    repository = None
    if repo := overrides.get("repo"):
        repository = remote.open_repository(_absolute(repo, cwd))
        if not (file and file.is_file()):
            if remote.is_clone(repository):
                remote.check_out(repository, remote.fetch_commit(repository, overrides.get("ref") or "HEAD"))
            file = repository.root / config_file if config_file else loader.find(repository.root)
    file = file or loader.find(cwd)
    loaded = loader.load(file, _anchored(overrides, file, cwd))
    if repository:
        return loaded, repository
    if loaded.config.repo:
        return loaded, remote.open_repository(loaded.config.repo)
    around_config = catalog.repository_at(file.parent) if file else None
    return loaded, Repository.open(Path(around_config or cwd))


def _absolute(repo: str, cwd: Path) -> str:
    return repo if remote.is_url(repo) else str(cwd / Path(repo).expanduser())


def _anchored(overrides: Mapping[str, Any], file: Path | None, cwd: Path) -> dict[str, Any]:
    """Returns the flags that were given, in a form that can be stored and read again from any folder."""
    given = {key: value for key, value in overrides.items() if value is not None}
    if folder := given.get("proposer.patches"):
        given["proposer.patches"] = str((file.parent if file else cwd) / Path(folder).expanduser())
    if repo := given.get("repo"):
        given["repo"] = remote.without_credentials(_absolute(repo, cwd))
    return given


def plan(
    config_file: Path | None,
    overrides: Mapping[str, Any],
    cwd: Path,
    *,
    dry_run: bool = False,
    uncommitted: bool = False,
) -> Plan:
    """Works out what the series would be, and refuses bad input. With `dry_run`, it fetches and commits nothing."""
    loaded, repository = _open(config_file, overrides, cwd)
    config = loaded.config.model_copy(update={"repo": remote.without_credentials(loaded.config.repo or "") or None})
    origin = find_starting_point(config, repository, dry_run=dry_run)
    if remote.is_clone(repository) and not (loaded.file and loaded.file.is_relative_to(repository.root)):
        remote.check_out(repository, origin.upstream)
    if uncommitted:
        _take_working_tree(origin, loaded, repository, dry_run)
    frozen, warnings = freeze(replace(loaded, config=config), repository, origin.baseline)
    warnings += [*origin.notes, *submodules.warnings(repository, origin.baseline)]
    if dry_run:
        warnings += preflight.warnings(frozen, repository)
    warnings += _setup_warnings(frozen, repository, uncommitted)
    stamp = datetime.now().strftime("%Y%m%d-%H%M%S")
    branch = _choose_branch(config, repository, stamp)
    given = secret_store.conceal_flags(_anchored(overrides, loaded.file, cwd), frozen.config)
    return Plan(repository, frozen, loaded.file, given, stamp, branch, warnings, origin, uncommitted)


def _setup_warnings(evaluator: Evaluator, repository: Repository, uncommitted: bool) -> list[str]:
    config, warnings = evaluator.config, []
    if home().is_relative_to(repository.root) and not repository.run("check-ignore", f"{home()}/", check=False):
        warnings.append(f"Referee's state folder {home()} is inside the repository. Set REFEREE_HOME to move it.")
    if repository.is_dirty() and not uncommitted:
        warnings.append(
            f"There are uncommitted changes. The series starts from {evaluator.baseline[:10]}, without them. "
            "--uncommitted takes them in."
        )
    if not (config.checks or config.same_output or config.same_behaviour):
        warnings.append("There are no checks and no same_output, so only the metric guards behaviour.")
    return warnings


def _choose_branch(config: Config, repository: Repository, stamp: str) -> str:
    branch = config.branch or f"autoresearch/{stamp}"
    if not config.branch and commits.branch_exists(repository, branch):
        branch += f"-{secrets.token_hex(2)}"
    if problem := commits.why_not_creatable(repository, branch):
        raise SetupError(f"The branch {branch!r} {problem}. Choose another with --branch.")
    return branch


def _take_working_tree(origin: StartingPoint, loaded: loader.Loaded, repository: Repository, dry_run: bool) -> None:
    config = loaded.config
    if (
        origin.baseline != repository.find("HEAD")
        or remote.is_clone(repository)
        or repository.root == repository.git_dir
    ):
        raise SetupError("--uncommitted takes the working tree as the baseline, so it goes with no other `ref`.")
    if config.push:
        raise SetupError("--uncommitted does not go with `push: true`, which would publish your uncommitted work.")
    if dry_run:
        origin.notes.append("A real run starts from the working tree. This plan is that of HEAD.")
        return
    tree = working_tree.tree(repository, config, "HEAD", loaded.file)
    if tree != repository.tree("HEAD"):
        origin.baseline = repository.commit(tree, origin.baseline, "Uncommitted work\n")


def new(
    config_file: Path | None,
    overrides: Mapping[str, Any],
    cwd: Path,
    require: str | None = None,
    uncommitted: bool = False,
) -> Series:
    """Plans a series and stores it. Nothing is run yet."""
    with remote.lock_if_remote(overrides.get("repo")):
        intended = plan(config_file, overrides, cwd, uncommitted=uncommitted)
        check_requirement(intended.evaluator.config, require)
        return create(intended)


def check_requirement(config: Config, require: str | None) -> None:
    if require == "target" and not config.metric.target:
        raise SetupError("--require target needs a target; give one with --target, or set metric.target.")


def stored(name: str | None, config_file: Path | None, repo: str | None, cwd: Path) -> Series:
    """Finds a series to verify or extend, with what other machines have added to its record."""
    config = loader.load(config_file).config if config_file and config_file.is_file() else None
    repo = repo or (config.repo if config else None)
    repository: Repository | None
    if repo:
        repository = remote.open_repository(repo)
    else:
        around_config = catalog.repository_at(config_file.parent) if config_file and config else None
        root = around_config or series_lookup.repository_for(cwd)
        repository = Repository.open(Path(root)) if root and Path(root).is_dir() else None
    if not name and repository and (remote.is_clone(repository) or (config and config.push)):
        _catch_up(repository, None, "HEAD")  # The latest may be another worker's.
    series = series_lookup.find(name, str(repository.root) if repository else None)
    if series.config.push and series.finished and not series.fetched:
        _catch_up(Repository.open(Path(series.started.repository)), series.id, series.config.ref)
        series.refresh()
    return series


def _catch_up(repository: Repository, name: str | None, ref: str) -> None:
    try:
        record_sync.fetch(repository, name, ref=ref)
    except SetupError as error:
        progress.note(f"What other machines have recorded may be missing. {error}")


def create(plan: Plan) -> Series:
    """Makes the series' folder, with frozen copies of the config, the patches and the carried files."""
    config = plan.evaluator.config
    proposers.check(config)
    directory = catalog.folder() / f"{plan.stamp}-{secrets.token_hex(2)}"
    branch = plan.branch
    if not config.branch and any(catalog.folder().glob(f"{plan.stamp}-*")):
        branch = f"autoresearch/{directory.name}"  # Another series began in the same second.
    played = patches.find(Path(config.proposer.patches)) if config.proposer.patches else None
    started = Started(
        series=directory.name,
        repository=str(plan.repository.root),
        evaluator=plan.evaluator,
        config_file=str(plan.config_file) if plan.config_file else None,
        overrides=plan.overrides,
        branch=branch,
        proposals=len(played) if played else None,
        conditions=_conditions(),
        warnings=[*plan.warnings, *model_endpoint.warnings(config)],
        uncommitted=plan.uncommitted,
        upstream=plan.origin.upstream,
        continues=plan.origin.continues,
    )
    try:
        directory.mkdir(parents=True)
        carried_files.copy(plan.repository.root, directory / CARRY, config.carry)
        for patch in played or ():
            (directory / PATCHES).mkdir(exist_ok=True)
            shutil.copyfile(patch, directory / PATCHES / patch.name)
        (directory / "config.json").write_text(config.model_dump_json(indent=2, exclude_none=True))
        secret_store.save(directory.name, config)
        Ledger(directory / LEDGER).append(started)
    except BaseException as error:
        if directory.exists():
            remove(directory)
        if not isinstance(error, OSError):
            raise
        raise SetupError(
            f"Cannot store the series in {directory.parent}: {error.strerror}. Set REFEREE_HOME."
        ) from None
    return Series(directory)


def _conditions() -> dict[str, str]:
    return {
        "system": f"{platform.system()} {platform.release()} on {platform.machine()}",
        "cores": str(os.cpu_count()),
        "memory": format_value(psutil.virtual_memory().total, "bytes"),
        "load at the start": f"{os.getloadavg()[0]:.2f}",
        "referee": version("referee"),
    }

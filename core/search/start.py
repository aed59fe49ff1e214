"""Turns a config into a new series, refusing bad input before anything is run or written."""

import os
import platform
import secrets
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from referee.configs import loader
from referee.configs.errors import SetupError
from referee.configs.units import format_value
from referee.core import proposers
from referee.core.evaluator.frozen import Evaluator, freeze
from referee.core.git import Repository
from referee.core.home import home, remove
from referee.core.proposers import patches
from referee.core.search import history
from referee.core.state import catalog
from referee.core.state.ledger import Ledger
from referee.core.state.records import Started
from referee.core.state.series import LEDGER, Series
from referee.core.workspace import carry

CARRY, PATCHES = "carry", "patches"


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


def open_repository(loaded: loader.Loaded, cwd: Path) -> Repository:
    """The one that the config names; else the one that it is in; else the one that Referee is run in."""
    if loaded.config.repo:
        return Repository.open(Path(loaded.config.repo))
    beside = catalog.repository_at(loaded.file.parent) if loaded.file else None
    return Repository.open(Path(beside) if beside else cwd)


def plan(config_file: Path | None, overrides: Mapping[str, Any], cwd: Path) -> Plan:
    loaded = loader.load(config_file or loader.find(cwd), overrides)
    config, repository = loaded.config, open_repository(loaded, cwd)
    frozen, warnings = freeze(loaded, repository, repository.resolve(config.ref))
    if home().is_relative_to(repository.root) and not repository.run("check-ignore", f"{home()}/", check=False):
        warnings.append(f"Referee's state folder {home()} is inside the repository. Set REFEREE_HOME to move it.")
    if repository.is_dirty():
        warnings.append(f"There are uncommitted changes. The series starts from {frozen.baseline[:10]}, without them.")
    if not (config.checks or config.same_output):
        warnings.append("There are no checks and no same_output, so only the metric guards behaviour.")
    stamp = datetime.now().strftime("%Y%m%d-%H%M%S")
    branch = config.branch or f"autoresearch/{stamp}"
    if not config.branch and history.free_branch(repository, branch) == "already exists":
        branch += f"-{secrets.token_hex(2)}"
    if problem := history.free_branch(repository, branch):
        raise SetupError(f"The branch {branch!r} {problem}. Choose another with --branch.")
    given = {key: value for key, value in overrides.items() if value is not None}
    return Plan(repository, frozen, loaded.file, given, stamp, branch, warnings)


def create(plan: Plan) -> Series:
    config = plan.evaluator.config
    proposers.check(config)
    directory = catalog.folder() / f"{plan.stamp}-{secrets.token_hex(2)}"
    twins = [each for each in catalog.folder().glob(f"{plan.stamp}-*") if not config.branch]
    played = patches.find(Path(config.proposer.patches)) if config.proposer.patches else None
    started = Started(
        series=directory.name,
        repository=str(plan.repository.root),
        evaluator=plan.evaluator,
        config_file=str(plan.config_file) if plan.config_file else None,
        overrides=plan.overrides,
        branch=f"autoresearch/{directory.name}" if twins else plan.branch,  # two series begun in one second
        proposals=len(played) if played else None,
        conditions=_conditions(),
        warnings=plan.warnings,
    )
    try:
        directory.mkdir(parents=True)
        carry.copy(plan.repository.root, directory / CARRY, config.carry)
        for patch in played or ():
            (directory / PATCHES).mkdir(exist_ok=True)
            shutil.copyfile(patch, directory / PATCHES / patch.name)
        (directory / "config.json").write_text(config.model_dump_json(indent=2, exclude_none=True))
        Ledger(directory / LEDGER).append(started)
    except OSError as error:
        if directory.exists():
            remove(directory)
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

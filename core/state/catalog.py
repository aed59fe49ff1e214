"""Finds stored series."""

import json
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.git import Repository
from referee.core.home import home
from referee.core.state.series import LEDGER, Series
from referee.core.text import listed


def folder() -> Path:
    return home() / "series"


def _beginning(directory: Path) -> tuple[str, str] | None:
    """When and on which repository a series began, without loading it."""
    try:
        with (directory / LEDGER).open("rb") as file:
            started = json.loads(file.readline())
        return started["at"], started["repository"]
    except (OSError, ValueError, KeyError, TypeError):
        return None


def directories(repository: str | None = None) -> list[Path]:
    """Oldest first; those of one repository, or all."""
    found = sorted((beginning, each) for each in folder().glob("*") if (beginning := _beginning(each)))
    return [directory for (_, where), directory in found if repository in (None, where)]


def repository_at(cwd: Path) -> str | None:
    try:
        return str(Repository.open(cwd).root)
    except SetupError:
        return None


def find(name: str | None, repository: str | None = None) -> Series:
    """The series with this id, start of an id, branch or folder; or the repository's latest."""
    if not name or name == "latest":
        if found := directories(repository):
            return Series(found[-1])
        raise SetupError(
            f"There is no series {f'for {repository} ' if repository else ''}yet. Start one with `referee run`."
        )
    for directory in (folder() / name, Path(name)):
        if (directory / LEDGER).is_file():
            return Series(directory.resolve())
    known = directories()
    found = [each for each in known if each.name.startswith(name)]
    found = found or [each for each in directories(repository) if Series(each).started.branch == name]
    if len(found) == 1:
        return Series(found[0])
    if found:
        raise SetupError(f"{name!r} could be {listed([each.name for each in found])}; give more of the name.")
    raise SetupError(f"There is no series {name!r} in {folder()}. `referee show --all` lists them.")

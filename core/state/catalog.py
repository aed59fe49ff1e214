"""Finds stored series."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from referee.configs import loader
from referee.configs.errors import SetupError
from referee.core.git import Repository
from referee.core.home import home
from referee.core.state.series import FETCHED, LEDGER, Series
from referee.core.text import listed

_MAY_BE_SHARED = re.compile(r"(autoresearch/)?[0-9][0-9a-f-]*")


def folder() -> Path:
    return home() / "series"


def _beginning(directory: Path) -> tuple[str, str] | None:
    """When and on which repository a series began, without loading it."""
    try:
        with (directory / LEDGER).open("rb") as file:
            started = json.loads(file.readline())
        if (directory / FETCHED).exists():
            return str(started["at"]), os.fsdecode((directory / FETCHED).read_bytes())
        return str(started["at"]), started["repository"]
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


def loaded(repository: str | None = None) -> list[Series]:
    """Oldest first, less those that are damaged."""
    found = []
    for directory in directories(repository):
        with suppress(SetupError, OSError):
            found.append(Series(directory))
    return found


def running(repository: str | None = None) -> list[Series]:
    return [series for series in loaded(repository) if series.is_live()]


def _configured(cwd: Path) -> str | None:
    """The `repo` that the config in this folder names."""
    with suppress(SetupError):
        if file := loader.find(cwd):
            return loader.load(file).config.repo
    return None


def meant_at(cwd: Path) -> str | None:
    """The repository that `referee run` would work on in this folder."""
    from referee.core.search import remote

    repo = _configured(cwd)
    folder = remote.folder_of(repo) if repo else cwd
    return str(folder) if repo and remote.is_remote(repo) else repository_at(folder)


def find(name: str | None, repository: str | None = None, *, fetch: bool = True) -> Series:
    """The series with this id, start of an id, branch or folder; or the repository's latest.

    Only for one that this machine did not run is the repository's remote asked, and only with `fetch`.
    """
    name = None if name == "latest" else name
    if name and (Path(name) / LEDGER).is_file():
        return Series(Path(name).resolve())
    found, repo, trouble = _stored(name, repository), None, ""
    if not found and repository in (None, repository_at(Path.cwd())) and (repo := _configured(Path.cwd())):
        repository = meant_at(Path.cwd())
        found = _stored(name, repository)
    source = found.started.repository if found else repo or repository
    if fetch and source and (not found or found.fetched) and (not name or _MAY_BE_SHARED.fullmatch(name)):
        from referee.core.search import remote
        from referee.core.state import exchange

        try:
            exchange.fetch(remote.open_repository(source), name)
        except SetupError as error:
            trouble = f" {error}"
        found = _stored(name, repository)
    if found:
        return found
    if name:
        raise SetupError(f"There is no series {name!r} in {folder()}. `referee show --all` lists them.{trouble}")
    raise SetupError(
        f"There is no series {f'for {repository} ' if repository else ''}yet. Start one with `referee run`.{trouble}"
    )


def _stored(name: str | None, repository: str | None) -> Series | None:
    if not name:
        return next(map(Series, reversed(directories(repository))), None)
    if (folder() / name / LEDGER).is_file():
        return Series((folder() / name).resolve())
    found = [each for each in directories() if each.name.startswith(name)]
    found = found or [each.directory for each in loaded(repository) if each.started.branch == name]
    if len(found) > 1:
        raise SetupError(f"{name!r} could be {listed([each.name for each in found])}; give more of the name.")
    return Series(found[0]) if found else None

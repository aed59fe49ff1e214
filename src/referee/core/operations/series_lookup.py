"""Finds the series that a user means, on this machine or on the repository's remote."""

import re
from contextlib import suppress
from pathlib import Path

from referee.configs import loader
from referee.configs.errors import SetupError
from referee.core.ledger.catalog import directories, folder, loaded, repository_at
from referee.core.ledger.series import LEDGER, Series
from referee.core.model.text import listed
from referee.core.operations import record_sync, relocation
from referee.core.system import remote

_MAY_BE_SHARED = re.compile(r"(autoresearch/)?[0-9][0-9a-f-]*")


def _configured(cwd: Path) -> str | None:
    """The `repo` that the config in this folder names."""
    with suppress(SetupError):
        if file := loader.find(cwd):
            return loader.load(file).config.repo
    return None


def repository_for(cwd: Path) -> str | None:
    """The repository that `referee run` would work on in this folder."""
    repo = _configured(cwd)
    folder = remote.folder_of(repo) if repo else cwd
    root = str(folder) if repo and remote.is_remote(repo) else repository_at(folder)
    if root:
        relocation.follow(root)
    return root


def find(name: str | None, repository: str | None = None, *, fetch: bool = True) -> Series:
    """The series with this id, start of an id, branch or folder; or the repository's latest.

    Only for one that this machine did not run is the repository's remote asked, and only with `fetch`.
    """
    name = None if name == "latest" else name
    if repository:
        relocation.follow(repository)
    if name and (Path(name) / LEDGER).is_file():
        return Series(Path(name).resolve())
    found, repo, trouble = _stored(name, repository), None, ""
    if not found and repository in (None, repository_at(Path.cwd())) and (repo := _configured(Path.cwd())):
        repository = repository_for(Path.cwd())
        found = _stored(name, repository)
    source = found.started.repository if found else repo or repository
    if fetch and source and (not found or found.fetched) and (not name or _MAY_BE_SHARED.fullmatch(name)):
        try:
            record_sync.fetch(remote.open_repository(source), name)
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

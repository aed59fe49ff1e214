"""Finds the series that a user means, on this machine or on the repository's remote."""

import re
from contextlib import suppress
from pathlib import Path

from referee.configs import loader
from referee.configs.errors import SetupError
from referee.core.ledger import catalog
from referee.core.ledger.series import LEDGER, Series
from referee.core.model.text import listed
from referee.core.operations import record_sync, relocation
from referee.core.system import remote

_ID_OR_DEFAULT_BRANCH = re.compile(r"(autoresearch/)?[0-9][0-9a-f-]*")


def _configured_repo(cwd: Path) -> str | None:
    """Returns the `repo` that the config in this folder names."""
    with suppress(SetupError):
        if file := loader.find(cwd):
            return loader.load(file).config.repo
    return None


def repository_for(cwd: Path) -> str | None:
    """Returns the repository that `referee run` would work on in this folder."""
    repo = _configured_repo(cwd)
    folder = remote.folder_of(repo) if repo else cwd
    root = str(folder) if repo and remote.is_remote(repo) else catalog.repository_at(folder)
    if root:
        relocation.follow(root)
    return root


def find(name: str | None, repository: str | None = None, *, fetch: bool = True) -> Series:
    """Finds the series with this id, start of an id, branch or folder; or the repository's latest.

    With `fetch`, the repository's remote is asked for a series that this machine did not run.
    """
    if name == "latest":
        name = None
    if repository:
        relocation.follow(repository)
    if name and (Path(name) / LEDGER).is_file():
        return Series(Path(name).resolve())
    series = _find_stored(name, repository)
    source = repository
    if not series and repository in (None, catalog.repository_at(Path.cwd())):
        configured = _configured_repo(Path.cwd())
        if configured:
            source, repository = configured, repository_for(Path.cwd())
            series = _find_stored(name, repository)
    if series:
        source = series.started.repository
    may_be_elsewhere = (not series or series.fetched) and (not name or _ID_OR_DEFAULT_BRANCH.fullmatch(name))
    fetch_error = ""
    if fetch and source and may_be_elsewhere:
        try:
            record_sync.fetch(remote.open_repository(source), name)
        except SetupError as error:
            fetch_error = f" {error}"
        series = _find_stored(name, repository)
    if not series:
        raise SetupError(_not_found(name, repository) + fetch_error)
    return series


def _not_found(name: str | None, repository: str | None) -> str:
    if name:
        return f"There is no series {name!r} in {catalog.folder()}. `referee show --all` lists them."
    which = f"no series for {repository}" if repository else "no series"
    return f"There is {which} yet. Start one with `referee run`."


def _find_stored(name: str | None, repository: str | None) -> Series | None:
    if not name:
        directories = catalog.directories(repository)
        return Series(directories[-1]) if directories else None
    if (catalog.folder() / name / LEDGER).is_file():
        return Series((catalog.folder() / name).resolve())
    matches = [directory for directory in catalog.directories() if directory.name.startswith(name)]
    if not matches:
        matches = [series.directory for series in catalog.loaded(repository) if series.started.branch == name]
    if len(matches) > 1:
        raise SetupError(f"{name!r} could be {listed([match.name for match in matches])}; give more of the name.")
    return Series(matches[0]) if matches else None

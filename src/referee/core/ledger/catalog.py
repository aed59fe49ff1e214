"""Lists the series that are stored on this machine."""

import json
from contextlib import suppress
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.ledger import local_paths
from referee.core.ledger.folder import is_live
from referee.core.ledger.series import LEDGER, Series
from referee.core.system.git import Repository
from referee.core.system.home import home


def folder() -> Path:
    return home() / "series"


def locations() -> list[tuple[Path, str]]:
    """Returns the folder and the repository of each series, oldest first. Only first lines are read."""
    entries = []
    for directory in folder().glob("*"):
        with suppress(OSError, ValueError, KeyError, TypeError), (directory / LEDGER).open("rb") as file:
            started = json.loads(file.readline())
            repository = local_paths.current_repository(directory) or started["repository"]
            entries.append((str(started["at"]), directory, repository))
    return [(directory, repository) for _, directory, repository in sorted(entries)]


def directories(repository: str | None = None) -> list[Path]:
    """Returns the folders of one repository's series, or of all, oldest first."""
    return [directory for directory, its_repository in locations() if repository in (None, its_repository)]


def repository_at(cwd: Path) -> str | None:
    try:
        return str(Repository.open(cwd).root)
    except SetupError:
        return None


def loaded(repository: str | None = None) -> list[Series]:
    """Loads the series, oldest first, and leaves out those that cannot be read."""
    readable = []
    for directory in directories(repository):
        with suppress(SetupError, OSError):
            readable.append(Series(directory))
    return readable


def running(repository: str | None = None) -> list[Series]:
    return [series for series in loaded(repository) if is_live(series)]

"""Finds stored series."""

import json
import os
from contextlib import suppress
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.ledger.folder import is_live
from referee.core.ledger.series import FETCHED, LEDGER, MOVED, Series
from referee.core.system.git import Repository
from referee.core.system.home import home


def folder() -> Path:
    return home() / "series"


def _beginning(directory: Path) -> tuple[str, str] | None:
    """When and on which repository a series began, without loading it."""
    try:
        with (directory / LEDGER).open("rb") as file:
            started = json.loads(file.readline())
        for note in (directory / FETCHED, directory / MOVED):
            if note.exists():
                return str(started["at"]), os.fsdecode(note.read_bytes())
        return str(started["at"]), started["repository"]
    except (OSError, ValueError, KeyError, TypeError):
        return None


def places() -> list[tuple[Path, str]]:
    """Each series' folder and its repository, oldest first."""
    found = sorted((beginning, each) for each in folder().glob("*") if (beginning := _beginning(each)))
    return [(directory, where) for (_, where), directory in found]


def directories(repository: str | None = None) -> list[Path]:
    """Oldest first; those of one repository, or all."""
    return [directory for directory, where in places() if repository in (None, where)]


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
    return [series for series in loaded(repository) if is_live(series)]

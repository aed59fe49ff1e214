"""Follows a repository that was moved. Its refs say which series belong to it."""

import os
from functools import cache
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.ledger import catalog
from referee.core.ledger.local_paths import FETCHED, MOVED
from referee.core.system.git import Repository


def follow(root: str) -> None:
    """Assigns to this repository the series whose refs it has, and whose recorded repository no longer has them.

    So a copy or a second worktree takes nothing from a repository that is still in its place.
    """
    series_in = cache(_series_in)
    for directory, recorded in catalog.locations():
        if recorded != root and directory.name in series_in(root) and directory.name not in series_in(recorded):
            file = directory / (FETCHED if (directory / FETCHED).exists() else MOVED)
            file.with_suffix(".part").write_bytes(os.fsencode(root))
            file.with_suffix(".part").replace(file)


def _series_in(folder: str) -> set[str]:
    try:
        refs = Repository.open(Path(folder)).text("for-each-ref", "--format=%(refname:lstrip=2)", "refs/referee")
    except SetupError:
        return set()
    return {ref.partition("/")[0] for ref in refs.splitlines()}

"""Follows a repository that was moved. Its refs say which series are its own."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.ledger import catalog
from referee.core.ledger.local_paths import FETCHED, MOVED
from referee.core.system.git import Repository


def follow(root: str) -> None:
    """A copy or a second worktree takes nothing from a repository that is still in its place."""
    held = cache(_series_in)
    for directory, where in catalog.locations():
        if where != root and directory.name in held(root) and directory.name not in held(where):
            note = directory / (FETCHED if (directory / FETCHED).exists() else MOVED)
            note.with_suffix(".part").write_bytes(os.fsencode(root))
            note.with_suffix(".part").replace(note)


def _series_in(folder: str) -> set[str]:
    with suppress(SetupError):
        refs = Repository.open(Path(folder)).text("for-each-ref", "--format=%(refname:lstrip=2)", "refs/referee")
        return {ref.partition("/")[0] for ref in refs.splitlines()}
    return set()

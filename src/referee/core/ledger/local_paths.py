"""Corrects the paths in the first record of a series that came from another machine, or whose repository moved."""

import os
import re
from pathlib import Path
from typing import Any

from referee.core.ledger.records import Started

FETCHED = "fetched"
"""This file lies beside the ledger of another machine's series, and holds the path of its repository here."""
MOVED = "moved"
"""This file lies beside the ledger of a series whose repository has moved, and holds the new path."""
_PATH_KEYS = ("repo", "proposer.patches")


def current_repository(directory: Path) -> str | None:
    """Returns where the series' repository is, if that is not what the ledger says."""
    for name in (FETCHED, MOVED):
        if (directory / name).exists():
            return os.fsdecode((directory / name).read_bytes())
    return None


def localize(started: Started, directory: Path) -> Started:
    repository = current_repository(directory)
    if repository is None:
        return started
    if (directory / FETCHED).exists():
        return _fetched(started, repository)
    return _moved(started, repository)


def _fetched(started: Started, repository: str) -> Started:
    """Another machine's paths mean nothing here, and its ledger must not name a branch of the user's."""
    is_referees_branch = re.fullmatch(r"autoresearch/[0-9][0-9a-f-]+", started.branch)
    config = started.evaluator.config.model_copy(update={"notes": None, "on_finish": None})
    changes = {
        "repository": repository,
        "config_file": None,
        "branch": started.branch if is_referees_branch else f"autoresearch/{started.series}",
        "evaluator": started.evaluator.model_copy(update={"config": config}),
    }
    return started.model_copy(update=changes)


def _moved(started: Started, repository: str) -> Started:
    def relocated(path: Any) -> Any:
        if isinstance(path, str) and Path(path).is_relative_to(started.repository):
            return str(repository / Path(path).relative_to(started.repository))
        return path

    config = started.evaluator.config
    config = config.model_copy(update={"notes": relocated(config.notes)})
    overrides = {key: relocated(value) if key in _PATH_KEYS else value for key, value in started.overrides.items()}
    changes = {
        "repository": repository,
        "config_file": relocated(started.config_file),
        "overrides": overrides,
        "evaluator": started.evaluator.model_copy(update={"config": config}),
    }
    return started.model_copy(update=changes)

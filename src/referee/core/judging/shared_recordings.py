"""Recorded calls that `referee prepare` leaves for the first series on the same commit, which then records nothing."""

import hashlib
import json
import time
from pathlib import Path, PurePosixPath

from referee.core.behaviour.corpus import Corpus
from referee.core.evaluator.definition import Evaluator
from referee.core.judging.local_executor import build_key
from referee.core.system.git import Repository
from referee.core.system.home import home

LIFETIME = 3 * 86400.0
"""The packages in the user's environment can change unseen, so a recording is used for only this many seconds."""


def recorded_files(evaluator: Evaluator, repository: Repository) -> list[str]:
    """Lists the editable files, and the rest of their Python packages: callers enter a package by its own door."""
    files = repository.files(evaluator.baseline)
    editable = set(evaluator.editable_files(repository, evaluator.baseline))
    folders = {f"{folder}/" for path in editable if path.endswith(".py") for folder in PurePosixPath(path).parents}
    packages = tuple(folder for folder in folders if f"{folder}__init__.py" in files)
    return [path for path in files if path in editable or (path.endswith(".py") and path.startswith(packages))]


def store(evaluator: Evaluator, repository: Repository, corpus: Corpus) -> None:
    file = _file(evaluator, repository)
    file.parent.mkdir(parents=True, exist_ok=True)
    same_commit = file.name.partition("-")[0]
    for old in file.parent.iterdir():
        if _is_stale(old) or old.name.startswith(same_commit):
            old.unlink(missing_ok=True)
    file.write_text(corpus.to_json())


def load(evaluator: Evaluator, repository: Repository) -> Corpus | None:
    file = _file(evaluator, repository)
    try:
        return None if _is_stale(file) else Corpus(**json.loads(file.read_text()))
    except (OSError, ValueError):
        return None


def _is_stale(file: Path) -> bool:
    return time.time() - file.stat().st_mtime > LIFETIME


def _file(evaluator: Evaluator, repository: Repository) -> Path:
    config = evaluator.config
    command = config.same_behaviour and config.same_behaviour.record
    parts = command, config.workdir, recorded_files(evaluator, repository), build_key(evaluator)
    settings = hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
    return home() / "recordings" / f"{repository.tree(evaluator.baseline)[:16]}-{settings}.json"

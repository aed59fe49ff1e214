"""Ways to put a proposer to work without Prefect, and to search a series for a key."""

import contextlib
import os
import subprocess
from pathlib import Path

from referee.core.model import keys
from referee.core.model.values import Verdict
from referee.core.operations import start
from referee.core.search import trial
from referee.core.search.session import Session
from referee.core.system import progress

KEY = "sk-test-0123456789abcdef"


def forget_keys(monkeypatch):
    """The settings of whoever runs the tests must never reach a model."""
    for name in list(os.environ):
        if keys.is_model_key(name) or name.upper().endswith(("_BASE_URL", "_PROXY")) or name.startswith("AIDER_"):
            monkeypatch.delenv(name)


@contextlib.contextmanager
def session_of(repo, **config):
    """A series whose baseline is measured."""
    repo.configure(**config)
    with Session.open(start.create(start.plan(None, {}, repo.root)).directory) as session:
        session.measure_baseline()
        yield session


def propose(session):
    """The next proposal as the ledger has it, closed without being measured."""
    with trial.under_way(session):
        trial.propose(session)
    if proposed := session.series.pending:
        trial.conclude(session, proposed, trial.without_judging(proposed) or Verdict(reason="worse"))
    return proposed


def changed(repo, proposed):
    return repo.git("diff", "--name-only", proposed.reference, proposed.commit).splitlines()


@contextlib.contextmanager
def notes():
    listener, heard = progress.Listener(), []
    listener.note = heard.append
    with progress.listening(listener):
        yield heard


def stored(repo):
    """Every byte that Referee has kept: in its own folder, and as git objects."""
    files = [path.read_bytes() for path in Path(os.environ["REFEREE_HOME"]).rglob("*") if path.is_file()]
    objects = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=repo.root)
    return b"\n".join([*files, objects]).decode(errors="replace")

"""Ways to put a proposer to work without Prefect, and to search a series for a key."""

import contextlib
import os
import subprocess
from pathlib import Path

from referee.core.judging.judge import Judge
from referee.core.ledger.folder import UNRECORDED, locked
from referee.core.model.values import Verdict
from referee.core.operations import start
from referee.core.proposers import runner
from referee.core.search import candidates, faults
from referee.core.search.coordinator import Coordinator
from referee.core.system import progress, secrets
from referee.core.system.home import remove

KEY = "sk-test-0123456789abcdef"


def forget_keys(monkeypatch):
    """The settings of whoever runs the tests must never reach a model."""
    for name in list(os.environ):
        if secrets.is_model_key(name) or name.upper().endswith(("_BASE_URL", "_PROXY")) or name.startswith("AIDER_"):
            monkeypatch.delenv(name)


@contextlib.contextmanager
def coordinator_of(repo, **config):
    """Gives the coordinator of a series whose baseline is measured."""
    repo.configure(**config)
    series = start.create(start.plan(None, {}, repo.root))
    with locked(series):
        coordinator = Coordinator(series)
        request = coordinator.ask()
        coordinator.tell(Judge(coordinator.site).judge(request), request)
        yield coordinator


def propose(coordinator):
    """The next proposal as the ledger has it, closed without being measured. The budget is not asked.

    Trouble is no trial, so it comes as the proposer gave it.
    """
    assignment = coordinator.assign()
    proposal = runner.propose(assignment)
    if faults.is_provider_fault(proposal):
        remove(coordinator.series.directory / UNRECORDED)
        coordinator.recall()
        return proposal
    coordinator.tell(proposal, assignment)
    if proposed := next(iter(coordinator.series.waiting.values()), None):
        lineage, repository = coordinator.lineage, coordinator.repository
        verdict = candidates.verdict_without_judging(lineage, repository, proposed, lineage.best)
        coordinator._discard(proposed, verdict or Verdict(reason="worse"))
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

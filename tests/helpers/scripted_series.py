"""Whole series in which nothing is run but git: the benchmark, the checks and the proposer are Python functions."""

import pytest

import offline
from referee.core import proposers
from referee.core.judging.scripted_executor import Script, ScriptedRun
from referee.core.proposers import Proposal
from referee.deployments import local_run

TUNING, HELD_OUT = "cost tuning", "cost held-out"
METRIC = {"command": TUNING, "better": "lower"}
WITH_HELD_OUT = METRIC | {"held_out": HELD_OUT, "held_out_needs": "gain", "min_gain": "2%"}


class Costs:
    """The metric is the sum over the *.txt files. Each holds its cost on tuning, and then that on held-out."""

    def __init__(self):
        self.checks = {}
        """By the name that a config lists under `checks`: a function from the files to whether they pass."""
        self.runs = 0
        self.script = Script(self.play)

    def play(self, call):
        if call.command in self.checks:
            return ScriptedRun(exit_code=0 if self.checks[call.command](call.files) else 1)
        self.runs += 1
        column = -1 if call.command == HELD_OUT else 0
        total = sum(int(text.split()[column]) for name, text in call.files.items() if name.endswith(".txt"))
        return ScriptedRun(f"METRIC cost={total}\n")


def tree_with(request, files):
    """The tree of the commit that the proposer was given, with these files written."""
    repository = request.shell.repository
    with repository.index(request.best) as env:
        for name, text in files.items():
            blob = repository.text("hash-object", "-w", "--stdin", stdin=text.encode())
            repository.run("update-index", "--add", "--cacheinfo", f"100644,{blob},{name}", env=env)
        return repository.text("write-tree", env=env)


class FunctionProposer:
    def __init__(self, propose):
        self.propose = propose


def propose_with(monkeypatch, propose):
    """Puts a function from a request to a `Proposal` in the place of whichever proposer the config names."""
    monkeypatch.setattr(proposers, "make", lambda *_: FunctionProposer(propose))


def propose_edits(monkeypatch, *edits):
    """Trial N writes the files of the Nth edit. After the last, the proposer has no more ideas."""

    def propose(request):
        if request.trial > len(edits):
            return Proposal(proposers.DONE)
        return Proposal(f"Edit {request.trial}", tree_with(request, edits[request.trial - 1]))

    propose_with(monkeypatch, propose)


@pytest.fixture
def project(repo, monkeypatch):
    """`project = scripted_series.project` in a test file: its `referee run` and `referee verify` use `.costs`."""
    repo.costs = Costs()
    script = repo.costs.script
    monkeypatch.setattr(local_run, "optimize", lambda series, **_: offline.optimize(series, script))
    monkeypatch.setattr(local_run, "verify", lambda series, without, **_: offline.verify(series, script, without))
    return repo

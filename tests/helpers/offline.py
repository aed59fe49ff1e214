"""A whole series with no Prefect, for tests of what comes before and after one."""

import contextlib

from referee.core.judging.case import Case
from referee.core.judging.judge import Judge
from referee.core.ledger.folder import holding
from referee.core.operations import delivery, ending, resume, start
from referee.core.proposers import asking
from referee.core.search import verification
from referee.core.search.coordinator import Coordinator


def run_offline(project, script=None, **overrides):
    """With a `Script`, no command is really run, and the series goes by the script's clock."""
    with contextlib.chdir(project.root), holding(series := start.new(None, overrides, project.root)):
        coordinator = Coordinator(series)
        judge = Judge(coordinator.site, *[script.opened] if script else [])
        if script:
            script.clock = coordinator.clock
        resume.begin(coordinator)
        while work := coordinator.ask():
            coordinator.tell(judge.judge(work) if isinstance(work, Case) else asking.propose(work))
        verification.verify(coordinator, judge.judge)
        ending.finish(coordinator)
        delivery.deliver(coordinator)
        return series


def night(project, cost, **config):
    """A series with one trial, which sets the cost."""
    project.configure(proposer={"command": f"echo {cost} > cost.txt; echo Try {cost}"}, budget={"trials": 1}, **config)
    return run_offline(project)

"""A whole series with no Prefect, for tests of what comes before and after one."""

import contextlib

from referee.core.judging import judge
from referee.core.operations import delivery, ending, resume, start
from referee.core.search import trial, verification
from referee.core.search.session import Session


def run_offline(project, **overrides):
    with contextlib.chdir(project.root), Session.open(start.new(None, overrides, project.root).directory) as session:
        resume.begin(session)
        session.measure_baseline()
        while session.may_go_on():
            with trial.under_way(session):
                trial.propose(session)
                case = trial.case(session, session.series.pending)
                trial.conclude(session, session.series.pending, judge.judge(case), case)
        verification.verify(session)
        ending.finish(session)
        delivery.deliver(session)
        return session.series


def night(project, cost, **config):
    """A series with one trial, which sets the cost."""
    project.configure(proposer={"command": f"echo {cost} > cost.txt; echo Try {cost}"}, budget={"trials": 1}, **config)
    return run_offline(project)

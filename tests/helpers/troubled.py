"""A series as the flow runs it, waits and retries included, with no Prefect."""

import contextlib

from referee.core.judging.judge import Judge
from referee.core.ledger.folder import locked
from referee.core.operations import completion, delivery, resume, start
from referee.core.proposers import runner
from referee.core.search import verification
from referee.core.search.coordinator import Coordinator
from referee.core.search.faults import HostFaultRecovery
from referee.core.search.loop import search

GAIN = "echo $((100 - 10 * REFEREE_TRIAL)) > cost.txt; echo Try $REFEREE_TRIAL"


def series_of(project, **config):
    project.configure(**config)
    return _run(start.new(None, {}, project.root))


def resumed(project):
    with contextlib.chdir(project.root):
        return _run(resume.find(None, str(project.root)))


def _run(series):
    with locked(series), completion.finishing_if_interrupted(coordinator := Coordinator(series)):
        judge, recovery = Judge(coordinator.site).judge, HostFaultRecovery(coordinator)

        resume.begin(coordinator)
        recovery.search(lambda: search(coordinator, runner.propose, judge), resume.repair)
        recovery.run(lambda: verification.verify(coordinator, judge))
        completion.finish(coordinator)
        delivery.deliver(coordinator)
    return series


def reasons_of(series):
    return [trial.reason for trial in series.trials]


def once(folder, command, name="once"):
    """Shell that runs the command the first time only."""
    return f"if mkdir {folder}/{name} 2> /dev/null; then {command}; fi"

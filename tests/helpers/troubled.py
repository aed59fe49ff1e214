"""Series that meet trouble, and are resumed after it."""

import contextlib

from offline import optimize
from referee.core.operations import resume, start

GAIN = "echo $((100 - 10 * REFEREE_TRIAL)) > cost.txt; echo Try $REFEREE_TRIAL"


def series_of(project, **config):
    project.configure(**config)
    return optimize(start.new(None, {}, project.root))


def resumed(project):
    with contextlib.chdir(project.root):
        return optimize(resume.find(None, str(project.root)))


def reasons_of(series):
    return [trial.reason for trial in series.trials]


def once(folder, command, name="once"):
    """Shell that runs the command the first time only."""
    return f"if mkdir {folder}/{name} 2> /dev/null; then {command}; fi"

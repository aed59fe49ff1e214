"""Tells whether a command may be measured on a shared core."""

import os

import psutil

from referee.configs.schema import Config
from referee.core.evaluator.metric import ChosenMetric
from referee.core.system.processes import Activity

FEWEST_SAMPLES = 8


def ruled_out(config: Config, metric: ChosenMetric) -> str | None:
    """Why no command of this series can share a core, if none can."""
    if metric.choice or not metric.is_time:
        return "the metric is not a time that is measured from outside"
    if config.service:
        return "a service runs beside the command"
    return None if hasattr(os, "sched_setaffinity") else "this system cannot pin processes to a core"


def objection(activity: Activity, peak_memory: float) -> str | None:
    """Why a probed run cannot share a core. There, waiting would go unseen, and parallel work would look slower."""
    if activity.samples < FEWEST_SAMPLES:
        return "the command is too short to probe"
    # Starting and ending account for a sample each; a shell pipeline overlaps in up to 7% of them.
    if activity.waiting > 2 + 0.01 * activity.samples:
        return "the command waits"
    if activity.parallel > 0.15 * activity.samples:
        return "the command runs in parallel"
    return "two copies would not fit in memory" if 2.5 * peak_memory > psutil.virtual_memory().available else None


def is_marginal(activity: Activity) -> bool:
    """Whether a cold cache or one slow disk read could explain the objection, so that a second look is worth a run."""
    return activity.samples >= FEWEST_SAMPLES and activity.waiting + activity.parallel < 0.3 * activity.samples

"""Tells from a command's threads whether it may be measured on a shared core."""

from dataclasses import replace

import psutil

from referee.core.methods.pairing.comparison import Comparison, new_seed
from referee.core.methods.pairing.executor import Side
from referee.core.system import host, progress
from referee.core.system.processes import Activity

PROBE_INTERVAL = 0.002
"""An untimed run has its threads sampled this often, in seconds."""
WATCH_INTERVAL = 0.01
"""Every shared pair has its threads sampled this often."""
FEWEST_SAMPLES = 8


def probe(comparison: Comparison, side: Side, workload: str) -> str | None:
    """Gives the objection that an untimed run raises. One that a cold cache could explain gets a second run."""
    for _ in range(2):
        progress.step("probing")
        (run,) = comparison.run([side], workload, new_seed(), PROBE_INTERVAL)
        activity = run.activity
        if comparison.metric.choice:  # a harness's timer starts after its build
            activity = replace(activity, parallel=activity.parallel - activity.building)
        reason = objection(activity, run.outside["peak_memory"])
        is_clear = activity.samples < FEWEST_SAMPLES or activity.waiting + activity.parallel >= 0.3 * activity.samples
        if not reason or is_clear:
            break
    return reason


def objection(activity: Activity, peak_memory: float) -> str | None:
    """Says why a probed run cannot share a core, where waiting goes unseen and parallel work looks slower."""
    if activity.samples < FEWEST_SAMPLES:
        return "the command is too short to probe"
    # Starting and ending account for a sample each; a shell pipeline overlaps in up to 7% of them.
    if activity.waiting > 2 + 0.01 * activity.samples:
        return "the command waits"
    if activity.parallel > 0.15 * activity.samples:
        return "the command runs in parallel"
    if 2.5 * peak_memory > min(psutil.virtual_memory().available, host.total_memory()):
        return "two copies would not fit in memory"
    return None


def waited(activity: Activity) -> bool:
    """Whether a run of a shared pair slept. A thread that waits for the core counts as runnable."""
    return activity.waiting > 3 + 0.03 * activity.samples

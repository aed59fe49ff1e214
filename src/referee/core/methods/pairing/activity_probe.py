"""Tells whether a command may be measured on a shared core."""

from dataclasses import replace

import psutil

from referee.core.methods.pairing.comparison import Comparison, new_seed
from referee.core.methods.pairing.executor import Side
from referee.core.system import host, progress
from referee.core.system.processes import Activity

PROBING, WATCHING = 0.002, 0.01
"""Seconds between looks at a command's threads: in an untimed run, and in every shared pair."""
FEWEST_SAMPLES = 8


def look(comparison: Comparison, side: Side, workload: str) -> str | None:
    """The objection that an untimed run gives. One that a cold cache could explain gets a second look."""
    for _ in range(2):
        progress.step("probing")
        (run,) = comparison.run([side], workload, new_seed(), PROBING)
        untimed = run.activity.building if comparison.metric.choice else 0  # a harness's timer starts after its build
        seen = replace(run.activity, parallel=run.activity.parallel - untimed)
        found = objection(seen, run.outside["peak_memory"])
        if not found or seen.samples < FEWEST_SAMPLES or seen.waiting + seen.parallel >= 0.3 * seen.samples:
            break
    return found


def objection(activity: Activity, peak_memory: float) -> str | None:
    """Why a probed run cannot share a core. There, waiting would go unseen, and parallel work would look slower."""
    if activity.samples < FEWEST_SAMPLES:
        return "the command is too short to probe"
    # Starting and ending account for a sample each; a shell pipeline overlaps in up to 7% of them.
    if activity.waiting > 2 + 0.01 * activity.samples:
        return "the command waits"
    if activity.parallel > 0.15 * activity.samples:
        return "the command runs in parallel"
    room = min(psutil.virtual_memory().available, host.total_memory())
    return "two copies would not fit in memory" if 2.5 * peak_memory > room else None


def waited(activity: Activity) -> bool:
    """Whether a run of a shared pair slept. A thread that waits for the core counts as runnable."""
    return activity.waiting > 3 + 0.03 * activity.samples

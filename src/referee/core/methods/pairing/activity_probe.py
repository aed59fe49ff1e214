"""Tells from a command's threads whether it may be measured on a shared core."""

from dataclasses import replace

import psutil

from referee.core.methods.pairing.comparison import Comparison, new_seed
from referee.core.methods.pairing.executor import Side
from referee.core.model.verdicts import Discard
from referee.core.system import host, progress
from referee.core.system.processes import Activity

PROBE_INTERVAL = 0.002
"""An untimed run has its threads sampled this often, in seconds."""
WATCH_INTERVAL = 0.01
"""Every shared pair has its threads sampled this often."""
FEWEST_SAMPLES = 8
_PARALLEL = "the command runs in parallel"
_ONE_OPENMP_THREAD = "OMP_NUM_THREADS=1"
_ONE_THREAD_IN_ALL = f"{_ONE_OPENMP_THREAD} OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 BLIS_NUM_THREADS=1"


def probe(comparison: Comparison, side: Side, workload: str) -> str | None:
    """Gives the objection that an untimed run raises. One that a cold cache could explain gets a second run."""
    for _ in range(2):
        progress.step("probing")
        (run,) = comparison.run([side], workload, new_seed(), PROBE_INTERVAL)
        activity = _timed_part(comparison, run.activity)
        reason = objection(activity, run.outside["peak_memory"])
        is_clear = activity.samples < FEWEST_SAMPLES or activity.waiting + activity.parallel >= 0.3 * activity.samples
        if not reason or is_clear:
            break
    if reason == _PARALLEL and (settings := _settings_for_one_thread(comparison, side, workload)):
        return (
            f"{reason}, on the threads of BLAS or OpenMP. If one thread is what you want to measure, "
            f"put `export {settings};` before the command: it can then share a core, which takes far fewer runs"
        )
    return reason


def _settings_for_one_thread(comparison: Comparison, side: Side, workload: str) -> str | None:
    """Tries whether the libraries' own variables end the parallel work. Most of them heed OpenMP's."""

    def stays_parallel(settings: str) -> bool:
        command = f"export {settings}; {comparison.workloads[workload]}"
        try:
            (execution,) = comparison.executor.execute([side], command, new_seed(), PROBE_INTERVAL)
        except Discard:
            return True
        activity = _timed_part(comparison, execution.outcome.activity)
        return not execution.outcome.ok or _is_parallel(activity)

    if stays_parallel(_ONE_THREAD_IN_ALL):
        return None
    return _ONE_THREAD_IN_ALL if stays_parallel(_ONE_OPENMP_THREAD) else _ONE_OPENMP_THREAD


def _timed_part(comparison: Comparison, activity: Activity) -> Activity:
    """A harness's timer starts after its build."""
    if comparison.metric.choice:
        return replace(activity, parallel=activity.parallel - activity.building)
    return activity


def _is_parallel(activity: Activity) -> bool:
    return activity.parallel > 0.15 * activity.samples


def objection(activity: Activity, peak_memory: float) -> str | None:
    """Says why a probed run cannot share a core, where waiting goes unseen and parallel work looks slower."""
    if activity.samples < FEWEST_SAMPLES:
        return "the command is too short to probe"
    # Starting and ending account for a sample each; a shell pipeline overlaps in up to 7% of them.
    if activity.waiting > 2 + 0.01 * activity.samples:
        return "the command waits"
    if _is_parallel(activity):
        return _PARALLEL
    if 2.5 * peak_memory > min(psutil.virtual_memory().available, host.total_memory()):
        return "two copies would not fit in memory"
    return None


def waited(activity: Activity) -> bool:
    """Whether a run of a shared pair slept. A thread that waits for the core counts as runnable."""
    return activity.waiting > 3 + 0.03 * activity.samples

"""A shared core for a benchmark that times itself, with its timer on a CPU clock."""

import statistics

from referee.core.methods.pairing import runs, timers
from referee.core.methods.pairing.comparison import Comparison, new_seed
from referee.core.methods.pairing.core_sharing import SharedCoreMethod
from referee.core.methods.pairing.method import CalibrationRun, MethodTraits, NotApplicable
from referee.core.model.verdicts import Discard
from referee.core.readers import MetricChoice

SHORT_SAMPLE = 1e-4
"""Under this many seconds, the system call that reads a CPU clock can be much of a sample."""
LEAST_CPU_SHARE = 0.02
"""No load on the host makes CPU time so small a share of wall time."""
_EXPONENT_TO_SECONDS = {"seconds": 1, "per second": -1}


class SharedCpuTimer(SharedCoreMethod):
    name = "cpu_timer"
    title = "shared core, CPU timer"
    rank = 40
    traits = MethodTraits(shares_core=True, clock_can_miss_work=True)
    why = "the benchmark is single-threaded, and its timer can count CPU time"

    def command(self, command: str, choice: MetricChoice) -> str:
        return command if choice.cpu else timers.on_cpu_clock(command, choice)

    def judged_value(self, choice: MetricChoice) -> str | None:
        return choice.cpu

    def require_readable(self, calibration_run: CalibrationRun) -> None:
        choices = calibration_run.solo.metric.choices
        for workload in calibration_run.solo.workloads:
            choice = choices.get(workload)
            if not choice or not (choice.cpu or _reads_swapped_clock(calibration_run, workload, choice)):
                raise NotApplicable("the benchmark's timer cannot count CPU time", whole_kind=False)

    def require_faithful(self, calibration_run: CalibrationRun, shared: Comparison) -> None:
        super().require_faithful(calibration_run, shared)
        solo_values = runs.by_workload(calibration_run.first)
        exponent = _EXPONENT_TO_SECONDS.get(shared.metric.unit or "", 0)
        for row, values in runs.by_workload(shared.candidate_runs()).items():
            solo_seconds = solo_values[row][0] ** exponent
            cpu_seconds = statistics.median(values) ** exponent
            if solo_seconds < SHORT_SAMPLE and cpu_seconds > 2 * solo_seconds:
                raise NotApplicable("the benchmark's samples are too short for a CPU clock", whole_kind=False)
            if cpu_seconds < LEAST_CPU_SHARE * solo_seconds:
                raise NotApplicable("what the benchmark times is not its CPU's work", whole_kind=False)


def _reads_swapped_clock(calibration_run: CalibrationRun, workload: str, choice: MetricChoice) -> bool:
    """Runs the workload once on a clock that is far too fast, which must show in every row."""
    solo = calibration_run.solo
    command = timers.on_cpu_clock(solo.workloads[workload], choice, timers.TEST_RATE)
    try:
        values = solo.run_as(command, solo.reference, workload, new_seed()).values()
    except Discard:
        return False
    usual = runs.by_workload(calibration_run.first)
    exponent = 1 if solo.metric.better == "lower" else -1
    slowdowns = [(value / usual[row][0]) ** exponent for row, value in values.items()]
    return bool(slowdowns) and min(slowdowns) >= timers.TEST_RATE**0.5


METHOD = SharedCpuTimer()

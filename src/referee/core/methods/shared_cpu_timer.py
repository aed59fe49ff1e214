"""A shared core for a benchmark that times itself, with its timer on a CPU clock."""

import statistics

from referee.core.methods.pairing import runs, timers
from referee.core.methods.pairing.comparison import Comparison, new_seed
from referee.core.methods.pairing.core_sharing import SharedCoreMethod
from referee.core.methods.pairing.method import CalibrationRun, NotApplicable
from referee.core.methods.pairing.runs import Run
from referee.core.model.verdicts import Discard
from referee.core.readers import MetricChoice

SHORT = 1e-4
"""Seconds under which the system call that reads a CPU clock can be much of a sample."""
UNLIKE = 0.02
"""No load on the host makes CPU time so small a share of wall time."""


class CpuTimer(SharedCoreMethod):
    name = "cpu_timer"
    title = "shared core, CPU timer"
    rank = 40
    why = "the benchmark is single-threaded, and its timer can count CPU time"

    def command(self, command: str, choice: MetricChoice | None) -> str:
        assert choice
        return command if choice.cpu else timers.on_cpu_clock(command, choice)

    def counted(self, run: Run, choice: MetricChoice | None) -> dict[str, float]:
        return run.instead(choice.cpu if choice else None)

    def require_readable(self, calibration_run: CalibrationRun) -> None:
        """One run on a clock that is far too fast shows whether every row is read from it."""
        alone, usual = calibration_run.solo, runs.by_workload(calibration_run.first)
        choices, sign = alone.metric.choices, 1 if alone.metric.better == "lower" else -1
        for workload, command in alone.workloads.items():
            if workload in choices and choices[workload].cpu:
                continue
            try:
                fast = workload in choices and timers.on_cpu_clock(command, choices[workload], timers.TELLTALE)
                values = alone.run_as(fast, alone.reference, workload, new_seed()).values() if fast else {}
            except Discard:
                values = {}
            if not values or any(
                (value / usual[row][0]) ** sign < timers.TELLTALE**0.5 for row, value in values.items()
            ):
                raise NotApplicable("the benchmark's timer cannot count CPU time", tried=False)

    def require_faithful(self, calibration_run: CalibrationRun, shared: Comparison) -> None:
        super().require_faithful(calibration_run, shared)
        metric, usual = shared.metric, runs.by_workload(calibration_run.first)
        seconds = {"seconds": 1, "per second": -1}.get(metric.unit or "", 0)
        for row, values in runs.by_workload(shared.candidate_runs()).items():
            stretch = (statistics.median(values) / usual[row][0]) ** seconds
            if usual[row][0] ** seconds < SHORT and stretch > 2:
                raise NotApplicable("the benchmark's samples are too short for a CPU clock", tried=False)
            if stretch < UNLIKE:
                raise NotApplicable("what the benchmark times is not its CPU's work", tried=False)


METHOD = CpuTimer()

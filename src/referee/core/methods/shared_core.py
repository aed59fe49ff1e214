"""Both sides at once on one core, so that they meet the same noise. CPU time stands in for wall time."""

from referee.core.methods.pairing.core_sharing import SharedCoreMethod
from referee.core.methods.pairing.method import CalibrationRun, NotApplicable


class SharedCpuTime(SharedCoreMethod):
    name = "shared"
    title = "shared core"
    rank = 30
    clock: str | None = "cpu_time"
    why = "the command is single-threaded and CPU-bound"

    def distorts(self, name: str) -> bool:
        return name == "wall_time"

    def require_readable(self, calibration_run: CalibrationRun) -> None:
        if calibration_run.solo.metric.choice:
            raise NotApplicable("the metric is not a time measured from outside", whole_kind=False)


METHOD = SharedCpuTime()

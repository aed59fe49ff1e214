"""Both sides at once on one core, so that they meet the same noise. CPU time stands in for wall time."""

from referee.core.methods.pairing.method import Audition, Unfit
from referee.core.methods.pairing.sharing import Sharing


class Shared(Sharing):
    name = "shared"
    title = "shared core"
    rank = 30
    clock: str | None = "cpu_time"
    why = "the command is single-threaded and CPU-bound"

    def distorts(self, name: str) -> bool:
        return name == "wall_time"

    def require_readable(self, audition: Audition) -> None:
        if audition.solo.metric.choice:
            raise Unfit("the metric is not a time measured from outside", tried=False)


METHOD = Shared()

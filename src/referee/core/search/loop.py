"""The search loop. The flow, the tests and the simulation all run this one, and differ only in who does the work."""

from collections.abc import Callable

from referee.core.judging.request import JudgeRequest, Judgment
from referee.core.proposers import Proposal
from referee.core.proposers.runner import Assignment
from referee.core.search.coordinator import Coordinator
from referee.core.search.worker_pool import WorkerPool


def search(
    coordinator: Coordinator,
    propose: Callable[[Assignment], Proposal],
    judge: Callable[[JudgeRequest], Judgment],
    count_judges: Callable[[], int] = lambda: 1,
) -> None:
    """Measures the baseline, then has candidates proposed and judged until the budget ends the search.

    `propose` and `judge` may be called in other threads. Only the calling thread uses the coordinator.
    """
    with WorkerPool(coordinator.config) as pool:
        while (work := coordinator.ask()) or pool.busy:
            match work:
                case Assignment():
                    pool.start(propose, work)
                case JudgeRequest():
                    coordinator.judges = count_judges()
                    pool.start(judge, work)
                case None:
                    coordinator.tell(*pool.next_answer())

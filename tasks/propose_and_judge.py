"""The tasks that propose and judge. No retry asks or measures twice for one answer."""

import hashlib
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext

from referee.configs.errors import HostFault
from referee.core.judging.judge import Judge
from referee.core.judging.request import JudgeRequest, JudgeSite, Judgment
from referee.core.ledger.folder import UNRECORDED
from referee.core.proposers import Proposal, challenger, runner
from referee.core.proposers.challenger import ChallengerAnswer
from referee.core.proposers.runner import Assignment
from referee.core.search.coordinator import Coordinator
from referee.core.search.verification_requests import JudgeFunction
from referee.core.system.clock import host_lock
from referee.tasks import work_pool

BACKSTOP = 60.0
"""Prefect's timeout comes this long after Referee's own deadline, which is what ends child processes."""
LONGEST_TIMEOUT = 30 * 86400.0


def _is_host_fault(_task: Any, run: Any, state: Any) -> bool:
    """Only a task that has cost little is retried here. `HostFaultRecovery` decides the rest, by the budget."""
    brief = datetime.now(UTC) - run.start_time < timedelta(seconds=5)
    return brief and isinstance(state.result(raise_on_failure=False), HostFault | OSError)


ON_HOST_FAULTS: dict[str, Any] = {"retries": 2, "retry_delay_seconds": [0.5, 2], "retry_condition_fn": _is_host_fault}


def _timeout(seconds: float) -> float:
    return min(max(seconds, 0), LONGEST_TIMEOUT) + BACKSTOP


def _request_key(_: TaskRunContext, given: dict[str, Any]) -> str:
    return hashlib.sha256(given["request"].model_dump_json(exclude={"seconds"}).encode()).hexdigest()


@task(
    name="judge",
    task_run_name="{request.name}",
    cache_key_fn=_request_key,
    cache_expiration=timedelta(days=1),
    persist_result=True,
    result_serializer="json",
    **ON_HOST_FAULTS,
)
def judge_here(request: JudgeRequest, site: JudgeSite) -> str:
    get_run_logger().info("Judging %s", request.name)
    return Judge(site).judge(request).model_dump_json()


@task(
    name="judge on a worker",
    task_run_name="{request.name}",
    cache_key_fn=_request_key,
    cache_expiration=timedelta(days=1),
    persist_result=True,
    result_serializer="json",
    retries=3,
    retry_condition_fn=lambda _task, _run, state: isinstance(
        state.result(raise_on_failure=False), work_pool.WorkerLost
    ),
)
def judge_on_pool(request: JudgeRequest, site: JudgeSite, name: str) -> str:
    return work_pool.judged(request, site, name)


@task(name="propose", task_run_name="propose-{assignment.number}", cache_policy=NO_CACHE)
def propose_change(assignment: Assignment) -> Proposal:
    """This task has no retries: a proposer may have been paid by the time that the host fails."""
    get_run_logger().info("Proposing trial %s", assignment.number)
    return runner.propose(assignment)


@task(name="challenge", task_run_name="challenge", cache_policy=NO_CACHE)
def challenge_result(assignment: Assignment) -> ChallengerAnswer:
    """This task has no retries either, for the same reason."""
    get_run_logger().info("Challenging %s", assignment.best[:10])
    return challenger.ask(assignment)


def judge_for(coordinator: Coordinator) -> JudgeFunction:
    """Returns the series' judge. Other threads call it, so it does not use the coordinator itself."""
    site, clock, workers = coordinator.site, coordinator.clock, coordinator.config.workers
    unrecorded = coordinator.series.directory / UNRECORDED

    def judge(request: JudgeRequest) -> Judgment:
        store = unrecorded / str(request.trial)
        if workers:
            answer = judge_on_pool.with_options(result_storage=store)(request, site, workers.pool)
            return Judgment.model_validate_json(answer)
        # The wait for the host comes first, so that it counts toward neither the budget nor the task's timeout.
        with host_lock(clock):
            limited = judge_here.with_options(timeout_seconds=_timeout(request.seconds), result_storage=store)
            return Judgment.model_validate_json(limited(request, site))

    return judge


def judge_counter(coordinator: Coordinator) -> Callable[[], int]:
    """Returns a function that says how many requests can be judged at once."""
    workers = coordinator.config.workers
    return lambda: max(work_pool.online(workers.pool), 1) if workers else 1


def challenge(assignment: Assignment) -> ChallengerAnswer:
    return challenge_result.with_options(timeout_seconds=_timeout(assignment.seconds))(assignment)


def propose(assignment: Assignment) -> Proposal:
    return propose_change.with_options(timeout_seconds=_timeout(assignment.seconds))(assignment)

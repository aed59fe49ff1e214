"""When Prefect retries, gives up and remembers."""

import math
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from prefect import task

from referee.core.judging.bench import Remember
from referee.core.search.session import Session
from referee.core.system.git import GitBusy

BACKSTOP = 60.0
"""Prefect's timeout comes this long after Referee's own deadline, which is what ends child processes."""


def _git_was_busy(_task: Any, _run: Any, state: Any) -> bool:
    return isinstance(state.result(raise_on_failure=False), GitBusy)


# Retries are for infrastructure, never for a verdict.
ON_GIT_LOCKS: dict[str, Any] = {"retries": 3, "retry_delay_seconds": [0.5, 1, 2], "retry_condition_fn": _git_was_busy}


def backstop(session: Session) -> float | None:
    left = session.shell.time_left
    return None if math.isinf(left) else max(left, 0) + BACKSTOP


@task(
    name="cached",
    task_run_name="{label}",
    cache_key_fn=lambda _, given: f"referee-1-{given['key']}",
    cache_expiration=timedelta(days=7),
    persist_result=True,
    result_serializer="json",
)
def _cached(label: str, key: str, compute: Callable[[], Any]) -> list[Any]:
    return [compute()]


def remembering(session: Session) -> Remember:
    """For passed checks and exact values. The key holds the series, since tools outside the tree change in time."""

    def remember(key: str, compute: Callable[[], Any]) -> Any:
        full_key = f"{session.series.id}-{session.evaluator.fingerprint[:16]}-{key}"
        return _cached(f"cached-{key.split('-')[0]}", full_key, compute)[0]

    return remember

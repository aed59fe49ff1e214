"""Verification: the last part of a series, and a flow of its own for a rerun."""

from collections.abc import Sequence
from typing import Any

from prefect import flow

from referee.core.operations import completion
from referee.core.search import verification
from referee.core.search.coordinator import Coordinator
from referee.flows.parameters import Blank, Repo, Require
from referee.tasks import connection
from referee.tasks.artifacts import name_outcome, publish
from referee.tasks.propose_and_judge import challenge, judge_for
from referee.tasks.run_progress import Unmet, running
from referee.tasks.series import hand_over, share, to_verify


@flow(name="verify", persist_result=False, result_storage=connection.NO_RESULTS, on_completion=[name_outcome])
def verify(
    series: Blank[str] = "",
    config: Blank[str] = "",
    repo: Repo = "",
    require: Blank[Require] = "nothing",
    without: Blank[Sequence[int]] = (),
) -> dict[str, Any]:
    """Verifies a series on fresh runs, with the config that was frozen when it began.

    Args:
        series: Its id, the start of its id, or its branch. Default: the repository's latest.
        config: A config file, which serves only to find the repository.
        repo: The repository's path or git URL, with no password or token in it.
        require: Fail the run unless the gain is confirmed, or the target is met.
        without: The numbers of kept trials to leave out of the result.
    """
    with running(to_verify(series, config, repo), "verify-") as coordinator:
        stored = coordinator.series
        is_rerun = bool(stored.finished)
        verification.verify(coordinator, judge_for(coordinator), without or (), challenge)
        completion.profile_result(coordinator)
        hand_over(stored.directory)
        stored.refresh()
        if is_rerun:
            share(stored.directory)
        if connection.is_reachable():
            publish(stored.directory, return_state=True)  # The report is on disk, so a lost artifact fails nothing.
        if unmet := stored.unmet(require):
            raise Unmet(unmet)
        return stored.to_json()


def verify_as_subflow(coordinator: Coordinator) -> None:
    """A task can run without Prefect's server, but a subflow cannot. If the server is lost, its tasks run directly."""
    series, patience = coordinator.series, min(coordinator.budget.limits.reserve / 4, 30)
    if connection.is_reachable():
        named = verify.with_options(flow_run_name=f"verify-{series.id}")
        connection.try_subflow(named, str(series.directory), patience=patience)
    series.refresh()
    if not series.finished:
        verify.fn(str(series.directory))

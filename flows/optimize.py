"""A series: a baseline, trials while the budget lasts, and a verification."""

from typing import Any, Literal

from prefect import flow

from referee.core.operations import resume
from referee.core.search import loop
from referee.core.search.faults import HostFaultRecovery
from referee.flows.parameters import (
    SAME_BUDGET,
    SAME_PROPOSER,
    Blank,
    BudgetForm,
    ProposerForm,
    Repo,
    Require,
    overrides,
)
from referee.flows.verify import verify_as_subflow
from referee.tasks import connection
from referee.tasks.artifacts import name_outcome
from referee.tasks.propose_and_judge import judge_counter, judge_for, propose
from referee.tasks.run_progress import running
from referee.tasks.series import deliver, new_or_resumed, outcome


@flow(name="optimize", persist_result=False, result_storage=connection.NO_RESULTS, on_completion=[name_outcome])
def optimize(
    config: Blank[str] = "",
    repo: Repo = "",
    ref: Blank[str] = "",
    goal: Blank[str] = "",
    budget: Blank[BudgetForm] = SAME_BUDGET,
    proposer: Blank[ProposerForm] = SAME_PROPOSER,
    require: Blank[Require] = "nothing",
    series: Blank[str] = "",
    extend: bool = False,
    challenge: bool = False,
    search: Blank[Literal["config", "greedy", "explore"]] = "config",
) -> dict[str, Any]:
    """Runs a series. What is left empty is as the config says.

    Args:
        config: The config file: an absolute path, or a path inside the repository. Default: its referee.yaml.
        repo: The repository's path or git URL, with no password or token in it.
        ref: The baseline: a branch, a tag or a commit.
        goal: What the proposer should achieve.
        budget: When the series ends. A limit left empty is the config's.
        proposer: Where changes come from, in place of the config's proposer.
        require: Fail the run unless the series is improved, or meets its target.
        series: Resume this interrupted series instead of starting one.
        extend: Give that series, which has finished, the trials or the time of the budget above.
        challenge: Have a second agent try to break the result: the config's challenger, or else the proposer's own.
        search: In place of the config's: greedy starts each trial from the best, explore also from discarded ones.
    """
    challenger = "true" if challenge else None
    policy = None if search == "config" else search
    changes = overrides(
        repo=repo, ref=ref, goal=goal, budget=budget, proposer=proposer, challenger=challenger, search=policy
    )
    with running(new_or_resumed(series, config, changes, require, extend)) as coordinator:
        recovery = HostFaultRecovery(coordinator)
        resume.begin(coordinator)
        recovery.search(
            lambda: loop.search(coordinator, propose, judge_for(coordinator), judge_counter(coordinator)), resume.repair
        )
        recovery.run(lambda: verify_as_subflow(coordinator))
        deliver(coordinator.series.directory)
        return outcome(coordinator.series, require)


optimize.parameters.properties["series"]["position"] = -1  # first in the form, and still last in a call

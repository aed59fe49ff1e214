"""What the baseline settles for the rest of a series."""

from referee.configs.schema import Config
from referee.core.evaluator.metric import ChosenMetric
from referee.core.model.values import FrozenModel, Summary
from referee.core.model.warnings import VerdictWarning
from referee.core.workspace.shell import timeout_for


class Calibration(FrozenModel):
    """What running the baseline against itself showed."""

    metric: ChosenMetric
    method: str
    why: str = ""
    """Why that method."""
    seed: int
    summary: Summary
    recorded: dict[str, list[float]]
    """Each workload's solo values."""
    usual: dict[str, dict[str, float]] = {}
    """Each workload's solo median of its wall time, and of every value that a constraint names."""
    spread: float | None
    """None if too few pairs were run to tell."""
    setup_time: float
    check_time: float
    run_time: float
    """One run of every workload."""
    pair_time: float = 0.0
    """One pair of every workload, by the method."""
    rewrites: list[str] = []
    """Protected files that the baseline's own commands rewrite."""
    sets_up_once: bool = False
    """`setup` fails in a folder where it has run before."""
    warnings: list[str] = []
    """These are shown once, when the baseline has been measured."""
    doubts: list[VerdictWarning] = []
    """These warnings weaken any later keep, so each such verdict carries them."""

    def run_timeout(self, config: Config) -> float:
        return config.budget.run_timeout or timeout_for(max(self.setup_time, self.check_time, self.run_time))

"""What the baseline settles for the rest of a series."""

from referee.configs.schema import Config
from referee.core.evaluator.metric import ChosenMetric
from referee.core.model.values import FrozenModel, Summary
from referee.core.model.warnings import VerdictWarning
from referee.core.workspace.shell import timeout_for


class Objective(FrozenModel):
    """A further objective, as the baseline settled it."""

    metric: ChosenMetric
    exact: bool
    value: float
    """This is the baseline's."""

    @property
    def text(self) -> str:
        metric = self.metric
        goal = f"{metric.name}, {metric.better} is better; min gain {metric.show_least_gain()}"
        return f"{goal}; the baseline has {metric.show(self.value)}"


class Calibration(FrozenModel):
    """What running the baseline against itself showed."""

    metric: ChosenMetric
    also: list[Objective] = []
    method: str
    why: str = ""
    """This says why that method was chosen."""
    seed: int
    summary: Summary
    recorded: dict[str, list[float]]
    """These are each workload's values from solo runs."""
    usual: dict[str, dict[str, float]] = {}
    """These are the solo medians, by name and workload, of wall time and of what a relative constraint names."""
    spread: float | None
    """It is None if too few pairs were run to tell."""
    setup_time: float
    check_time: float
    run_time: float
    """One run of every workload takes this many seconds."""
    pair_time: float = 0.0
    """One pair of every workload takes this many seconds, by the method."""
    layouts_time: float = 0.0
    """Testing a gain over code layouts takes at most this many seconds."""
    rewrites: list[str] = []
    """The baseline's own commands rewrite these protected files."""
    sets_up_once: bool = False
    """Whether `setup` fails in a folder where it has run before."""
    warnings: list[str] = []
    """These are shown once, when the baseline has been measured."""
    doubts: list[VerdictWarning] = []
    """These warnings weaken any later keep, so each such verdict carries them."""

    def run_timeout(self, config: Config) -> float:
        return config.budget.run_timeout or timeout_for(max(self.setup_time, self.check_time, self.run_time))

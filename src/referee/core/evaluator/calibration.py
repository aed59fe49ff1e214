"""What the baseline settles for the rest of a series."""

from referee.core.evaluator.metric import ChosenMetric
from referee.core.model.values import Summary, Value
from referee.core.model.verdicts import Method


class Calibration(Value):
    """What running the baseline against itself showed."""

    metric: ChosenMetric
    method: Method
    why: str = ""
    """Why that method."""
    seed: int
    summary: Summary
    recorded: dict[str, list[float]]
    """Each workload's solo values."""
    spread: float
    setup_time: float
    check_time: float
    run_time: float
    """One run of every workload."""
    rewrites: list[str] = []
    """Protected files that the baseline's own commands rewrite."""
    warnings: list[str] = []

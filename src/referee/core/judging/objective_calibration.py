"""Settles the further objectives on the baseline: their names, units, directions, least gains and noise."""

from referee.configs.errors import SetupError
from referee.configs.schema import FurtherObjective, Metric
from referee.core import stats
from referee.core.evaluator.calibration import Objective
from referee.core.evaluator.metric import OUTSIDE, ChosenMetric, overall
from referee.core.methods import exact, solo
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.comparison import Comparison
from referee.core.methods.pairing.runs import Run
from referee.core.readers import NoMetric, Output, metric_choice


def choose(config: Metric, metric: ChosenMetric, first_runs: list[Run], output: Output) -> list[ChosenMetric]:
    """Finds each objective among the values of the baseline's first runs. `output` is that of one of them."""
    chosen = [_choose_one(wanted, config, first_runs, output) for wanted in config.also]
    names = [metric.name, *(objective.name for objective in chosen)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise SetupError(f"metric.also: {repeated[0]} is already an objective. Name each value once.")
    fewest = stats.fewest_pairs(1 - (1 - config.confidence) / len(names))
    if chosen and config.max_pairs < fewest:
        raise SetupError(
            f"metric.also: {len(names)} objectives share the error rate, so a noisy one cannot be judged in "
            f"{config.max_pairs} pairs. Set metric.max_pairs to {fewest} or more."
        )
    return chosen


def _choose_one(wanted: FurtherObjective, config: Metric, first_runs: list[Run], output: Output) -> ChosenMetric:
    objective = ChosenMetric(name=wanted.name, unit=OUTSIDE.get(wanted.name))
    if wanted.name not in OUTSIDE:
        try:
            choice = metric_choice.select(output, name=wanted.name)
        except NoMetric:
            choice = None  # The message below lists the values that there are.
        if choice:
            objective = ChosenMetric(name=choice.name, unit=choice.unit, choices={"": choice})
    for run in first_runs:
        if not run.values(objective.name):
            known = ", ".join(name for name in dict.fromkeys((*OUTSIDE, *run.reading.secondary)) if name != run.name)
            raise SetupError(f"metric.also: {run.workload} gives no value named {wanted.name!r}. There are: {known}.")
    usual_direction = objective.choice.better if objective.choice else None
    better = wanted.better or ("lower" if wanted.name in OUTSIDE else usual_direction)
    if not better:
        raise SetupError(f"metric.also: is a higher or a lower {objective.name} better? Say so with `better`.")
    as_metric = config.model_copy(update={"better": better, "min_gain": wanted.min_gain, "target": None})
    try:
        return objective.with_goal(as_metric, _value(first_runs, objective.name))
    except SetupError as error:
        raise SetupError(str(error).replace("metric.min_gain", "metric.also.min_gain")) from None


def calibrate(chosen: list[ChosenMetric], alone: Comparison, first_runs: list[Run]) -> list[Objective]:
    """An objective is exact, as a metric is, if it is not a time and several runs with one seed agree."""
    agreeing = {metric.name for metric in chosen if metric.name not in OUTSIDE and not metric.is_time}
    for _ in range(exact.AGREEING_RUNS - 1):
        if agreeing:
            again = alone.run_alone(alone.candidate, first_runs[0].seed)
            agreeing = {
                name for name in agreeing if runs.by_workload(again, name) == runs.by_workload(first_runs, name)
            }
    objectives = []
    for metric in chosen:
        is_exact = metric.name in agreeing
        settled = metric.with_default_gain((exact.METHOD if is_exact else solo.METHOD).default_gain)
        objectives.append(Objective(metric=settled, exact=is_exact, value=_value(first_runs, metric.name)))
    return objectives


def _value(first_runs: list[Run], name: str) -> float:
    return overall(value for run in first_runs for value in run.values(name).values())

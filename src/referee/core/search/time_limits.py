"""The time limits of a series: those that the config gives, and the rest derived from the baseline's timings."""

import math
from dataclasses import dataclass

from referee.configs.errors import SetupError
from referee.configs.schema import BudgetConfig, Config
from referee.configs.units import format_duration
from referee.core import methods
from referee.core.evaluator.calibration import Calibration
from referee.core.model.values import Limits

SLACK = 30.0
SCREENING_SECONDS, GUARD_SECONDS = 5.0, 60.0
"""The guards add the first to every trial, and up to the second to one that is kept. They adapt to less."""
UNLIMITED_TRIALS = 1000
"""A derived `time` makes room for this many trials when their number is unlimited."""


@dataclass(frozen=True)
class _Estimates:
    """Durations in seconds. The shortest are just enough for a verdict; the ample ones should never be reached."""

    one_pair: float
    """A trial that is prepared, and then measured once."""
    shortest_trial: float
    ample_trial: float
    shortest_reserve: float
    ample_reserve: float


def derive(config: Config, calibration: Calibration, elapsed: float) -> Limits:
    """Fills in the limits that the config leaves open. Refuses limits that leave room for no trial."""
    budget = config.budget
    estimates = _estimate(config, calibration)
    if budget.time is None or math.isinf(budget.time):
        limits = _without_time_limit(budget, estimates, elapsed)
    else:
        limits = _within(budget.time, budget, estimates, elapsed)
    if limits.trial_timeout < estimates.one_pair:
        raise SetupError(
            f"budget.trial_timeout ({format_duration(limits.trial_timeout)}) leaves room for no trial: judging a "
            f"candidate takes about {format_duration(estimates.shortest_trial)}. "
            f"Set it to {format_duration(math.ceil(2 * estimates.shortest_trial))} or more."
        )
    return limits.model_copy(update={"run_timeout": calibration.run_timeout(config)})


def time_for(trials: float, trial_timeout: float, reserve: float) -> float:
    """Returns a time that cannot end the search before this many trials have."""
    return trials * (trial_timeout + 2) + reserve + SLACK


def finite_or(seconds: float, fallback: float = 0.0) -> float:
    return fallback if math.isinf(seconds) else seconds


def _estimate(config: Config, calibration: Calibration) -> _Estimates:
    method = methods.named(calibration.method)
    pair = 2 * calibration.run_time
    objective_pairs = config.metric.max_pairs if calibration.also else 0
    workload_groups = 2 if config.metric.held_out else 1
    preparing = calibration.setup_time + calibration.check_time
    if config.same_behaviour:
        preparing += SCREENING_SECONDS
    guarding = GUARD_SECONDS if config.same_behaviour or config.guards else 0.0
    challenging = 0.0
    if config.challenger:  # It may take only half of the reserve, and its scripts have to be run.
        challenging = 2 * (config.with_challenger_proposing().proposer.timeout + calibration.setup_time + GUARD_SECONDS)
    proposing = 0.0 if config.proposer.patches else config.proposer.timeout + calibration.setup_time
    measuring = 1.5 * (method.trial_pairs(config.metric) + objective_pairs) * pair
    return _Estimates(
        one_pair=preparing + pair,
        shortest_trial=preparing + method.fewest_pairs * pair + 0.5,
        ample_trial=proposing
        + 2 * preparing
        + measuring
        + 2 * guarding
        + 1.5 * calibration.layouts_time
        + SLACK
        + min(calibration.run_timeout(config), 60),
        shortest_reserve=2 * preparing + workload_groups * max(method.fewest_pairs, 3) * pair + 1,
        ample_reserve=6 * (preparing + guarding)
        + 1.5 * workload_groups * (method.verification_time(pair) + calibration.layouts_time)
        + challenging
        + SLACK,
    )


def _without_time_limit(budget: BudgetConfig, estimates: _Estimates, elapsed: float) -> Limits:
    trial = budget.trial_timeout or estimates.ample_trial
    reserve = budget.reserve or estimates.ample_reserve
    derived_time = elapsed + time_for(
        finite_or(budget.trials, UNLIMITED_TRIALS),
        finite_or(trial, estimates.ample_trial),
        finite_or(reserve, estimates.ample_reserve),
    )
    return Limits(time=budget.time or derived_time, reserve=reserve, trial_timeout=trial)


def _within(time: float, budget: BudgetConfig, estimates: _Estimates, elapsed: float) -> Limits:
    reserve = budget.reserve or min(estimates.ample_reserve, max(time / 4, estimates.shortest_reserve))
    room = time - elapsed - finite_or(reserve) - 1
    trial = budget.trial_timeout or min(estimates.ample_trial, time / 3, max(room, 0))
    needed = finite_or(trial, estimates.shortest_trial) if budget.trial_timeout else estimates.shortest_trial
    if min(room, trial) >= needed:
        return Limits(time=time, reserve=reserve, trial_timeout=trial)
    least_reserve = finite_or(budget.reserve or estimates.shortest_reserve)
    enough = 1.5 * elapsed + needed + least_reserve + 2
    if not budget.trial_timeout:
        enough = max(enough, 3 * needed)  # A derived trial_timeout is at most a third of the time.
    raise SetupError(
        f"budget.time ({format_duration(time)}) leaves room for no trial: "
        f"the baseline took {format_duration(elapsed)}, "
        f"a trial needs {format_duration(needed)} and verification {format_duration(least_reserve)}. "
        f"Set budget.time to {format_duration(max(math.ceil(enough * 4 / 3), 10))} or more."
    )

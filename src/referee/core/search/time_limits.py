"""Time limits: those that were given, and the rest derived from the baseline's own timings."""

import math

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.configs.units import format_duration
from referee.core import methods
from referee.core.evaluator.calibration import Calibration
from referee.core.model.values import Limits

SLACK = 30.0
BEHAVIOUR = 5.0
"""What same_behaviour adds to a trial."""
UNLIMITED_TRIALS = 1000
"""How many trials a derived `time` makes room for when their number is unlimited."""


def derive(config: Config, found: Calibration, elapsed: float) -> Limits:
    """Refuses limits that leave room for no trial."""
    budget, pair = config.budget, 2 * found.run_time
    groups = 2 if config.metric.held_out else 1
    prepare = found.setup_time + found.check_time + BEHAVIOUR * bool(config.same_behaviour)

    method = methods.named(found.method)
    fewest, most = method.fewest_pairs, method.trial_pairs(config.metric)
    proposing = 0.0 if config.proposer.patches else config.proposer.timeout + found.setup_time
    shortest_trial = prepare + fewest * pair + 0.5
    ample_trial = proposing + 2 * prepare + 1.5 * most * pair + SLACK + min(found.run_timeout(config), 60)

    shortest_reserve = 2 * prepare + groups * max(fewest, 3) * pair + 1
    ample_reserve = 6 * prepare + 1.5 * groups * method.verification_time(pair) + SLACK

    if budget.time is None or math.isinf(budget.time):
        trial, reserve = budget.trial_timeout or ample_trial, budget.reserve or ample_reserve
        trials = min(budget.trials, UNLIMITED_TRIALS) if math.isinf(budget.trials) else budget.trials
        allowance = min(trial, ample_trial) if math.isinf(trial) else trial
        time = (
            budget.time
            or elapsed + trials * (allowance + 2) + (ample_reserve if math.isinf(reserve) else reserve) + SLACK
        )
    else:
        time = budget.time
        reserve = budget.reserve or min(ample_reserve, max(time / 4, shortest_reserve))
        room = time - elapsed - (0 if math.isinf(reserve) else reserve) - 1
        trial = budget.trial_timeout or min(ample_trial, time / 3, max(room, 0))
        needed = budget.trial_timeout if budget.trial_timeout and not math.isinf(trial) else shortest_trial
        if room < needed or (not budget.trial_timeout and trial < needed):
            raise _no_room(time, elapsed, needed, budget.reserve or shortest_reserve, bool(budget.trial_timeout))
    if trial < prepare + pair:
        raise SetupError(
            f"budget.trial_timeout ({format_duration(trial)}) leaves room for no trial: judging a candidate takes "
            f"about {format_duration(shortest_trial)}. "
            f"Set it to {format_duration(math.ceil(2 * shortest_trial))} or more."
        )
    return Limits(time=time, reserve=reserve, trial_timeout=trial, run_timeout=found.run_timeout(config))


def _no_room(time: float, elapsed: float, trial: float, reserve: float, trial_given: bool) -> SetupError:
    reserve = 0 if math.isinf(reserve) else reserve
    enough = max(1.5 * elapsed + trial + reserve + 2, 0 if trial_given else 3 * trial) * 4 / 3
    return SetupError(
        f"budget.time ({format_duration(time)}) leaves room for no trial: "
        f"the baseline took {format_duration(elapsed)}, "
        f"a trial needs {format_duration(trial)} and verification {format_duration(reserve)}. "
        f"Set budget.time to {format_duration(max(math.ceil(enough), 10))} or more."
    )

"""Time limits and targets, on scripted timings."""

import math
import random
import re

import pytest

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core import methods
from referee.core.evaluator.calibration import Calibration
from referee.core.evaluator.metric import ChosenMetric
from referee.core.judging import verification_steps
from referee.core.search import time_limits as limits


def derive(budget, setup=0.0, checks=0.0, run=0.1):
    config = Config.model_validate({"metric": "x", "budget": budget, "proposer": {"command": "y"}})
    found = Calibration.model_construct(method="solo", setup_time=setup, check_time=checks, run_time=run)
    return limits.derive(config, found, elapsed=2 * setup + checks + 10 * run)


def test_defaults_make_room_for_a_slow_build_and_a_slow_suite():
    found = derive({}, setup=240, checks=180, run=5)
    assert found.run_timeout > 2 * 240
    assert found.trial_timeout > 900 + 240 + 180 + 120 * 5
    assert found.reserve > 2 * 240 + 180
    assert math.inf > found.time > 10 * found.trial_timeout + found.reserve


def test_an_unset_trial_timeout_is_at_most_a_third_of_the_time():
    assert derive({"time": "30m"}).trial_timeout == 600


def test_given_limits_stand():
    found = derive({"time": "unlimited", "reserve": "8m", "trial_timeout": "10m", "run_timeout": "60s"})
    assert (found.time, found.reserve, found.trial_timeout, found.run_timeout) == (math.inf, 480, 600, 60)


def test_a_trial_fits_or_the_time_that_is_named_would_do():
    rng, refusals = random.Random(1), 0
    for _ in range(500):
        timings = {name: 10 ** rng.uniform(-2, 2.5) for name in ("setup", "checks", "run")}
        budget = {"time": f"{10 ** rng.uniform(1, 4):.0f}s"} | rng.choice([{}, {"reserve": "5m"}])
        try:
            found = derive(budget, **timings)
        except SetupError as error:
            refusals += 1
            found = derive(budget | {"time": re.search(r"Set budget.time to (\w+)", str(error))[1]}, **timings)
        assert found.trial_timeout + found.reserve < found.time
    assert 0 < refusals < 500


@pytest.mark.parametrize(
    ("values", "exact", "met"),
    [
        ([9], True, True),
        ([10], True, False),
        ([9], False, None),
        ([5, 5.1, 5.2], False, True),
        ([9, 8, 9.9, 9.5], False, None),
        ([9, 8, 9.9, 9.5, 9.7], False, True),
        ([9, 11] * 10, False, None),
        ([11] * 19 + [9] * 3, False, False),
    ],
)
def test_a_target_is_met_only_when_the_runs_show_it(values, exact, met):
    metric = ChosenMetric(name="t", unit=None, target=("<", 10))
    assert verification_steps.is_met(metric, {"tuning": values}, methods.named("exact" if exact else "solo")) is met

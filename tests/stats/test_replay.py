"""A small, seeded version of benchmarks/replay.py, held to the same goals."""

import importlib
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def replay(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("replay")


@pytest.mark.parametrize(
    ("trace", "method", "gains"),
    # Solo pairs on the busy trace clear their goal by the least, so they need the largest sample.
    [
        ("idle", "SHARED", 100),
        ("busy", "SHARED", 100),
        ("idle", "SOLO", 50),
        pytest.param("busy", "SOLO", 400, marks=pytest.mark.slow),
    ],
)
def test_recorded_noise_meets_every_goal(replay, trace, method, gains):
    method = getattr(replay, method)
    result = replay.score(replay.recorded(trace), method, gains=gains, series=10)
    assert result.misses(method.goal) == [], result


@pytest.mark.parametrize(
    "kind",
    [
        "heavy-tailed",
        pytest.param("drifting", marks=pytest.mark.slow),
        pytest.param("two-level", marks=pytest.mark.slow),
    ],
)
def test_synthetic_noise_meets_every_goal_on_a_shared_core(replay, kind):
    busy = replay.recorded("busy")
    trace = importlib.import_module("replay_noise").synthetic(kind, busy)
    assert np.diff(np.log(trace.solo)).std() == pytest.approx(0.266, abs=0.001)
    result = replay.score(trace, replay.SHARED, gains=60, series=5)
    assert result.misses(replay.SHARED.goal) == [], result


def test_the_replay_shows_the_faults_of_other_rules(replay):
    busy = replay.recorded("busy")
    assert replay.rate(replay.OTHERS["median of 7, alternating"], busy, 0, 200)[0] > 0.3
    assert replay.rate(replay.OTHERS["Mann-Whitney, 10 a side"], busy, 0.05, 200)[0] < 0.2

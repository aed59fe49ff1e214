"""Sees which process-wide settings a call leaves changed."""

from __future__ import annotations

import random
import sys
from typing import Any

from referee.core.behaviour.injected import process_settings
from referee.core.behaviour.injected.call_runner import CallRunner


def changed_settings(runner: CallRunner, call: dict[str, Any]) -> dict[str, Any]:
    sys.setrecursionlimit(997)  # the same on both sides, and no value that code would set
    before, draws = process_settings.snapshot(), set()
    for seed in (1, 2):
        random.seed(seed)
        runner.observe(runner.build(call["steps"]))
        draws.add(random.random())
    changed = process_settings.changed_since(before)
    if len(draws) == 1:
        changed["the seed of `random`"] = "fixed"
    return {"what it leaves changed": runner.describer.describe(changed)}

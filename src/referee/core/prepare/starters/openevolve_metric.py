"""Scores a program with an OpenEvolve evaluator, and prints the scores for Referee. `referee init` wrote this file.

It runs in your own Python, and needs neither Referee nor OpenEvolve there.
"""

from __future__ import annotations

import argparse
import dataclasses
import faulthandler
import importlib
import importlib.util
import numbers
import os
import re
import statistics
import sys
import types
from typing import Any

LONGEST_ARTIFACT = 500


@dataclasses.dataclass
class EvaluationResult:
    """This stands in for OpenEvolve's class where that package is not installed."""

    metrics: dict[str, Any]
    artifacts: dict[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_dict(cls, metrics: dict[str, Any]) -> EvaluationResult:
        return cls(metrics)


def load_evaluator() -> types.ModuleType:
    if not importlib.util.find_spec("openevolve"):
        for name in ("openevolve", "openevolve.evaluation_result"):
            sys.modules[name] = types.ModuleType(name)
            vars(sys.modules[name])["EvaluationResult"] = EvaluationResult
    return importlib.import_module("evaluator")


def scores(metrics: dict[str, Any], features: list[str]) -> dict[str, float]:
    """Without a combined_score, OpenEvolve takes the mean of the numbers that are not feature dimensions."""
    values = {
        name: float(value)
        for name, value in metrics.items()
        if isinstance(value, numbers.Real) and not isinstance(value, bool)
    }
    if not values:
        sys.exit(f"evaluate() returned no number: {metrics!r}")
    if "combined_score" not in values:
        counted = [value for name, value in values.items() if name not in features]
        values["combined_score"] = statistics.fmean(counted or values.values())
    return values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for one evaluation")
    parser.add_argument("--feature", action="append", default=[], help="a metric that is no part of the score")
    arguments = parser.parse_args()

    evaluator = load_evaluator()
    # Nothing is seeded: a random score would then pass for an exact one, and be judged on too few runs.
    faulthandler.dump_traceback_later(arguments.timeout, exit=True)
    result = evaluator.evaluate(os.path.abspath(arguments.program))
    metrics = getattr(result, "metrics", result)
    if not isinstance(metrics, dict):
        sys.exit(f"evaluate() must return a dict or an EvaluationResult, not {type(result).__name__}.")
    print()  # The program may have left a line unfinished.
    for name, artifact in getattr(result, "artifacts", {}).items():
        print(f"{name}: {str(artifact)[:LONGEST_ARTIFACT]}")
    if isinstance(metrics.get("error"), str) and metrics["error"]:
        sys.exit(f"The evaluator reports an error: {metrics['error']}")
    for name, value in scores(metrics, arguments.feature).items():
        one_word = re.sub(r"[\s=]+", "_", str(name))
        print(f"METRIC {one_word}={value!r}")


if __name__ == "__main__":
    main()

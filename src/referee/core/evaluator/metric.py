"""The metric as the baseline settles it: its name, unit, direction, least gain and target."""

import statistics
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Self

from pydantic import BaseModel

from referee.configs.conditions import OPERATORS, Target
from referee.configs.errors import SetupError
from referee.configs.schema import Metric
from referee.configs.units import Better, Unit, format_value
from referee.core.readers import MetricChoice, scale_of_name
from referee.core.stats import Rule

OUTSIDE: dict[str, Unit] = {"wall_time": "seconds", "cpu_time": "seconds", "peak_memory": "bytes"}


def in_printed_unit(key: str, value: float, unit: Unit | None, name: str, printed: Unit | None) -> float:
    """Puts a configured amount on the scale of the values that it is compared with."""
    if unit and printed and unit != printed:
        raise SetupError(f"{key} is in {unit}, but {name} is in {printed}.")
    scale = None if printed else scale_of_name(name)
    return float(f"{value / scale[0]:.15g}") if scale and scale[1] == unit else value


def overall(values: Iterable[float]) -> float:
    """Gives one figure for several workloads: their geometric mean, or their mean if any is not positive."""
    figures = list(values)
    if len(figures) == 1:
        return figures[0]
    return statistics.geometric_mean(figures) if min(figures) > 0 else statistics.fmean(figures)


class ChosenMetric(BaseModel, frozen=True):
    """The metric of a series, as its baseline settled it."""

    name: str
    unit: Unit | None
    better: Better = "lower"
    choices: dict[str, MetricChoice] = {}
    """These say how each workload's output is read. There are none for a metric that is measured from outside."""
    min_gain: float | None = None
    amount: bool = False
    """Whether min_gain is in the metric's unit, not a fraction."""
    target: tuple[str, float] | None = None

    @property
    def choice(self) -> MetricChoice | None:
        return next(iter(self.choices.values()), None)

    @property
    def is_time(self) -> bool:
        return self.choice.is_time if self.choice else self.unit == "seconds"

    @property
    def counts_cases(self) -> bool:
        return bool(self.choice and self.choice.counts_cases)

    def with_goal(self, config: Metric, baseline: float) -> Self:
        """Settles the direction, the least gain and the target, which can depend on the baseline's value."""
        target = config.target
        goal = in_printed_unit("metric.target", target.value, target.unit, self.name, self.unit) if target else None
        stated = config.better or (self.choice.better if self.choice else "lower")
        better = stated or _direction_of(target, goal, baseline)
        if better is None:
            raise SetupError(
                f"Is a higher or a lower {self.name} better? Say so with --better (metric.better), or give a target."
            )
        settled: dict[str, object] = {"better": better, "target": None, "min_gain": None, "amount": False}
        if target:
            operator = self._target_operator(target, better)
            if goal == baseline and not (stated or target.op or target.out_of):
                operator = "=="  # nothing says which way is better, so only this value meets the target
            settled["target"] = (operator, goal)
        if gain := config.min_gain:
            least = in_printed_unit("metric.min_gain", gain.fraction(better), gain.unit, self.name, self.unit)
            if gain.kind == "fraction" and better == "lower" and least >= 1:
                raise SetupError(f"metric.min_gain: nothing can fall by {gain.text}. For twice as fast, write 2x.")
            settled |= {"min_gain": least, "amount": gain.kind == "amount"}
        return self.model_copy(update=settled)

    def _target_operator(self, target: Target, better: Better) -> str:
        if not target.op or target.op == "==":
            return "<=" if better == "lower" else ">="
        if target.op.startswith("<") != (better == "lower"):
            raise SetupError(f"The target {target.text!r} points away from what is better for {self.name}: {better}.")
        return target.op

    @property
    def least_gain(self) -> float:
        """The baseline's method settles the default, and no later run moves it."""
        return self.min_gain or 0.0

    def least_change(self, before: float) -> float:
        """Gives min_gain in the metric's own unit, for a change from this value."""
        return self.least_gain if self.amount else self.least_gain * abs(before)

    def rule(self, config: Metric, *, shared: bool) -> Rule:
        any_row = config.gain_on == "any"
        rule = Rule(self.better, self.least_gain, self.amount, config.confidence, config.max_pairs, shared, any_row)
        return replace(rule, share=1 / (1 + len(config.also)))  # A gain on any one objective makes a keep.

    def with_default_gain(self, min_gain: float) -> Self:
        return self.model_copy(update={"min_gain": min_gain}) if self.min_gain is None else self

    def meets_target(self, values: Mapping[str, float]) -> bool:
        if not (self.target and values):
            return False
        operator, goal = self.target
        return all(OPERATORS[operator](value, goal) for value in values.values())

    def show(self, value: float | None) -> str:
        return format_value(value, self.unit)

    def show_least_gain(self) -> str:
        if not self.least_gain:
            return "any improvement"
        return self.show(self.least_gain) if self.amount else f"{self.least_gain * 100:.3g}%"

    def show_target(self) -> str:
        return f"{self.name} {self.target[0]} {self.show(self.target[1])}" if self.target else "none"

    def show_change(self, ratio: float | None) -> str:
        """Writes a ratio as `33.0% better` or `1.2% worse`."""
        if ratio is None:
            return "n/a"
        gain = 1 - ratio if self.better == "lower" else ratio - 1
        if not gain:
            return "no change"
        return f"{abs(gain):.1%} {'better' if gain > 0 else 'worse'}"


def _direction_of(target: Target | None, goal: float | None, baseline: float) -> Better | None:
    if target is None or goal is None:
        return None
    if target.op in ("<", "<=", ">", ">="):
        return "lower" if target.op[0] == "<" else "higher"
    return "higher" if target.out_of or goal > baseline else "lower"

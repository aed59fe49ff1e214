"""Tests the further objectives of `metric.also`, on the pairs that the metric took wherever those will do."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from referee.core import stats
from referee.core.evaluator.calibration import Objective
from referee.core.evaluator.metric import ChosenMetric
from referee.core.methods.pairing import wall_clock_check
from referee.core.methods.pairing.comparison import Comparison, informative
from referee.core.model.values import ObjectiveEvidence
from referee.core.model.verdicts import Discard
from referee.core.stats import Rule, Samples, TestResult
from referee.core.stats.datatypes import VERIFICATION_CONFIDENCE

EXACT_PAIRS = 2
VERIFICATION_PAIRS_FACTOR = 3
"""Verification may take this many times `max_pairs` to settle one objective."""
LARGEST_ALLOWED_LOSS = 0.5
_LOAD_TESTS = ("wrk", "k6")
_TAIL_LATENCIES = ("p99", "p95")


def allowed_loss(metric: ChosenMetric, before: float) -> float:
    """Gives the fraction by which an objective may regress and still count as unchanged: its min_gain."""
    fraction = metric.least_gain / abs(before or 1) if metric.amount else metric.least_gain
    return min(fraction, LARGEST_ALLOWED_LOSS)


def metric_regression(comparison: Comparison, result: TestResult) -> TestResult:
    """Tests the metric itself for a regression, after a trial's `result` that was no gain."""
    is_settled = not comparison.method.traits.sequential or result.basis in ("totals", "row_loss")
    if is_settled:
        return replace(result, outcome="exceeded" if result.outcome == "worse" else "within")
    margin = allowed_loss(comparison.metric, result.before)
    result = comparison.method.gate(comparison, margin)
    if result.outcome == "within" and not wall_clock_check.audit(comparison, result):
        result = comparison.method.gate(comparison, margin)
    return result


class ObjectiveTests:
    """The results so far on each further objective, by name."""

    def __init__(self, comparison: Comparison, *, verifying: bool) -> None:
        self.comparison = comparison
        self.objectives = comparison.calibration.also
        self.gains: dict[str, TestResult] = {}
        self.losses: dict[str, TestResult] = {}
        self.unsettled: dict[str, TestResult] = {}
        """Neither a regression of these could be shown, nor could the test be finished."""
        self._verifying = verifying

    @property
    def max_pairs(self) -> int:
        return self.comparison.config.metric.max_pairs * (VERIFICATION_PAIRS_FACTOR if self._verifying else 1)

    def look_for_gains(self, *, only_exact: bool = False) -> None:
        for objective in self.objectives:
            if objective.exact or not only_exact:
                result = self._sample(objective, self._test_gain)
                if result.outcome == "gain":
                    self.gains[objective.metric.name] = result

    def look_for_losses(self, margin: float | None = None) -> None:
        """With no `margin`, each objective may lose its own min_gain."""

        def test(objective: Objective, samples: Samples, last: bool) -> TestResult:
            return self._test_loss(objective, samples, last, margin)

        for objective in self.objectives:
            if objective.metric.name not in self.gains:
                result = self._sample(objective, test)
                if result.outcome == "exceeded":
                    self.losses[objective.metric.name] = result
                elif result.outcome == "inconclusive":
                    self.unsettled[objective.metric.name] = result

    def evidence(self) -> list[ObjectiveEvidence]:
        figures = []
        for objective in self.objectives:
            name, paired = objective.metric.name, self._paired(objective)
            try:
                samples = paired.samples(name)
            except Discard:  # The candidate does not give it, which its verdict says.
                continue
            if not samples:
                continue
            rule = self._rule(objective)
            result = stats.estimate(samples, rule)
            if _is_constant(objective, samples):
                result = stats.decide_exact(samples, rule)
            evidence = evidence_of(objective.metric, result)
            figures.append(evidence.model_copy(update={"gained": name in self.gains, "lost": name in self.losses}))
        return figures

    def _test_gain(self, objective: Objective, samples: Samples, last: bool) -> TestResult:
        if _is_constant(objective, samples):
            return stats.decide_exact(samples, self._rule(objective))
        return stats.decide(samples, self._rule(objective), last=last)

    def _test_loss(self, objective: Objective, samples: Samples, last: bool, margin: float | None) -> TestResult:
        rule = replace(self._rule(objective), share=1.0)  # A false alarm costs a gain, but claims nothing.
        if margin is None:
            margin = allowed_loss(objective.metric, stats.estimate(samples, rule).before)
        if not _is_constant(objective, samples):
            return stats.exceeds(samples, rule, margin=margin, last=last)
        result = stats.decide_exact(samples, replace(rule, min_gain=margin, amount=False))
        return replace(result, outcome="exceeded" if result.outcome == "worse" else "within")

    def _sample(self, objective: Objective, test: Callable[[Objective, Samples, bool], TestResult]) -> TestResult:
        name, paired = objective.metric.name, self._paired(objective)
        if not paired.rounds:
            paired.method.get_ready(paired)
        while len(paired.rounds) < EXACT_PAIRS:
            paired.add_round()

        def test_so_far(last: bool) -> TestResult:
            for side, side_runs in zip(paired.sides, zip(*paired.pairs(), strict=True), strict=True):
                if not all(run.values(name) for run in side_runs):
                    raise Discard("no_metric", f"it gives no {name}, which metric.also needs", commit=side.commit)
            return test(objective, paired.samples(name), last)

        return paired.sample(test_so_far)

    def _rule(self, objective: Objective) -> Rule:
        config, shared = self.comparison.config.metric, self._paired(objective).method.traits.shares_core
        rule = replace(objective.metric.rule(config, shared=shared), max_pairs=self.max_pairs)
        return replace(rule, confidence=VERIFICATION_CONFIDENCE) if self._verifying else rule

    def _paired(self, objective: Objective) -> Comparison:
        method = self.comparison.method
        is_distorted = method.distorts(objective.metric.name) and not objective.exact
        return self.comparison if method.traits.sequential and not is_distorted else self._solo

    @cached_property
    def _solo(self) -> Comparison:
        return self.comparison.again(self.comparison.method.fallback, f"{self.comparison.label}_objectives")


def _is_constant(objective: Objective, samples: Samples) -> bool:
    """Whether an exact value has repeated, or else has been the same on both sides for every seed."""
    if not objective.exact or min(map(len, samples.values())) < EXACT_PAIRS:
        return False
    return all(
        len(set(pairs)) == 1 or all(pair.reference == pair.candidate for pair in pairs) for pairs in samples.values()
    )


def evidence_of(metric: ChosenMetric, result: TestResult) -> ObjectiveEvidence:
    return ObjectiveEvidence(
        name=metric.name,
        unit=metric.unit,
        better=metric.better,
        before=result.before,
        after=result.after,
        ratio=result.ratio,
        interval=informative(result.interval, result.ratio),
    )


def tail_latency(comparison: Comparison) -> ObjectiveEvidence | None:
    """Estimates a load test's p99 where its throughput is judged, since batching can buy the one with the other."""
    choice = comparison.metric.choice
    if not (choice and choice.format in _LOAD_TESTS and choice.unit == "per second" and comparison.rounds):
        return None
    judged = {objective.metric.name for objective in comparison.calibration.also}
    first_run = comparison.pairs()[0][0]
    name = next((name for name in _TAIL_LATENCIES if first_run.values(name)), None)
    if name is None or name in judged:
        return None
    row = next(iter(first_run.values(name)))  # k6 has one for requests, and another for whole iterations
    values = [(old.values(name), new.values(name)) for old, new in comparison.pairs()]
    pairs = [stats.Pair(old[row], new[row]) for old, new in values if row in old and row in new]
    if not pairs:
        return None
    metric = ChosenMetric(name=name, unit="seconds")
    return evidence_of(metric, stats.estimate({"": pairs}, replace(comparison.rule, better="lower")))

"""Measures a commit against the constraints, and records the values that each was judged on."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from referee.configs.conditions import OPERATORS, Constraint
from referee.configs.errors import SetupError
from referee.configs.units import Unit
from referee.core import stats
from referee.core.evaluator.metric import OUTSIDE, ChosenMetric, in_printed_unit
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.comparison import Comparison
from referee.core.methods.pairing.runs import Run
from referee.core.model.values import ConstraintResult
from referee.core.model.verdicts import Discard
from referee.core.stats import Pair

DIFF_VALUES = ("lines_changed", "files_changed")
NOISE_ALLOWANCE = 0.02
"""A noisy value must be shown to be this far over a relative limit. A noiseless one gets no allowance."""
REPLAYS = 3
"""A pair must come out the same this many times to count as noiseless. Coarse noise can repeat once by chance."""
SOLO_PAIRS = 5
SUSPECT_PAIRS = 12
ROUNDING = 1e-12
"""A value that lies exactly on a limit such as 1.1x must not miss it by floating-point error."""


def require_known(constraints: list[Constraint], run: Run) -> None:
    """Every constraint must name a value that the baseline gives."""
    for constraint in constraints:
        name, subject = constraint.name, f"The constraint {constraint.text!r}"
        if name in DIFF_VALUES and constraint.relative:
            raise SetupError(f"{subject} cannot be relative: the baseline changes nothing. Give a number.")
        if name not in DIFF_VALUES and not run.values(name):
            known = ", ".join(dict.fromkeys((*OUTSIDE, *DIFF_VALUES, *run.reading.secondary)))
            raise SetupError(f"{subject} names a value that {run.workload} does not give. There are: {known}.")
        if name in OUTSIDE and not constraint.relative and not constraint.unit and constraint.value:
            example = "64MB" if name == "peak_memory" else "2s"
            raise SetupError(f"{subject} has no unit; write one such as {example}.")


def require_of_baseline(constraints: list[Constraint], baseline_runs: list[Run], metric: ChosenMetric) -> None:
    for constraint in constraints:
        if not constraint.relative and constraint.name not in DIFF_VALUES:
            _require_met(_absolute_results(constraint, baseline_runs, metric))


class ConstraintChecker:
    """Judges the candidate of a comparison. It appends to `results`, and raises `Discard` at a broken constraint."""

    def __init__(self, comparison: Comparison, results: list[ConstraintResult], *, thorough: bool = True) -> None:
        """Without `thorough`, the candidate is discarded anyway, and gets few runs beyond those that it has had."""
        self._comparison = comparison
        self._results = results
        self._thorough = thorough
        self._baseline = comparison.executor.evaluator.baseline

    def require_all(self) -> None:
        for constraint in self._comparison.config.constraints:
            if constraint.name in DIFF_VALUES:
                self._record([self._diff_result(constraint)])
            elif not constraint.relative:
                self._require_absolute(constraint)
            elif self._comparison.method.traits.provisional and constraint.name in self._comparison.calibration.usual:
                self._require_relative_from_few_runs(constraint)
            else:
                self._require_relative(constraint)

    def _record(self, results: list[ConstraintResult]) -> None:
        self._results += results
        _require_met(results)

    def _diff_result(self, constraint: Constraint) -> ConstraintResult:
        """The whole diff from the baseline counts, since that is what a reviewer gets."""
        repository, candidate = self._comparison.executor.repository, self._comparison.candidate.commit
        if constraint.name == "lines_changed":
            size = sum(repository.lines_changed(self._baseline, candidate))
        else:
            size = len(repository.changes(self._baseline, candidate))
        met = OPERATORS[constraint.op](size, constraint.value)
        return ConstraintResult(constraint=constraint.text, name=constraint.name, value=size, met=met)

    def _require_absolute(self, constraint: Constraint) -> None:
        comparison = self._comparison
        if comparison.method.distorts(constraint.name):
            if not self._thorough:
                return
            comparison = comparison.again(comparison.method.fallback, "constraint")
            for _ in range(SOLO_PAIRS):
                comparison.add_round()
        self._record(_absolute_results(constraint, comparison.candidate_runs(), comparison.metric))

    def _against_baseline(self, constraint: Constraint) -> Comparison:
        comparison = self._comparison
        method, baseline = comparison.method, comparison.reference
        needs_solo_runs = method.distorts(constraint.name)
        if baseline.commit != self._baseline:
            baseline = comparison.executor.side(self._baseline, *comparison.sides)
        elif not needs_solo_runs:
            return comparison
        if needs_solo_runs or not method.traits.shares_core:
            method = method.fallback
        return Comparison(comparison.log, baseline, comparison.candidate, method, "constraint", comparison.held_out)

    def _require_relative_from_few_runs(self, constraint: Constraint) -> None:
        """These runs are too long for a test, so medians are compared: in the same pairs, or else with the start."""
        comparison, name = self._comparison, constraint.name
        baseline_values = comparison.calibration.usual[name]
        if comparison.rounds and comparison.reference.commit == self._baseline:
            baseline_values = {
                workload: _medians(pairs).reference for workload, pairs in comparison.samples(name).items()
            }
        candidate_values = runs.by_workload(comparison.candidate_runs(), name)
        if not candidate_values:
            raise _missing_value(constraint)
        medians = {
            workload: Pair(baseline_values[workload], statistics.median(values))
            for workload, values in candidate_values.items()
            if workload in baseline_values
        }
        allowance = 1 + NOISE_ALLOWANCE if _is_ceiling(constraint) else 1 - NOISE_ALLOWANCE
        results = [
            self._relative_result(constraint, workload, pair, met=_is_within(constraint, pair, allowance))
            for workload, pair in medians.items()
        ]
        needs_allowance = not all(_is_within(constraint, pair) for pair in medians.values())
        if needs_allowance and all(result.met for result in results) and self._thorough and name not in OUTSIDE:
            paired = self._against_baseline(constraint)
            if not paired.rounds:
                paired.add_round()
            self._record(self._noiseless_breaches(constraint, paired))
        self._record(results)

    def _require_relative(self, constraint: Constraint) -> None:
        paired = self._against_baseline(constraint)
        if _is_ceiling(constraint):
            margin = constraint.value * (1 + NOISE_ALLOWANCE) - 1
        else:
            margin = 1 - constraint.value * (1 - NOISE_ALLOWANCE)
        tests: dict[str, stats.TestResult] = {}
        while True:
            last = not paired.has_time() or not (self._thorough or _is_always_over(constraint, paired))
            if len(paired.rounds) >= 2 or (last and paired.rounds):
                tests = _test_workloads(constraint, paired, margin, last)
                outcomes = {test.outcome for test in tests.values()}
                if "exceeded" in outcomes or "undecided" not in outcomes:
                    break
            if last and not self._thorough:
                break
            paired.add_round()

        results = [
            self._relative_result(constraint, workload, Pair(test.before, test.after), met=test.outcome != "exceeded")
            for workload, test in tests.items()
        ]
        if self._thorough and all(result.met for result in results):
            self._record(self._noiseless_breaches(constraint, paired))
            for result, test in zip(results, tests.values(), strict=True):
                # Where the pairs or the time ran out, only an estimate inside the limit passes.
                if test.outcome == "inconclusive" and test.sizes.gain < -margin:
                    self._results.append(result.model_copy(update={"met": False}))
                    raise Discard("inconclusive", result.text)
        self._record(results)

    def _noiseless_breaches(self, constraint: Constraint, paired: Comparison) -> list[ConstraintResult]:
        """Finds a value that is over its limit by any amount, and that comes out the same when its seed is run again.

        A size or a count may depend on the seed, and still have no noise.
        """
        if constraint.name in OUTSIDE:
            return []
        for workload, pairs in paired.samples(constraint.name).items():
            over = [pair for pair in pairs if not _is_within(constraint, pair)]
            totals = Pair(sum(pair.reference for pair in pairs), sum(pair.candidate for pair in pairs))
            if not over or (2 * len(over) <= len(pairs) and _is_within(constraint, totals)):
                continue
            seed = _seed_of(paired, constraint.name, workload, over[0])
            if _repeats(paired, constraint.name, workload, over[0], seed):
                return [self._relative_result(constraint, workload, over[0], met=False)]
        return []

    def _relative_result(self, constraint: Constraint, workload: str, pair: Pair, *, met: bool) -> ConstraintResult:
        return ConstraintResult(
            constraint=constraint.text,
            name=constraint.name,
            workload=workload,
            value=pair.candidate,
            baseline=pair.reference,
            unit=_unit(constraint.name, self._comparison.metric),
            met=met,
        )


def _absolute_results(constraint: Constraint, all_runs: list[Run], metric: ChosenMetric) -> list[ConstraintResult]:
    """An absolute limit is judged on the median of each workload."""
    name, unit = constraint.name, _unit(constraint.name, metric)
    if not all(run.values(name) for run in all_runs):
        raise _missing_value(constraint)
    limit = in_printed_unit(f"The constraint {constraint.text!r}", constraint.value, constraint.unit, name, unit)
    if unit is None and limit == constraint.value:
        unit = constraint.unit
    results = []
    for workload, values in runs.by_workload(all_runs, name).items():
        median = statistics.median(values)
        met = OPERATORS[constraint.op](median, limit)
        results.append(
            ConstraintResult(constraint=constraint.text, name=name, workload=workload, value=median, unit=unit, met=met)
        )
    return results


def _test_workloads(
    constraint: Constraint, paired: Comparison, margin: float, last: bool
) -> dict[str, stats.TestResult]:
    samples = paired.samples(constraint.name)
    rule = replace(
        paired.rule,
        better="lower" if _is_ceiling(constraint) else "higher",
        confidence=1 - (1 - paired.rule.confidence) / len(samples),  # the risk is that of all workloads together
        any_row=False,
        share=1.0,
        min_gain=0.0,
        amount=False,
    )
    tests = {}
    for workload, pairs in samples.items():
        is_constant = constraint.name not in OUTSIDE and len(pairs) > 1 and len(set(pairs)) == 1
        if is_constant:
            outcome = "within" if _is_within(constraint, pairs[0]) else "exceeded"
            tests[workload] = replace(stats.estimate({"": pairs}, rule), outcome=outcome)
        else:
            tests[workload] = stats.exceeds({"": pairs}, rule, margin=margin, last=last)
    return tests


def _seed_of(paired: Comparison, name: str, workload: str, pair: Pair) -> int:
    return next(
        new.seed
        for old, new in paired.pairs()
        if (old.values(name).get(workload), new.values(name).get(workload)) == (pair.reference, pair.candidate)
    )


def _repeats(paired: Comparison, name: str, workload: str, pair: Pair, seed: int) -> bool:
    replay = paired.again(paired.method, "constraint")
    for _ in range(REPLAYS):
        replay.add_round(seed)
        if replay.samples(name)[workload][-1] != pair:
            return False
    return True


def _is_always_over(constraint: Constraint, paired: Comparison) -> bool:
    """That is worth a few more pairs even for a candidate that is lost: the proposer should learn the real cause."""
    if len(paired.rounds) >= SUSPECT_PAIRS:
        return False
    by_workload = paired.samples(constraint.name).values()
    return any(all(not _is_within(constraint, pair) for pair in pairs) for pairs in by_workload)


def _is_within(constraint: Constraint, pair: Pair, allowance: float = 1.0) -> bool:
    limit = constraint.value * allowance * pair.reference
    if abs(pair.candidate - limit) <= ROUNDING * abs(limit):
        limit = pair.candidate
    return bool(OPERATORS[constraint.op](pair.candidate, limit))


def _is_ceiling(constraint: Constraint) -> bool:
    return constraint.op.startswith("<")


def _medians(pairs: Sequence[Pair]) -> Pair:
    return Pair(
        statistics.median(pair.reference for pair in pairs), statistics.median(pair.candidate for pair in pairs)
    )


def _unit(name: str, metric: ChosenMetric) -> Unit | None:
    return metric.unit if name == metric.name else OUTSIDE.get(name)


def _missing_value(constraint: Constraint) -> Discard:
    return Discard("no_metric", f"it gives no {constraint.name}, which the constraint {constraint.text} needs")


def _require_met(results: list[ConstraintResult]) -> None:
    for result in results:
        if not result.met:
            raise Discard("constraint", result.text)

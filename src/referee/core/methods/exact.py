"""For a metric without noise: one run decides, and a result that would be kept must repeat."""

from dataclasses import replace

from referee.configs.errors import SetupError
from referee.core import stats
from referee.core.evaluator.metric import ChosenMetric
from referee.core.methods import solo
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.comparison import Comparison, new_seed
from referee.core.methods.pairing.executor import Side
from referee.core.methods.pairing.method import (
    CalibrationRun,
    FixedRunsMethod,
    Method,
    MethodFit,
    MethodTraits,
    NotApplicable,
)
from referee.core.methods.pairing.runs import Run, Values
from referee.core.stats import Needs, Pair, Samples, TestResult
from referee.core.system.secrets import redact

AGREEING_RUNS = 5
DID_NOT_REPEAT = "a value did not repeat"
_MEMORY_PREFIX = "exact-"


class Exact(FixedRunsMethod):
    name = kind = title = "exact"
    rank = 10
    traits = MethodTraits(sequential=False, noiseless=True)
    default_gain = 0.0
    default_held_out_needs: Needs = "no_loss"
    fewest_pairs = 2

    @property
    def fallback(self) -> Method:
        return solo.METHOD

    def fit(self, calibration_run: CalibrationRun) -> MethodFit:
        metric, requested = calibration_run.solo.metric, calibration_run.requested_method == self.kind
        if requested and metric.is_time:
            raise SetupError(f"metric.method: exact is not for a time such as {metric.name}; use auto.")
        if metric.is_time or not (requested or metric.choice):
            raise NotApplicable("the metric is noisy")
        if _baseline_repeats(calibration_run, times=1 if requested else AGREEING_RUNS - 1):
            comparison = calibration_run.solo
            _remember(comparison, comparison.reference.tree, calibration_run.seed, calibration_run.first)
            return MethodFit(f"{AGREEING_RUNS} runs agree")
        if requested:
            raise SetupError(
                f"metric.method is exact, but two runs of the baseline gave different {metric.name}; use auto."
            )
        raise NotApplicable("the metric is noisy")

    def decide(self, comparison: Comparison, *, tie: bool, recorded: Values) -> TestResult:
        if result := self._decide_if_repeatable(comparison, tie):
            return result
        comparison.fall_back(DID_NOT_REPEAT)
        return self.fallback.decide(comparison, tie=tie, recorded=recorded)

    def _decide_if_repeatable(self, comparison: Comparison, tie: bool) -> TestResult | None:
        """Gives None if a value that the result rests on did not repeat."""
        seed = comparison.calibration.seed
        reference_runs = _reference_runs(comparison, seed)
        if reference_runs is None:
            return None
        candidate_runs = comparison.run_alone(comparison.candidate, seed)
        comparison.require_alike(reference_runs, candidate_runs)
        before, after = runs.by_workload(reference_runs), runs.by_workload(candidate_runs)
        pairs = {name: [Pair(before[name][0], after[name][0])] for name in before}
        result = stats.decide_exact(pairs, comparison.rule, tie=tie)
        if result.outcome not in ("gain", "tie"):
            return result
        if not _repeats(comparison, comparison.candidate, candidate_runs):
            return None
        if not comparison.metric.counts_cases and comparison.config.metric.method != self.kind:
            comparison.add_round()  # with another seed
            if stats.decide_exact(comparison.samples(), comparison.rule, tie=tie).outcome != result.outcome:
                return None
        _remember(comparison, comparison.candidate.tree, seed, candidate_runs)
        return result

    def near_miss(self, comparison: Comparison, result: TestResult) -> tuple[TestResult, bool]:
        return result, result.sizes.gain > 0

    def gate(self, comparison: Comparison, margin: float) -> TestResult:
        seed = new_seed()
        for _ in range(2):
            comparison.add_round(seed)
        if _varies(comparison):
            comparison.fall_back(DID_NOT_REPEAT)
            return self.fallback.gate(comparison, margin)
        result = stats.decide_exact(_first_pairs(comparison), replace(comparison.rule, min_gain=margin, amount=False))
        if result.outcome == "worse":
            return replace(result, outcome="exceeded", basis="beyond")
        return replace(result, outcome="within", basis="within")

    def confirm(self, comparison: Comparison, needs: Needs) -> TestResult:
        if _varies(comparison):
            return super().confirm(comparison, needs)
        result = stats.decide_exact(_first_pairs(comparison), comparison.rule, tie=needs == "no_loss")
        if len(comparison.rounds) < 2:
            return replace(result, outcome="undecided")
        return replace(result, outcome="confirmed" if result.outcome in ("gain", "tie") else "rejected")

    def meets_target(self, metric: ChosenMetric, values: list[float]) -> bool | None:
        if len(set(values)) == 1:
            return metric.meets_target({"": values[0]})
        return super().meets_target(metric, values)


def _baseline_repeats(calibration_run: CalibrationRun, times: int) -> bool:
    comparison, expected = calibration_run.solo, runs.by_workload(calibration_run.first)

    def agrees() -> bool:
        seen = runs.by_workload(comparison.unpaired)
        return all(set(values) == set(expected.get(name, ())) for name, values in seen.items())

    while agrees() and len(comparison.unpaired) < times * len(comparison.workloads):
        repeated = comparison.run_alone(comparison.candidate, calibration_run.seed)
        comparison.require_alike(calibration_run.first, repeated)
    return agrees()


def _reference_runs(comparison: Comparison, seed: int) -> list[Run] | None:
    """Gives the reference's runs from memory, or else fresh ones if they repeat."""
    if remembered := comparison.executor.memory.get(_memory_key(comparison.reference.tree, seed)):
        reference_runs = [Run.model_validate(run) for run in remembered]
    else:
        reference_runs = comparison.run_alone(comparison.reference, seed)
        if not _repeats(comparison, comparison.reference, reference_runs):
            return None
    _remember(comparison, comparison.reference.tree, seed, reference_runs)
    return reference_runs


def _first_pairs(comparison: Comparison) -> Samples:
    return {name: pairs[:1] for name, pairs in comparison.samples().items()}


def _varies(comparison: Comparison) -> bool:
    return any(len(set(pairs)) > 1 for pairs in comparison.samples().values())


def _repeats(comparison: Comparison, side: Side, earlier: list[Run]) -> bool:
    return runs.by_workload(comparison.run_alone(side, earlier[0].seed)) == runs.by_workload(earlier)


def _memory_key(tree: str, seed: int) -> str:
    return f"{_MEMORY_PREFIX}{seed}-{tree}"


def _remember(comparison: Comparison, tree: str, seed: int, repeated: list[Run]) -> None:
    """Keeps the two latest values that have repeated, and never a timing."""
    memory = comparison.executor.memory
    memory.pop(_memory_key(tree, seed), None)
    for key in [key for key in memory if key.startswith(_MEMORY_PREFIX)][:-1]:
        del memory[key]
    memory[_memory_key(tree, seed)] = [
        run.model_dump(mode="json") | {"outside": {}, "excerpt": redact(run.excerpt)} for run in repeated
    ]


METHOD = Exact()

"""For a metric without noise: one run decides, and a result that would be kept must repeat."""

from dataclasses import replace

from referee.configs.errors import SetupError
from referee.core import stats
from referee.core.methods import solo
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.comparison import Comparison, new_seed
from referee.core.methods.pairing.executor import Side
from referee.core.methods.pairing.method import CalibrationRun, Method, MethodFit, NotApplicable
from referee.core.methods.pairing.runs import Run, Values
from referee.core.stats import Needs, Pair, TestResult

AGREEING_RUNS = 5
UNSTEADY = "a value did not repeat"


class Exact(Method):
    name = kind = title = "exact"
    rank = 10
    sequential, noiseless = False, True
    default_gain = 0.0
    fewest_pairs = 2

    @property
    def fallback(self) -> Method:
        return solo.METHOD

    def fit(self, calibration_run: CalibrationRun) -> MethodFit:
        alone, metric, asked = calibration_run.solo, calibration_run.solo.metric, calibration_run.asked == self.kind
        if asked and metric.is_time:
            raise SetupError(f"metric.method: exact is not for a time such as {metric.name}; use auto.")
        if metric.is_time or not (asked or metric.choice):
            raise NotApplicable("the metric is noisy")
        first, wanted = (
            runs.by_workload(calibration_run.first),
            (1 if asked else AGREEING_RUNS - 1) * len(alone.workloads),
        )
        while all(set(values) == set(first.get(name, ())) for name, values in runs.by_workload(alone.unpaired).items()):
            if len(alone.unpaired) >= wanted:
                _remember(alone, alone.reference.tree, calibration_run.seed, calibration_run.first)
                return MethodFit(f"{AGREEING_RUNS} runs agree")
            alone.require_alike(calibration_run.first, alone.run_alone(alone.candidate, calibration_run.seed))
        if asked:
            raise SetupError(
                f"metric.method is exact, but two runs of the baseline gave different {metric.name}; use auto."
            )
        raise NotApplicable("the metric is noisy")

    def decide(self, comparison: Comparison, *, tie: bool, recorded: Values) -> TestResult:
        calibration = comparison.executor.evaluator.calibration
        assert calibration
        if finding := self._repeated(comparison, calibration.seed, tie):
            return finding
        comparison.fall_back(UNSTEADY)
        return self.fallback.decide(comparison, tie=tie, recorded=recorded)

    def _repeated(self, comparison: Comparison, seed: int, tie: bool) -> TestResult | None:
        """None if a value that the finding rests on did not repeat."""
        if known := comparison.executor.memory.get(f"exact-{seed}-{comparison.reference.tree}"):
            old = [*map(Run.model_validate, known)]
        elif not _repeats(comparison, comparison.reference, old := comparison.run_alone(comparison.reference, seed)):
            return None
        _remember(comparison, comparison.reference.tree, seed, old)
        new = comparison.run_alone(comparison.candidate, seed)
        comparison.require_alike(old, new)
        before, after = runs.by_workload(old), runs.by_workload(new)
        first = {name: [Pair(before[name][0], after[name][0])] for name in before}
        finding = stats.decide_exact(first, comparison.rule, tie=tie)
        if finding.outcome not in ("gain", "tie"):
            return finding
        if not _repeats(comparison, comparison.candidate, new):
            return None
        if not comparison.metric.counts_cases and comparison.config.metric.method != self.kind:
            comparison.add_round()  # with another seed
            if stats.decide_exact(comparison.samples(), comparison.rule, tie=tie).outcome != finding.outcome:
                return None
        _remember(comparison, comparison.candidate.tree, seed, new)
        return finding

    def gate(self, comparison: Comparison, margin: float) -> TestResult:
        seed = new_seed()
        for _ in range(2):
            comparison.add_round(seed)
        if _varies(comparison):
            comparison.fall_back(UNSTEADY)
            return self.fallback.gate(comparison, margin)
        first = {name: pairs[:1] for name, pairs in comparison.samples().items()}
        finding = stats.decide_exact(first, replace(comparison.rule, min_gain=margin, amount=False))
        lost = finding.outcome == "worse"
        return replace(finding, outcome="exceeded" if lost else "within", basis="beyond" if lost else "within")

    def confirm(self, comparison: Comparison, needs: Needs) -> TestResult:
        if _varies(comparison):
            return super().confirm(comparison, needs)
        first = {name: pairs[:1] for name, pairs in comparison.samples().items()}
        finding = stats.decide_exact(first, comparison.rule, tie=needs == "no_loss")
        outcome = "confirmed" if finding.outcome in ("gain", "tie") else "rejected"
        return replace(finding, outcome=outcome if len(comparison.rounds) > 1 else "undecided")


def _varies(comparison: Comparison) -> bool:
    return any(len(set(pairs)) > 1 for pairs in comparison.samples().values())


def _repeats(comparison: Comparison, side: Side, done: list[Run]) -> bool:
    return runs.by_workload(comparison.run_alone(side, done[0].seed)) == runs.by_workload(done)


def _remember(comparison: Comparison, tree: str, seed: int, done: list[Run]) -> None:
    """The two latest values that have repeated, and never a timing."""
    memory = comparison.executor.memory
    memory.pop(f"exact-{seed}-{tree}", None)
    for key in [key for key in memory if key.startswith("exact-")][:-1]:
        del memory[key]
    memory[f"exact-{seed}-{tree}"] = [run.model_dump(mode="json") | {"outside": {}} for run in done]


METHOD = Exact()

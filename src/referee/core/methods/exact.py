"""For a metric without noise: one run decides, and a result that would be kept must repeat."""

from dataclasses import replace

from referee.configs.errors import SetupError
from referee.core import stats
from referee.core.methods import solo
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.comparison import Comparison
from referee.core.methods.pairing.method import Audition, Fit, Method, Unfit
from referee.core.methods.pairing.runs import Run, Values
from referee.core.stats import Finding, Needs, Pair

AGREEING_RUNS = 5


class Exact(Method):
    name = kind = title = "exact"
    rank = 10
    sequential, noiseless = False, True
    default_gain = 0.0
    fewest_pairs = 2

    @property
    def fallback(self) -> Method:
        return solo.METHOD

    def fit(self, audition: Audition) -> Fit:
        alone, metric, asked = audition.solo, audition.solo.metric, audition.asked == self.kind
        if asked and metric.is_time:
            raise SetupError(f"metric.method: exact is not for a time such as {metric.name}; use auto.")
        if metric.is_time or not (asked or metric.choice):
            raise Unfit("the metric is noisy")
        first, wanted = runs.by_workload(audition.first), (1 if asked else AGREEING_RUNS - 1) * len(alone.workloads)
        while all(set(values) == set(first.get(name, ())) for name, values in runs.by_workload(alone.unpaired).items()):
            if len(alone.unpaired) >= wanted:
                _remember(alone, alone.reference.tree, audition.seed, audition.first)
                return Fit(f"{AGREEING_RUNS} runs agree")
            alone.require_alike(audition.first, alone.run_alone(alone.candidate, audition.seed))
        if asked:
            raise SetupError(
                f"metric.method is exact, but two runs of the baseline gave different {metric.name}; use auto."
            )
        raise Unfit("the metric is noisy")

    def decide(self, comparison: Comparison, *, tie: bool, recorded: Values) -> Finding:
        calibration = comparison.executor.evaluator.calibration
        assert calibration
        seed, rule = calibration.seed, comparison.rule
        known = comparison.executor.memory.get(f"exact-{seed}-{comparison.reference.tree}")
        old = [*map(Run.model_validate, known)] if known else comparison.run_alone(comparison.reference, seed)
        new = comparison.run_alone(comparison.candidate, seed)
        comparison.require_alike(old, new)
        before, after = runs.by_workload(old), runs.by_workload(new)
        first = {name: [Pair(before[name][0], after[name][0])] for name in before}
        finding = stats.decide_exact(first, rule, tie=tie)
        if finding.outcome not in ("gain", "tie"):
            return finding
        # Only values that have repeated are remembered, so those need no second run.
        repeats = (known or runs.by_workload(comparison.run_alone(comparison.reference, seed)) == before) and (
            runs.by_workload(comparison.run_alone(comparison.candidate, seed)) == after
        )
        if repeats and not comparison.metric.counts_cases and comparison.config.metric.method != self.kind:
            comparison.add_round()  # with another seed
            repeats = stats.decide_exact(comparison.samples(), rule, tie=tie).outcome == finding.outcome
        if repeats:
            _remember(comparison, comparison.candidate.tree, seed, new)
            return finding
        comparison.fall_back("a value did not repeat")
        return self.fallback.decide(comparison, tie=tie, recorded=recorded)

    def gate(self, comparison: Comparison, margin: float) -> Finding:
        comparison.add_round()
        finding = stats.decide_exact(comparison.samples(), replace(comparison.rule, min_gain=margin, amount=False))
        lost = finding.outcome == "worse"
        return replace(finding, outcome="exceeded" if lost else "within", ground="beyond" if lost else "within")

    def confirm(self, comparison: Comparison, needs: Needs) -> Finding:
        samples = comparison.samples()
        if any(len(set(pairs)) > 1 for pairs in samples.values()):
            return super().confirm(comparison, needs)
        first = {name: pairs[:1] for name, pairs in samples.items()}
        finding = stats.decide_exact(first, comparison.rule, tie=needs == "no_loss")
        outcome = "confirmed" if finding.outcome in ("gain", "tie") else "rejected"
        return replace(finding, outcome=outcome if len(comparison.rounds) > 1 else "undecided")


def _remember(comparison: Comparison, tree: str, seed: int, done: list[Run]) -> None:
    """The two latest, and never a timing."""
    memory = comparison.executor.memory
    for key in [key for key in memory if key.startswith("exact-")][:-1]:
        del memory[key]
    memory[f"exact-{seed}-{tree}"] = [run.model_dump(mode="json") | {"outside": {}} for run in done]


METHOD = Exact()

"""How each method measures a candidate and reaches a finding."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace

from referee.core import stats
from referee.core.evaluator.calibration import Calibration
from referee.core.judging.bench import new_seed
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.comparison import Comparison
from referee.core.methods.pairing.runs import Run
from referee.core.stats import Finding, Pair

KEEPS = ("gain", "tie")


def sampled(comparison: Comparison, *, tie: bool) -> Finding:
    comparison.warm_up()
    return comparison.sample(lambda last: stats.decide(comparison.samples(), comparison.rule, tie=tie, last=last))


def exact(comparison: Comparison, seed: int, *, tie: bool) -> Finding:
    """One run against the reference's known values. A finding that would keep must repeat, or else be sampled."""
    bench, reference, rule = comparison.bench, comparison.reference, comparison.rule

    def measure_reference() -> list[dict[str, object]]:
        # Only what is exact is remembered: never a timing.
        return [run.model_dump() | {"outside": {}} for run in comparison.run_alone(reference, seed)]

    known = [Run.model_validate(each) for each in bench.remember(f"exact-{seed}-{reference.tree}", measure_reference)]
    first = comparison.run_alone(comparison.candidate, seed)
    for old, new in zip(known, first, strict=True):
        runs.require_alike(old, new, seed, same_output=comparison.measuring.same_output)
    before, after = runs.by_workload(known), runs.by_workload(first)
    finding = stats.decide_exact({name: [Pair(before[name][0], after[name][0])] for name in before}, rule, tie=tie)
    if finding.outcome not in KEEPS or bench.config.metric.method == "exact":
        return finding
    if runs.by_workload(comparison.run_alone(comparison.candidate, seed)) == after:
        if comparison.metric.counts_cases:
            return finding
        comparison.add_round()  # with another seed
        if stats.decide_exact(comparison.samples(), rule, tie=tie).outcome == finding.outcome:
            return finding
    comparison.method, comparison.rounds = "solo", []
    return sampled(comparison, tie=tie)


def single(
    comparison: Comparison, calibration: Calibration, recorded: Mapping[str, Sequence[float]], *, tie: bool
) -> Finding:
    """One run against the best's recorded runs and the baseline's spread."""
    seed = new_seed()
    if comparison.measuring.same_output or comparison.metric.counts_cases:
        comparison.add_round(seed)  # the reference's output for this seed is needed
    else:
        comparison.run_alone(comparison.candidate, seed)
    values = {workload: found[0] for workload, found in runs.by_workload(comparison.candidate_runs()).items()}
    spread = {workload: statistics.stdev(found) for workload, found in calibration.recorded.items()}
    return stats.decide_single(recorded, values, spread, comparison.rule, tie=tie)


def gated(comparison: Comparison, margin: float) -> Finding:
    """`worse` for a loss that is shown to exceed the margin, else `tie`."""
    comparison.warm_up()
    if comparison.method == "exact":
        comparison.add_round()
        finding = stats.decide_exact(comparison.samples(), replace(comparison.rule, min_gain=margin, amount=False))
    else:
        finding = comparison.sample(
            lambda last: stats.exceeds(comparison.samples(), comparison.rule, margin=margin, last=last)
        )
    lost = finding.outcome in ("worse", "exceeded")
    detail = f"{'' if lost else 'not '}shown to lose more than the {margin * 100:.3g}% allowed"
    return replace(finding, outcome="worse" if lost else "tie", detail=detail)

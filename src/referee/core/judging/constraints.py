"""Judges a commit against the constraints."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from referee.configs.conditions import OPERATORS, Constraint
from referee.configs.errors import SetupError
from referee.configs.units import Better, Unit, format_value
from referee.core import stats
from referee.core.evaluator.metric import OUTSIDE, ChosenMetric, in_printed_unit
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.comparison import Comparison
from referee.core.methods.pairing.runs import Run
from referee.core.model.verdicts import Discard

OF_THE_DIFF = ("lines_changed", "files_changed")
TOLERANCE = 0.02
"""How far over a noisy relative limit a candidate must be shown to be."""
SOLO_PAIRS = 5
SUSPECT_PAIRS = 12


def require_known(constraints: list[Constraint], run: Run) -> None:
    """Every constraint must name a value that the baseline gives."""
    for constraint in constraints:
        name, key = constraint.name, f"The constraint {constraint.text!r}"
        if name in OF_THE_DIFF and constraint.relative:
            raise SetupError(f"{key} cannot be relative: the baseline changes nothing. Give a number.")
        if name not in OF_THE_DIFF and not run.values(name):
            known = ", ".join(dict.fromkeys((*OUTSIDE, *OF_THE_DIFF, *run.reading.secondary)))
            raise SetupError(f"{key} names a value that {run.workload} does not give. There are: {known}.")
        if name in OUTSIDE and not constraint.relative and not constraint.unit and constraint.value:
            raise SetupError(f"{key} has no unit; write one such as {'64MB' if name == 'peak_memory' else '2s'}.")


def require_absolute(constraint: Constraint, done: list[Run], metric: ChosenMetric) -> None:
    """Judged on the median of each workload."""
    name, unit = constraint.name, _unit(constraint.name, metric)
    if not all(run.values(name) for run in done):
        raise Discard("no_metric", f"it gives no {name}, which the constraint {constraint.text} needs")
    limit = in_printed_unit(f"The constraint {constraint.text!r}", constraint.value, constraint.unit, name, unit)
    for workload, values in runs.by_workload(done, name).items():
        if not OPERATORS[constraint.op](median := statistics.median(values), limit):
            shown = format_value(median, unit or (constraint.unit if limit == constraint.value else None))
            raise Discard("constraint", f"{name} is {shown} on {workload}, against {constraint.text}")


def _unit(name: str, metric: ChosenMetric) -> Unit | None:
    return metric.unit if name == metric.name else OUTSIDE.get(name)


def require_all(comparison: Comparison, *, more_runs: bool) -> None:
    """Judges the candidate of a comparison. Without `more_runs`, little more than the runs so far can tell."""
    for constraint in comparison.config.constraints:
        if constraint.name in OF_THE_DIFF:
            _require_small_diff(constraint, comparison)
            continue
        solo_needed, found = comparison.method.distorts(constraint.name), comparison.executor.evaluator.calibration
        if constraint.relative and comparison.method.provisional and found and constraint.name in found.usual:
            _require_like_usual(constraint, comparison, found.usual[constraint.name])
        elif constraint.relative:
            _require_relative(constraint, _against_baseline(comparison, solo_needed), more_runs)
        elif not solo_needed:
            require_absolute(constraint, comparison.candidate_runs(), comparison.metric)
        elif more_runs:
            solo = comparison.again(comparison.method.fallback, "constraint")
            for _ in range(SOLO_PAIRS):
                solo.add_round()
            require_absolute(constraint, solo.candidate_runs(), comparison.metric)


def _require_small_diff(constraint: Constraint, comparison: Comparison) -> None:
    """Of the whole diff from the baseline, which is what a reviewer gets."""
    repository = comparison.executor.repository
    span = comparison.executor.evaluator.baseline, comparison.candidate.commit
    size = (
        sum(repository.lines_changed(*span)) if constraint.name == "lines_changed" else len(repository.changes(*span))
    )
    if not OPERATORS[constraint.op](size, constraint.value):
        raise Discard("constraint", f"{constraint.name} is {size} since the baseline, against {constraint.text}")


def _require_like_usual(constraint: Constraint, comparison: Comparison, usual: dict[str, float]) -> None:
    """Runs too long for a test: the median, against the baseline's in the same pairs or else at the start."""
    name, unit = constraint.name, _unit(constraint.name, comparison.metric)
    if comparison.rounds and comparison.reference.commit == comparison.executor.evaluator.baseline:
        usual = {
            each: statistics.median(pair.reference for pair in pairs)
            for each, pairs in comparison.samples(name).items()
        }
    if not (own := runs.by_workload(comparison.candidate_runs(), name)):
        raise Discard("no_metric", f"it gives no {name}, which the constraint {constraint.text} needs")
    leeway = 1 + TOLERANCE if constraint.op.startswith("<") else 1 - TOLERANCE
    for workload in sorted(own.keys() & usual.keys()):
        if not OPERATORS[constraint.op](
            value := statistics.median(own[workload]), constraint.value * leeway * usual[workload]
        ):
            raise Discard("constraint", _over(constraint, workload, value, usual[workload], unit))


def _over(constraint: Constraint, workload: str, value: float, baseline: float, unit: Unit | None) -> str:
    after, before = format_value(value, unit), format_value(baseline, unit)
    return f"{constraint.name} is {after} on {workload} and the baseline's {before}, against {constraint.text}"


def _against_baseline(comparison: Comparison, solo_needed: bool) -> Comparison:
    executor, method, baseline = comparison.executor, comparison.method, comparison.reference
    if baseline.commit != executor.evaluator.baseline:
        baseline = executor.side(executor.evaluator.baseline, *comparison.sides)
    elif not solo_needed:
        return comparison
    method = method if method.shares_core and not solo_needed else method.fallback
    return Comparison(comparison.meter, baseline, comparison.candidate, method, "constraint", comparison.held_out)


def _require_relative(constraint: Constraint, paired: Comparison, more_runs: bool) -> None:
    name, ceiling = constraint.name, constraint.op.startswith("<")
    margin = constraint.value * (1 + TOLERANCE) - 1 if ceiling else 1 - constraint.value * (1 - TOLERANCE)
    while True:
        last = not paired.has_time() or not (more_runs or _always_over(constraint, paired))
        if len(paired.rounds) >= 2 or (last and paired.rounds):
            samples = paired.samples(name)
            confidence = 1 - (1 - paired.rule.confidence) / len(samples)  # the risk is that of all workloads together
            better: Better = "lower" if ceiling else "higher"
            rule = replace(paired.rule, any_row=False, better=better, min_gain=0.0, amount=False, confidence=confidence)
            findings = {each: _judge(constraint, pairs, rule, margin, last) for each, pairs in samples.items()}
            for workload, finding in findings.items():
                # Where the pairs or the time ran out, only an estimate inside the limit passes.
                unproven = more_runs and finding.outcome == "inconclusive" and finding.sizes.gain < -margin
                if finding.outcome == "exceeded" or unproven:
                    detail = _over(constraint, workload, finding.after, finding.before, _unit(name, paired.metric))
                    raise Discard("inconclusive" if unproven else "constraint", detail)
            if all(finding.outcome != "undecided" for finding in findings.values()):
                return
        if last and not more_runs:
            return
        paired.add_round()


def _always_over(constraint: Constraint, paired: Comparison) -> bool:
    """Worth a few more pairs even for a candidate that is lost anyway: the proposer should learn the real cause."""
    within = OPERATORS[constraint.op]
    return len(paired.rounds) < SUSPECT_PAIRS and any(
        not any(within(pair.candidate, constraint.value * pair.reference) for pair in pairs)
        for pairs in paired.samples(constraint.name).values()
    )


def _judge(
    constraint: Constraint, pairs: Sequence[stats.Pair], rule: stats.Rule, margin: float, last: bool
) -> stats.TestResult:
    exact = constraint.name not in OUTSIDE and len({(pair.reference, pair.candidate) for pair in pairs}) == 1
    if exact and len(pairs) > 1:
        within = OPERATORS[constraint.op](pairs[0].candidate, constraint.value * pairs[0].reference)
        return replace(stats.estimate({"": pairs}, rule), outcome="within" if within else "exceeded")
    return stats.exceeds({"": pairs}, rule, margin=margin, last=last)

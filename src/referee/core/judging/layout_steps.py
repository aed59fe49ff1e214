"""Tests a small gain in compiled code over several layouts of both sides.

Where a function lies in memory can change its speed by several percent, and any edit moves the code after it. More runs
of one build cannot average that out, so here each layout counts as one pair. See Curtsinger and Berger, "Stabilizer:
Statistically Sound Performance Evaluation" (2013).
"""

import posixpath
import re
from dataclasses import replace

from referee.core import stats
from referee.core.judging import objective_steps
from referee.core.judging.context import JudgingContext
from referee.core.methods.pairing.comparison import Comparison, new_seed
from referee.core.methods.pairing.executor import Executor
from referee.core.methods.pairing.result_wording import describe, describe_change
from referee.core.methods.pairing.verification_sampling import Conclusion
from referee.core.model.text import counted
from referee.core.model.values import LayoutEvidence
from referee.core.model.verdicts import Discard
from referee.core.model.warnings import VerdictWarning, WarningKind
from referee.core.stats import Pair, TestResult
from referee.core.stats.datatypes import VERIFICATION_CONFIDENCE
from referee.core.system import progress
from referee.core.workspace.code_layout import COMPILED_SUFFIXES, CannotVaryLayout

LARGE_GAIN = 1.25
"""A gain by this factor is more than a layout explains, and is not tested."""
MAX_LAYOUTS = 24
PAIRS_PER_LAYOUT = 3
MAX_SECONDS = 900.0
_BUILD_FILE = re.compile(r"(GNUm|M|m)akefile.*|CMakeLists\.txt|Cargo\.toml|meson\.build|.*\.(mk|cmake)")


def ample_seconds(executor: Executor, setup_time: float, run_time: float) -> float:
    """Gives the time that one test may need, which is none without editable compiled code."""
    evaluator = executor.evaluator
    compiled = (path for path in executor.repository.files(evaluator.baseline) if path.endswith(COMPILED_SUFFIXES))
    if all(evaluator.scope.protection(path) for path in compiled):
        return 0.0
    one_layout = 2 * (setup_time + (PAIRS_PER_LAYOUT + 2) * run_time) + 1
    return min(1.5 * MAX_LAYOUTS * one_layout, MAX_SECONDS)


def other_layouts(context: JudgingContext) -> None:
    if _is_kept_for_another_objective(context) or not _may_be_layout(context):
        return
    assert context.conclusion
    try:
        result, count = _test(context)
    except CannotVaryLayout as cause:
        context.warnings.append(VerdictWarning(kind=WarningKind.LAYOUT, detail=str(cause)))
        return
    context.layouts = LayoutEvidence(count=count, ratio=result.ratio, interval=result.interval)
    as_built, over_layouts = context.conclusion.result, f"over {counted(count, 'other code layout')}"
    if result.outcome == "gain":
        detail = context.conclusion.detail or describe(as_built)
        context.conclusion = replace(context.conclusion, detail=f"{detail}; {describe_change(result)} {over_layouts}")
        return
    if objective_steps.withdraw_gain_on_metric(context):
        return
    outcome, basis = "small_gain", result.basis
    if result.outcome == "inconclusive":
        outcome = "inconclusive"
    elif context.request.verifies:
        outcome, basis = "rejected", "short"
    detail = f"{describe_change(as_built)} as built, but {over_layouts} it is {describe(result)}"
    context.conclusion = Conclusion(replace(as_built, outcome=outcome, basis=basis), detail)


def _is_kept_for_another_objective(context: JudgingContext) -> bool:
    """Only the metric is tested over layouts. Any small gain in time that is claimed beside it gets a warning."""
    calibration, tests = context.calibration, context.objective_tests
    if not (tests and context.holds and tests.gains.keys() - {calibration.metric.name}):
        return False
    metrics = [calibration.metric, *(objective.metric for objective in calibration.also)]
    times = [tests.gains[metric.name] for metric in metrics if metric.is_time and metric.name in tests.gains]
    if any(_is_small(result.ratio) for result in times) and _changes_compiled_code(context):
        detail = "that is done only where the metric is the one objective that gained"
        context.warnings.append(VerdictWarning(kind=WarningKind.LAYOUT, detail=detail))
    return True


def _is_small(ratio: float | None) -> bool:
    return ratio is not None and 1 / LARGE_GAIN < ratio < LARGE_GAIN


def _may_be_layout(context: JudgingContext) -> bool:
    if not (context.conclusion and context.calibration.metric.is_time) or context.request.evaluator.times_build:
        return False
    if context.objective_tests and context.calibration.metric.name not in context.objective_tests.gains:
        return False
    result = context.conclusion.result
    is_gain = result.outcome in ("gain", "confirmed") and result.basis != "no_loss"
    if not is_gain or result.ratio is None:
        return False
    ratio = result.ratio
    if result.sizes.row and context.comparison:  # With `gain_on: any`, the claim is about this row alone.
        samples = {result.sizes.row: context.comparison.samples()[result.sizes.row]}
        ratio = stats.estimate(samples, context.comparison.rule).ratio or ratio
    return _is_small(ratio) and _changes_compiled_code(context)


def _changes_compiled_code(context: JudgingContext) -> bool:
    repository, request = context.executor.repository, context.request
    paths = [change.path for change in repository.changes(request.reference, request.candidate)]
    if any(_BUILD_FILE.fullmatch(posixpath.basename(path)) for path in paths):
        paths += repository.files(request.candidate)
    return any(path.endswith(COMPILED_SUFFIXES) for path in paths)


def _test(context: JudgingContext) -> tuple[TestResult, int]:
    """Adds layouts until the sequential test has decided. Gives its result, and their number."""
    assert context.comparison
    executor = context.executor
    rule = replace(context.comparison.rule, confidence=VERIFICATION_CONFIDENCE, max_pairs=MAX_LAYOUTS, shared=False)
    deadline = executor.now() + min(MAX_SECONDS, 0.9 * executor.time_left())
    samples: dict[str, list[Pair]] = {}
    count = 0
    for number in range(1, 2 * MAX_LAYOUTS + 1):
        began = executor.now()
        pairs = _measure_layout(context, number)
        for row, pair in pairs.items():
            samples.setdefault(row, []).append(pair)
        if pairs:
            count += 1
        # The first layout also compiles, so it says little about the time that the next will take.
        next_takes = executor.now() - began if number > 1 else 0
        is_last = number == 2 * MAX_LAYOUTS or executor.now() + 1.5 * next_takes > deadline
        if is_last and count < stats.fewest_pairs(rule.confidence):
            break
        if not samples:
            continue
        result = stats.decide(samples, rule, last=is_last)
        if result.outcome != "undecided":
            return result, count
        progress.so_far(f"{describe_change(result)} over {counted(count, 'other code layout')}")
    raise CannotVaryLayout(f"only {counted(count, 'layout')} could be measured in the time")


def _measure_layout(context: JudgingContext, number: int) -> dict[str, Pair]:
    """Gives each row's middle pair. Both sides get the same layout, so code that did not change stays alike.

    It gives nothing if the method gave way to its fallback, whose values are on another clock.
    """
    as_built, executor, layout = context.comparison, context.executor, new_seed()
    assert as_built
    progress.step(f"building code layout {number}")
    try:
        reference = executor.in_layout(as_built.reference.commit, layout)
        candidate = executor.in_layout(as_built.candidate.commit, layout, reference)
        label = f"{as_built.label}_layout_{number}"
        comparison = Comparison(context.log, reference, candidate, as_built.method, label, as_built.held_out)
        for side in comparison.sides:
            comparison.warm_up(side)
        for _ in range(PAIRS_PER_LAYOUT):
            comparison.add_round()
            if comparison.method is not as_built.method:
                return {}
    except Discard as failure:
        if failure.commit != as_built.candidate.commit:
            raise CannotVaryLayout(f"in another layout, {failure.detail}") from None
        failure.detail += ", in another code layout"
        raise
    return {row: _middle(list(pairs)) for row, pairs in comparison.samples().items()}


def _middle(pairs: list[Pair]) -> Pair:
    middle = sorted(pairs, key=lambda pair: pair.candidate - pair.reference)[len(pairs) // 2]
    return Pair(middle.reference, middle.candidate)

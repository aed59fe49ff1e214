"""Runs the baseline against itself: chooses the metric and the method, and refuses a set-up that cannot work."""

import itertools
import math
import statistics
from collections.abc import Iterator
from contextlib import contextmanager

from referee.configs.errors import SetupError
from referee.configs.schema import Metric
from referee.core import readers, stats
from referee.core.evaluator.calibration import Calibration
from referee.core.evaluator.frozen import not_committed, uncommitted_words
from referee.core.evaluator.metric import OUTSIDE, ChosenMetric, overall
from referee.core.judging import canary, constraints
from referee.core.judging.bench import Bench, Execution, new_seed
from referee.core.methods.pairing import probe, runs
from referee.core.methods.pairing.comparison import Comparison, Measuring
from referee.core.methods.pairing.runs import Run
from referee.core.model.values import Measurement
from referee.core.model.verdicts import Discard, Method
from referee.core.readers import NoMetric
from referee.core.system import progress
from referee.core.system.clock import OutOfTime
from referee.core.workspace.shell import timeout_for

AGREEING_RUNS = 5
PAIRS = 4
PAIRS_TIME = 20.0
"""Seconds after which fewer pairs must do, and a run is too dear to repeat for a second opinion."""


def calibrate(bench: Bench, *, quick: bool = False, strict: bool = True) -> tuple[Calibration, list[Measurement]]:
    """`quick` leaves out the pairs that only describe the noise. Not `strict`, the baseline may fail its checks."""
    config, clock, commit = bench.config, bench.shell.clock, bench.evaluator.baseline
    with _refusals(bench):
        first = bench.side(commit)
        second = bench.side(commit, first)
        planted = canary.plant(bench, second)
        began = clock.now()
        bench.set_up(first)
        set_up = clock.now()
        if strict:
            bench.check(first)
        checked, seed = clock.now(), new_seed()
        progress.step("running the baseline")
        workloads = config.metric.workloads()
        executions = {name: bench.execute([first], command, seed)[0] for name, command in workloads.items()}
        run_time = clock.now() - checked
        slowest = max(set_up - began, checked - set_up, run_time)
        bench.shell.run_timeout = config.budget.run_timeout or timeout_for(slowest)  # broken files can make it hang
        metric = _choose(bench, executions)
        done = [
            runs.read(each, name, metric.name, metric.choices.get(name), commit, config)
            for name, each in executions.items()
        ]
        metric = metric.aimed(config.metric, overall(value for run in done for value in run.values().values()))
        for run in done:
            constraints.require_known(config.constraints, run)
        output = "\n".join(run.output for run in done)[-3000:]
        warnings = canary.require_noticed(bench, second, metric, seed, done) if planted else []
        second.checkout.wipe()
        if run_time < PAIRS_TIME:
            canary.require_own_imports(bench, first, seed)

        measuring = Measuring(bench, metric, bool(config.same_output) and strict)
        solo = Comparison(measuring, first, second, "solo", "baseline")
        method, why, spread = _method(solo, seed, done, quick)
        done += solo.unpaired + [run for pairs in solo.rounds for pair in pairs for run in pair]
        for constraint in config.constraints if strict else ():
            if not constraint.relative and constraint.name not in constraints.OF_THE_DIFF:
                constraints.require_absolute(constraint, done, metric)
    if config.same_output is True and not any(each.behaviour_size for each in done):
        warnings.append("same_output has nothing to compare: metric lines aside, the command prints nothing.")
    if method in ("solo", "shared"):
        warnings += _noise_warnings(config.metric, metric, method, 0.0 if quick else spread)
    calibration = Calibration(
        metric=metric,
        method=method,
        why=why,
        seed=seed,
        summary=runs.summarize(done, output),
        recorded=runs.by_workload(done),
        spread=spread,
        setup_time=set_up - began,
        check_time=checked - set_up,
        run_time=min(run_time, solo.round_time / 2 or run_time),
        rewrites=sorted(bench.rewrites),
        warnings=warnings,
    )
    return calibration, measuring.log


def _noise_warnings(config: Metric, metric: ChosenMetric, method: Method, spread: float) -> list[str]:
    if config.max_pairs < (fewest := math.ceil(-math.log2(1 - config.confidence))):
        return [
            f"Nothing can be kept in {config.max_pairs} pairs: this confidence takes {fewest}. Raise metric.max_pairs."
        ]
    resolvable = stats.resolvable_gain(spread, config.max_pairs, config.confidence)
    if metric.amount or not resolvable > metric.least_gain(method) > 0:
        return []
    return [
        f"Pairs differ by about {spread:.1%}, so gains under about {resolvable:.0%} may go unseen "
        f"in {config.max_pairs} pairs. Raise metric.max_pairs, or use a quieter machine."
    ]


@contextmanager
def _refusals(bench: Bench) -> Iterator[None]:
    """What would discard a candidate is, in the baseline, a broken set-up."""
    try:
        yield
    except OutOfTime:
        raise SetupError(
            "budget.time ran out while the baseline was being measured. Give the series more time."
        ) from None
    except Discard as discard:
        output = "\n".join(f"  {line}" for line in discard.output.splitlines()[-15:])[-2000:]
        message = f"The baseline fails: {discard.detail}."
        if discard.reason == "constraint":
            message = f"The baseline already breaks a constraint: {discard.detail}. "
            message += "To work towards a value, make it the `target`."
        elif discard.reason in ("output_changed", "implausible"):
            message = (
                f"Two runs of the baseline disagree: {discard.detail}. For same_output, seed the benchmark from "
                "$REFEREE_SEED and print timings as METRIC lines, or give same_output a command to compare instead."
            )
        elif missing := uncommitted_words(
            bench.config, bench.repository, bench.evaluator.baseline, _named(bench, discard)
        ):
            message += f" {not_committed(missing[0])}"
        elif "ModuleNotFoundError" in discard.output:
            message += (
                " It runs in a fresh checkout: install what it imports in `setup`, or set PYTHONPATH in the command."
            )
        raise SetupError(f"{message}\n{output}".rstrip()) from None


def _named(bench: Bench, discard: Discard) -> str:
    text = f"{discard.detail.replace('`', ' ')} {discard.output[-2000:].replace(': ', ' ')}"
    for checkout in bench.checkouts:
        text = text.replace(f"{checkout.path}/", "")
    return text


def _choose(bench: Bench, executions: dict[str, Execution]) -> ChosenMetric:
    config, choices = bench.config.metric, {}
    for workload, execution in executions.items():
        try:
            choice = readers.choose(config, execution.output)
        except NoMetric as error:
            raise runs.failure(execution, error, bench.evaluator.baseline) from None
        if choice is None:
            name = config.name or (config.target and config.target.name) or "wall_time"
            return ChosenMetric(name=name, unit=OUTSIDE[name])
        choices[workload], config = choice, config.model_copy(update={"name": choice.name})
    first = next(iter(choices.values()))
    return ChosenMetric(name=first.name, unit=first.unit, choices=choices)


def _method(solo: Comparison, seed: int, first: list[Run], quick: bool) -> tuple[Method, str, float]:
    """The method, why, and the spread of its pairs. Its solo runs are left in `solo`."""
    config, metric = solo.bench.config, solo.metric
    asked, ruled_out = config.metric.method, probe.ruled_out(config, metric)
    if asked in ("exact", "single") and metric.is_time:
        raise SetupError(f"metric.method: {asked} is not for a time such as {metric.name}; use auto.")
    if asked == "shared" and ruled_out and (metric.choice or not metric.is_time or config.service):
        raise SetupError(f"metric.method: shared cannot be used, because {ruled_out}; use auto.")
    may_be_exact = asked == "exact" or (asked == "auto" and metric.choice and not metric.is_time)
    repeat = solo.run_alone(solo.candidate, seed) if may_be_exact or solo.measuring.same_output else []
    for old, new in zip(first, repeat, strict=False):
        runs.require_alike(old, new, seed, same_output=solo.measuring.same_output)
    if asked == "single":
        solo.unpaired = []  # a run that repeats a seed would make the spread look smaller than it is
        values = runs.by_workload(
            first + solo.run_alone(solo.candidate, new_seed()) + solo.run_alone(solo.candidate, new_seed())
        )
        spreads = (statistics.stdev(each) / (abs(statistics.fmean(each)) or 1) for each in values.values())
        return "single", "as configured", max(spreads)
    if asked == "exact":
        if runs.by_workload(repeat) != runs.by_workload(first):
            raise SetupError(
                f"metric.method is exact, but two runs of the baseline gave different {metric.name}; use auto."
            )
        return "exact", "as configured", 0.0
    if may_be_exact:
        later = (solo.run_alone(solo.candidate, seed) for _ in range(AGREEING_RUNS - 2))
        if all(runs.by_workload(each) == runs.by_workload(first) for each in itertools.chain([repeat], later)):
            return "exact", f"{AGREEING_RUNS} runs agree", 0.0
    spread = 0.0 if quick else _spread(solo)
    if asked == "solo" or ruled_out:
        return "solo", "as configured" if asked == "solo" else ruled_out or "", spread
    shared = solo.again("shared", "baseline")
    shared.warm_up()
    if shared.method == "shared":
        shared.add_round() if quick else _spread(shared)
    if shared.method == "shared" and asked == "auto" and _blocks(shared):
        shared.method, shared.why = "solo", "two copies wait for each other"
    if shared.method != "shared":
        return "solo", shared.why, spread
    why = "as configured" if asked == "shared" else "the command is single-threaded and CPU-bound"
    return "shared", why, _spread_of(shared)


def _spread(comparison: Comparison) -> float:
    give_up = comparison.bench.shell.clock.now() + min(PAIRS_TIME, comparison.bench.shell.time_left / 10)
    while not comparison.rounds or (len(comparison.rounds) < PAIRS and comparison.bench.shell.clock.now() < give_up):
        comparison.add_round()
    return _spread_of(comparison)


def _spread_of(comparison: Comparison) -> float:
    return max(stats.spread(pairs) for pairs in comparison.samples().values())


def _blocks(shared: Comparison) -> bool:
    """Two copies that take turns at a lock end one after the other, where two that share a core end together."""
    pairs = [sorted(run.outside["wall_time"] for run in pair) for pairs in shared.rounds for pair in pairs]
    return all(shorter < 0.65 * longer for shorter, longer in pairs)

"""Runs the baseline against itself: chooses the metric and the method, and refuses a set-up that cannot work."""

import statistics
from collections.abc import Iterator
from contextlib import contextmanager

from referee.configs.errors import SetupError
from referee.core import methods, readers, stats
from referee.core.evaluator import uncommitted_files
from referee.core.evaluator.calibration import Calibration
from referee.core.evaluator.metric import OUTSIDE, ChosenMetric, overall
from referee.core.judging import behaviour, benchmark_validation, constraints
from referee.core.judging.local_executor import LocalExecutor
from referee.core.judging.request import JudgeRequest, Judgment
from referee.core.methods import solo
from referee.core.methods.pairing import runs, selection
from referee.core.methods.pairing.comparison import Comparison, MeasurementLog, new_seed
from referee.core.methods.pairing.executor import Execution, Executor
from referee.core.methods.pairing.method import PAIRS_TIME, CalibrationRun
from referee.core.model.verdicts import Discard
from referee.core.readers import NoMetric
from referee.core.system import progress
from referee.core.system.clock import OutOfTime
from referee.core.workspace.shell import timeout_for


def calibrate(request: JudgeRequest, executor: Executor) -> Judgment:
    """For a gate, the baseline may fail its checks and constraints."""
    config, commit, strict = request.evaluator.config, request.reference, request.margin is None
    bench = (
        executor if isinstance(executor, LocalExecutor) else None
    )  # only real checkouts can be broken, or built twice
    with refusals(executor):
        first = executor.side(commit)
        second = executor.side(commit, first)
        planted = bench and benchmark_validation.plant(bench, second)
        began = executor.now()
        executor.set_up(first)
        set_up = executor.now()
        if strict:
            executor.check(first)
        checked, seed = executor.now(), new_seed()
        progress.step("running the baseline")
        workloads = config.metric.workloads()
        executions = {name: executor.execute([first], command, seed)[0] for name, command in workloads.items()}
        run_time = executor.now() - checked
        metric = _choose(executor, executions)
        done = [
            runs.read(each, name, metric.name, metric.choices.get(name), commit, config)
            for name, each in executions.items()
        ]
        metric = metric.aimed(config.metric, overall(value for run in done for value in run.values().values()))
        for run in done:
            constraints.require_known(config.constraints, run)
        output, warnings, sets_up_once = "\n".join(run.output for run in done)[-3000:], list[str](), False
        if bench:
            slowest = max(set_up - began, checked - set_up, run_time)
            bench.shell.run_timeout = config.budget.run_timeout or timeout_for(slowest)  # broken files can make it hang
            warnings += benchmark_validation.require_noticed(bench, second, metric, seed, done) if planted else []
            bench.checkouts[second.slot].wipe()
            if run_time < PAIRS_TIME:
                benchmark_validation.require_own_imports(bench, first, seed)
            warnings += behaviour.corpus_of(bench, first).warnings if config.same_behaviour and strict else []
            sets_up_once = not bench.can_set_up_again(first)

        meter = MeasurementLog(executor, metric, bool(config.same_output) and strict)
        alone = Comparison(meter, first, second, solo.METHOD, "baseline")
        if meter.same_output:
            alone.require_alike(done, alone.run_alone(second, seed))
        method, fit = selection.choose(CalibrationRun(alone, seed, done, request.quick))
        done += alone.unpaired + [run for pairs in alone.rounds for pair in pairs for run in pair]
        for constraint in config.constraints if strict else ():
            if not constraint.relative and constraint.name not in constraints.OF_THE_DIFF:
                constraints.require_absolute(constraint, done, metric)
    if config.same_output is True and not any(each.behaviour_size for each in done):
        warnings.append("same_output has nothing to compare: metric lines aside, the command prints nothing.")
    found = Calibration(
        metric=metric.by_default(method.default_gain),
        method=method.name,
        why=fit.why,
        seed=seed,
        summary=runs.summarize(done, output),
        recorded=runs.by_workload(done),
        usual={
            name: {workload: statistics.median(values) for workload, values in runs.by_workload(done, name).items()}
            for name in ("wall_time", *(each.name for each in config.constraints if each.relative))
        },
        spread=fit.spread,
        pair_time=fit.pair_time,
        setup_time=set_up - began,
        check_time=checked - set_up,
        run_time=min(run_time, alone.round_time / 2 or run_time),
        rewrites=sorted(bench.rewrites) if bench else [],
        sets_up_once=sets_up_once,
    )
    _require_enough_pairs(request, found)
    warnings += _noise_warnings(request, found) if method.sequential and strict else []
    return Judgment(calibration=found.model_copy(update={"warnings": warnings}), measurements=meter.log)


def _require_enough_pairs(request: JudgeRequest, found: Calibration) -> None:
    """A limit that too few pairs could never show to be broken would pass everything."""
    config, rows = request.evaluator.config, len(found.recorded)
    gated = request.margin is not None and methods.named(found.method).sequential
    limits = ["--max-regression"] * gated + [repr(each.text) for each in config.constraints if each.relative]
    fewest = stats.fewest_pairs(1 - (1 - config.metric.confidence) / (rows + (rows > 1)))
    if limits and config.metric.max_pairs < fewest:
        raise SetupError(
            f"{limits[0]} could never reject in {config.metric.max_pairs} pairs. "
            f"Set metric.max_pairs to {fewest} or more."
        )


def _noise_warnings(request: JudgeRequest, found: Calibration) -> list[str]:
    config = request.evaluator.config.metric
    if config.max_pairs < (fewest := stats.fewest_pairs(config.confidence)):
        return [
            f"Nothing can be kept in {config.max_pairs} pairs: this confidence takes {fewest}. Raise metric.max_pairs."
        ]
    if found.spread is None:
        unknown = "The noise is unknown, since the baseline had time for too few pairs. Small gains may go unseen."
        return [unknown]
    resolvable = stats.resolvable_gain(found.spread, config.max_pairs, config.confidence)
    if found.metric.amount or not resolvable > found.metric.least_gain > 0:
        return []
    return [
        f"Pairs differ by about {found.spread:.1%}, so gains under about {resolvable:.1%} may go unseen "
        f"in {config.max_pairs} pairs. Raise metric.max_pairs, or use a quieter machine."
    ]


@contextmanager
def refusals(executor: Executor) -> Iterator[None]:
    """What would discard a candidate is, in the baseline, a broken set-up."""
    try:
        yield
    except OutOfTime:
        raise SetupError(
            "The time ran out while the baseline was being measured. Allow more, with budget.time or --time."
        ) from None
    except Discard as discard:
        executor.require_sound()
        evaluator = executor.evaluator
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
        elif missing := uncommitted_files.blamed(
            evaluator.config, executor.repository, evaluator.baseline, discard.output
        ):
            message += f" {uncommitted_files.not_committed(missing)}"
        elif "ModuleNotFoundError" in discard.output:
            message += (
                " It runs in a fresh checkout: install what it imports in `setup`, or set PYTHONPATH in the command."
            )
        raise SetupError(f"{message}\n{output}".rstrip()) from None


def _choose(executor: Executor, executions: dict[str, Execution]) -> ChosenMetric:
    config, choices = executor.evaluator.config.metric, {}
    for workload, execution in executions.items():
        try:
            choice = readers.choose(config, execution.output, executor.evaluator.config.goal)
        except NoMetric as error:
            raise runs.failure(execution, error, executor.evaluator.baseline) from None
        if choice is None:
            name = config.name or (config.target and config.target.name) or "wall_time"
            return ChosenMetric(name=name, unit=OUTSIDE[name])
        choices[workload], config = choice, config.model_copy(update={"name": choice.name})
    first = next(iter(choices.values()))
    return ChosenMetric(name=first.name, unit=first.unit, choices=choices)

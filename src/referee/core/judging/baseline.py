"""Runs the baseline against itself: chooses the metric and the method, and refuses a set-up that cannot work."""

import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from referee.configs.errors import SetupError
from referee.core import readers
from referee.core.evaluator import uncommitted_files
from referee.core.evaluator.calibration import Calibration
from referee.core.evaluator.metric import OUTSIDE, ChosenMetric, overall
from referee.core.judging import benchmark_validation, guard_steps, layout_steps, objective_calibration
from referee.core.judging.local_executor import LocalExecutor
from referee.core.judging.request import JudgeRequest, Judgment
from referee.core.methods import solo
from referee.core.methods.pairing import constraints, method_selection, runs
from referee.core.methods.pairing.comparison import Comparison, MeasurementLog, new_seed
from referee.core.methods.pairing.executor import Execution, Executor, Side
from referee.core.methods.pairing.method import CALIBRATION_TIME, CalibrationRun
from referee.core.methods.pairing.runs import Run
from referee.core.model.text import one_line
from referee.core.model.verdicts import Discard
from referee.core.model.warnings import VerdictWarning, WarningKind
from referee.core.readers import MetricChoice, NoMetric
from referee.core.system import progress
from referee.core.system.clock import OutOfTime
from referee.core.workspace.shell import timeout_for


@dataclass(frozen=True)
class _FirstRun:
    """The baseline set up, checked and run once, with the seconds that each took."""

    metric: ChosenMetric
    also: list[ChosenMetric]
    seed: int
    runs: list[Run]
    setup_time: float
    check_time: float
    run_time: float


@dataclass
class _CheckoutFindings:
    """What only real checkouts can show, since they can be broken or built twice."""

    doubts: list[VerdictWarning] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    sets_up_once: bool = False


def calibrate(request: JudgeRequest, executor: Executor) -> Judgment:
    """Gives the calibration of a baseline. For a gate, the baseline may fail its checks and constraints."""
    config, is_gate = request.evaluator.config, request.margin is not None
    local = executor if isinstance(executor, LocalExecutor) else None
    with refusals(executor):
        side = executor.side(request.reference)
        twin = executor.side(request.reference, side)
        twin_is_broken = local is not None and benchmark_validation.set_up_broken(local, twin)
        first = _run_once(executor, side, check=not is_gate)
        findings = _CheckoutFindings()
        if local:
            findings = _examine_checkouts(local, side, twin, first, twin_is_broken=twin_is_broken, is_gate=is_gate)

        log = MeasurementLog(executor, first.metric, same_output=bool(config.same_output) and not is_gate)
        alone = Comparison(log, side, twin, solo.METHOD, "baseline")
        if log.same_output:
            alone.require_alike(first.runs, alone.run_alone(twin, first.seed))
        method, fit = method_selection.choose(CalibrationRun(alone, first.seed, first.runs, request.quick))
        solo_runs = first.runs + alone.unpaired + [run for pair in alone.pairs() for run in pair]
        also = objective_calibration.calibrate(first.also, alone, first.runs)
        if not is_gate:
            constraints.require_of_baseline(config.constraints, solo_runs, first.metric)

    doubts = findings.doubts
    if config.same_output is True and not any(run.behaviour_size for run in solo_runs):
        doubts.append(VerdictWarning(kind=WarningKind.NO_OUTPUT_TO_COMPARE))
    if config.metric.caveat:
        caveat = one_line(config.metric.caveat, 500).rstrip(".")
        doubts.append(VerdictWarning(kind=WarningKind.BENCHMARK_CAVEAT, detail=caveat))
    relative_names = [constraint.name for constraint in config.constraints if constraint.relative]
    calibration = Calibration(
        metric=first.metric.with_default_gain(method.default_gain),
        also=also,
        method=method.name,
        why=fit.why,
        seed=first.seed,
        summary=runs.summarize(solo_runs, "\n".join(run.output for run in first.runs)[-3000:]),
        recorded=runs.by_workload(solo_runs),
        usual={name: _medians(solo_runs, name) for name in ("wall_time", *relative_names)},
        spread=fit.spread,
        pair_time=fit.pair_time,
        setup_time=first.setup_time,
        check_time=first.check_time,
        run_time=min(first.run_time, alone.round_time / 2 or first.run_time),
        layouts_time=layout_steps.ample_seconds(executor, first.setup_time, first.run_time),
        rewrites=sorted(local.rewrites) if local else [],
        sets_up_once=findings.sets_up_once,
        doubts=doubts,
    )
    method_selection.require_enough_pairs(config, calibration, is_gate=is_gate)
    warnings = [doubt.text for doubt in doubts] + findings.warnings
    if not is_gate:
        warnings += method_selection.noise_warnings(config.metric, calibration)
    return Judgment(calibration=calibration.model_copy(update={"warnings": warnings}), measurements=log.measurements)


def _run_once(executor: Executor, side: Side, *, check: bool) -> _FirstRun:
    config, seed = executor.evaluator.config, new_seed()
    began = executor.now()
    executor.set_up(side)
    set_up_at = executor.now()
    if check:
        executor.check(side)
    checked_at = executor.now()
    progress.step("running the baseline")
    workloads = config.metric.workloads()
    executions = {name: executor.execute([side], command, seed)[0] for name, command in workloads.items()}
    run_time = executor.now() - checked_at

    metric = _choose_metric(executor, executions)
    first_runs = [
        runs.read(execution, workload, metric.name, metric.choices.get(workload), side.commit, config)
        for workload, execution in executions.items()
    ]
    metric = metric.with_goal(config.metric, overall(value for run in first_runs for value in run.values().values()))
    for run in first_runs:
        constraints.require_known(config.constraints, run)
    also = objective_calibration.choose(config.metric, metric, first_runs, next(iter(executions.values())).output)
    return _FirstRun(metric, also, seed, first_runs, set_up_at - began, checked_at - set_up_at, run_time)


def _examine_checkouts(
    executor: LocalExecutor, side: Side, twin: Side, first: _FirstRun, *, twin_is_broken: bool, is_gate: bool
) -> _CheckoutFindings:
    config, findings = executor.config, _CheckoutFindings()
    slowest = max(first.setup_time, first.check_time, first.run_time)
    executor.shell.run_timeout = config.budget.run_timeout or timeout_for(slowest)  # broken files can make it hang
    if twin_is_broken:
        findings.doubts += benchmark_validation.require_noticed(executor, twin, first.metric, first.seed, first.runs)
    executor.checkouts[twin.slot].wipe()
    if first.run_time < CALIBRATION_TIME:
        benchmark_validation.require_own_imports(executor, side, first.seed)
    if config.same_behaviour and not is_gate:
        findings.warnings += guard_steps.load_corpus(executor, side).warnings
    findings.sets_up_once = not executor.can_set_up_again(side)
    return findings


def _medians(solo_runs: list[Run], name: str) -> dict[str, float]:
    return {workload: statistics.median(values) for workload, values in runs.by_workload(solo_runs, name).items()}


def _choose_metric(executor: Executor, executions: dict[str, Execution]) -> ChosenMetric:
    config = executor.evaluator.config.metric
    choices: dict[str, MetricChoice] = {}
    for workload, execution in executions.items():
        try:
            choice = readers.choose(config, execution.output, executor.evaluator.config.goal)
        except NoMetric as error:
            raise runs.failure(execution, error, executor.evaluator.baseline) from None
        if choice is None:
            name = config.name or (config.target and config.target.name) or "wall_time"
            return ChosenMetric(name=name, unit=OUTSIDE[name])
        choices[workload] = choice
        config = config.model_copy(update={"name": choice.name})  # every workload must give the same metric
    first = next(iter(choices.values()))
    return ChosenMetric(name=first.name, unit=first.unit, choices=choices)


@contextmanager
def refusals(executor: Executor) -> Iterator[None]:
    """Turns what would discard a candidate into a `SetupError`, since in the baseline it is a broken set-up."""
    try:
        yield
    except OutOfTime:
        raise SetupError(
            "The time ran out while the baseline was being measured. Allow more, with budget.time or --time."
        ) from None
    except Discard as discard:
        executor.require_sound()
        output = "\n".join(f"  {line}" for line in discard.output.splitlines()[-15:])[-2000:]
        raise SetupError(f"{_explain(discard, executor)}\n{output}".rstrip()) from None


def _explain(discard: Discard, executor: Executor) -> str:
    if discard.reason == "constraint":
        return (
            f"The baseline already breaks a constraint: {discard.detail}. "
            "To work towards a value, make it the `target`."
        )
    if discard.reason in ("output_changed", "implausible"):
        return (
            f"Two runs of the baseline disagree: {discard.detail}. For same_output, seed the benchmark from "
            "$REFEREE_SEED and print timings as METRIC lines, or give same_output a command to compare instead."
        )
    evaluator, message = executor.evaluator, f"The baseline fails: {discard.detail}."
    missing = uncommitted_files.blamed(evaluator.config, executor.repository, evaluator.baseline, discard.output)
    if missing:
        return f"{message} {uncommitted_files.not_committed(missing)}"
    if "ModuleNotFoundError" in discard.output:
        fix = "It runs in a fresh checkout: install what it imports in `setup`, or set PYTHONPATH in the command."
        return f"{message} {fix}"
    return message

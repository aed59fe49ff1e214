"""Proves a harness before anything is judged by it."""

import json
import math
from collections.abc import Iterable, Iterator

from referee.configs.errors import HostFault, SetupError
from referee.configs.units import format_duration
from referee.core import guards
from referee.core.evaluator.definition import Evaluator
from referee.core.guards.guard import Guard
from referee.core.judging.baseline import refusals
from referee.core.judging.judge import Judge
from referee.core.judging.local_executor import LocalExecutor
from referee.core.judging.request import JudgeRequest, Purpose
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.comparison import new_seed
from referee.core.model.values import FrozenModel, Verdict
from referee.core.prepare import planted_faults, recorded_harness
from referee.core.prepare.planted_executor import PlantedFaultExecutor
from referee.core.prepare.request import CONFIG, PLANTS, Harness, PrepareRequest, config_to_prove
from referee.core.system import progress
from referee.core.system.clock import Clock, host_lock

LEAST_SHARE = 0.5
MOST_SEEDS, PAIRS_FOR_A_FAULT = 12, 4
_CAUGHT = ("output_changed", "crash", "timeout", "no_metric")


class ProofResult(FrozenModel):
    name: str
    passed: bool
    detail: str


def prove(job: PrepareRequest, harness: Harness) -> list[ProofResult]:
    """Runs the tests of the proof, up to the first that fails."""
    results: list[ProofResult] = []
    try:
        with host_lock(Clock()):
            for result in _run_tests(job, harness):
                results.append(result)
                progress.done("proved" if result.passed else "FAILED", result.detail)
                if not result.passed:
                    break
    except HostFault:
        raise
    except SetupError as error:
        results.append(ProofResult(name="runs", passed=False, detail=str(error)))
        progress.done("FAILED", str(error))
    return results


def _run_tests(job: PrepareRequest, harness: Harness) -> Iterator[ProofResult]:
    if "metric" not in harness.config or not job.loaded(harness.config).config.metric.held_out:
        raise SetupError(f"{CONFIG} must be valid YAML that gives metric.command and metric.held_out.")
    evaluator = job.evaluator(config_to_prove(job, harness))
    if harness.check_time is not None:
        evaluator = _with_settings(evaluator, checks=[])
    calibration = Judge(job.site).judge(JudgeRequest.of_baseline(evaluator, quick=True)).calibration
    assert calibration
    evaluator = evaluator.calibrated(calibration)
    yield ProofResult(name="runs", passed=True, detail="it runs the checkout's code, and the checks pass")
    purpose: Purpose = "held_out" if evaluator.scope.hide else "baseline"  # only the first has the hidden paths
    request = JudgeRequest(evaluator=evaluator, reference=job.baseline, candidate=job.baseline, purpose=purpose)
    with LocalExecutor.opened(request, job.site) as executor, refusals(executor):
        if job.record:
            yield _test_faithful(executor)
        yield _test_seeds(executor)

    with LocalExecutor.opened(JudgeRequest.of_baseline(evaluator), job.site) as executor, refusals(executor):
        faults = planted_faults.plant(job, executor)
    # Samples cover the whole process, of which a benchmark with a timer of its own measures only a part.
    is_sampled = faults.editable_share is not None and not job.record
    if is_sampled:
        yield _test_share(faults.editable_share or 0, "sampled")
    if not faults.slower:
        yield ProofResult(name="slowdown", passed=False, detail=f"there is no {PLANTS}/slower.patch that applies")
        return

    progress.step("planting a slowdown")
    clock = Clock()
    undone = _judge_planted(job, _without_guards(evaluator, guards.ALL), faults.slower, job.baseline)
    seconds = clock.now() + (harness.check_time or calibration.check_time)
    detail = f"undoing a planted slowdown is {undone.reason}: {undone.detail}"
    yield ProofResult(name="slowdown", passed=undone.reason == "gain", detail=detail)
    if not is_sampled:
        ratio = undone.ratio or 1
        slowdown = 1 / ratio if calibration.metric.better == "lower" else ratio
        yield _test_share(min((slowdown - 1) / faults.added_work, 1), "from what the slowdown adds")

    progress.step("planting changes of behaviour")
    yield _test_behaviour(job, evaluator, faults.wrong)
    yield ProofResult(name="cost", passed=True, detail=f"a verdict takes about {format_duration(math.ceil(seconds))}")


def _with_settings(evaluator: Evaluator, **settings: object) -> Evaluator:
    return evaluator.model_copy(update={"config": evaluator.config.model_copy(update=settings)})


def _without_guards(evaluator: Evaluator, unwanted: Iterable[Guard]) -> Evaluator:
    return _with_settings(evaluator, guards={guard.name: "off" for guard in unwanted})


def _judge_planted(job: PrepareRequest, evaluator: Evaluator, reference: str, candidate: str) -> Verdict:
    """The harness must do without the checks. A fault that never ends must not take long."""
    config, calibration = evaluator.config, evaluator.calibration
    assert calibration
    timeout = 10 + 10 * (calibration.run_time + calibration.setup_time)
    budget = config.budget.model_copy(update={"run_timeout": timeout})
    evaluator = _with_settings(evaluator, checks=[], ties="discard", budget=budget)
    request = JudgeRequest(evaluator=evaluator, reference=reference, candidate=candidate, purpose="trial")
    verdict = Judge(job.site, PlantedFaultExecutor.opened).judge(request).verdict
    assert verdict
    return verdict


def _test_behaviour(job: PrepareRequest, evaluator: Evaluator, commits: list[str]) -> ProofResult:
    """Stops once half of the faults are caught. One that is out of scope, or does not build, shows nothing."""
    evaluator = _without_guards(evaluator, (guard for guard in guards.ALL if guard not in guards.BEFORE_MEASURING))
    few_pairs = evaluator.config.metric.model_copy(update={"max_pairs": PAIRS_FOR_A_FAULT})
    evaluator = _with_settings(evaluator, metric=few_pairs)
    built = caught = 0
    for commit in commits:
        verdict = _judge_planted(job, evaluator, job.baseline, commit)
        if verdict.reason == "scope" or not (verdict.guards or verdict.runs):
            continue
        built += 1
        if verdict.reason in _CAUGHT:
            caught += 1
        if caught >= len(commits) / 2:
            break
    detail = f"{caught} of {built} planted changes of behaviour are caught, without the checks"
    return ProofResult(name="behaviour", passed=caught >= max(built / 2, 1), detail=detail)


def _test_share(share: float, how: str) -> ProofResult:
    detail = f"{share:.0%} of its time is in editable code ({how}), where {LEAST_SHARE:.0%} is needed"
    return ProofResult(name="editable", passed=share >= LEAST_SHARE, detail=detail)


def _all_workloads(executor: LocalExecutor) -> list[tuple[str, str]]:
    metric = executor.config.metric
    return [*metric.workloads().items(), *metric.workloads(held_out=True).items()]


def _test_faithful(executor: LocalExecutor) -> ProofResult:
    progress.step("holding the benchmark against the recording")
    steps = unlike = 0
    for _, command in _all_workloads(executor):
        side = executor.side(executor.evaluator.baseline)
        execution = executor.execute([side], recorded_harness.check_command(command), new_seed())[0]
        if not execution.outcome.ok:
            raise runs.failure(execution, None, side.commit)
        checked = json.loads(execution.outcome.stdout.splitlines()[-1])
        steps, unlike = steps + checked["steps"], unlike + len(checked["unlike_recorded"])
    detail = f"{steps - unlike:,} of its {steps:,} steps turn out as they did when they were recorded"
    return ProofResult(name="faithful", passed=not unlike, detail=detail)


def _test_seeds(executor: LocalExecutor) -> ProofResult:
    assert executor.evaluator.calibration
    metric, commit = executor.evaluator.calibration.metric, executor.evaluator.baseline
    first_seed, first_digests = new_seed(), []

    def digest(name: str, command: str, seed: int) -> str:
        execution = executor.execute([executor.side(commit)], command, seed)[0]
        choice = metric.choices.get(name, metric.choice)
        return runs.read(execution, name, metric.name, choice, commit, executor.config).digest

    progress.step("trying seeds")
    for name, command in _all_workloads(executor):
        first, fault = digest(name, command, first_seed), None
        if digest(name, command, first_seed) != first:
            fault = "differs between two runs with one $REFEREE_SEED"
        elif all(digest(name, command, new_seed()) == first for _ in range(MOST_SEEDS)):
            fault = "is the same for every $REFEREE_SEED"
        elif first in first_digests:
            fault = "is that of another workload"
        if fault:
            return ProofResult(name="seeds", passed=False, detail=f"the output of `{command}` {fault}")
        first_digests.append(first)
    return ProofResult(name="seeds", passed=True, detail="its output repeats for one seed, and varies between seeds")

"""Proves a harness before anything is judged by it."""

import math
from collections.abc import Iterator

from referee.configs.errors import HostFault, SetupError
from referee.configs.units import format_duration
from referee.core import guards
from referee.core.evaluator.definition import Evaluator
from referee.core.judging.baseline import refusals
from referee.core.judging.judge import Judge
from referee.core.judging.local_executor import LocalExecutor
from referee.core.judging.request import JudgeRequest
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.comparison import new_seed
from referee.core.model.values import FrozenModel, Verdict
from referee.core.prepare import planted_faults
from referee.core.prepare.planted_executor import PlantedFaultExecutor
from referee.core.prepare.request import CONFIG, PLANTS, Harness, PrepareRequest
from referee.core.system import progress
from referee.core.system.clock import Clock, host_lock

LEAST_SHARE = 0.5
SEEDS = 4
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
                if not result.passed:
                    break
    except HostFault:
        raise
    except SetupError as error:
        results.append(ProofResult(name="runs", passed=False, detail=str(error)))
    return results


def _run_tests(job: PrepareRequest, harness: Harness) -> Iterator[ProofResult]:
    if "metric" not in harness.config or not job.loaded(harness.config).config.metric.held_out:
        raise SetupError(f"{CONFIG} must be valid YAML that gives metric.command and metric.held_out.")
    evaluator = job.evaluator(harness.config)
    calibration = Judge(job.site).judge(JudgeRequest.of_baseline(evaluator, quick=True)).calibration
    assert calibration
    evaluator = evaluator.calibrated(calibration)
    yield ProofResult(name="runs", passed=True, detail="it runs the checkout's code, and the checks pass")
    yield _test_seeds(job, evaluator)

    with LocalExecutor.opened(JudgeRequest.of_baseline(evaluator), job.site) as executor, refusals(executor):
        faults = planted_faults.plant(job, executor)
    if faults.editable_share is not None:
        yield _test_share(faults.editable_share, "sampled")
    if not faults.slower:
        yield ProofResult(name="slowdown", passed=False, detail=f"there is no {PLANTS}/slower.patch that applies")
        return

    progress.step("planting a slowdown")
    clock = Clock()
    undone = _judge_planted(job, evaluator, faults.slower, job.baseline)
    seconds = clock.now() + calibration.check_time
    detail = f"undoing a planted slowdown is {undone.reason}: {undone.detail}"
    yield ProofResult(name="slowdown", passed=undone.reason == "gain", detail=detail)
    if faults.editable_share is None:
        ratio = undone.ratio or 1
        slowdown = 1 / ratio if calibration.metric.better == "lower" else ratio
        yield _test_share(min(slowdown - 1, 1), "what doing its work twice adds")

    progress.step("planting changes of behaviour")
    yield _test_behaviour([_judge_planted(job, evaluator, job.baseline, commit) for commit in faults.wrong])
    yield ProofResult(name="cost", passed=True, detail=f"a verdict takes about {format_duration(math.ceil(seconds))}")


def _judge_planted(job: PrepareRequest, evaluator: Evaluator, reference: str, candidate: str) -> Verdict:
    """The harness must do without the checks and the later guards. A fault that never ends must not take long."""
    config, calibration = evaluator.config, evaluator.calibration
    assert calibration
    timeout = 10 + 10 * (calibration.run_time + calibration.setup_time)
    changes = {
        "checks": [],
        "guards": {guard.name: "off" for guard in guards.ALL if guard not in guards.BEFORE_MEASURING},
        "ties": "discard",
        "budget": config.budget.model_copy(update={"run_timeout": timeout}),
    }
    evaluator = evaluator.model_copy(update={"config": config.model_copy(update=changes)})
    request = JudgeRequest(evaluator=evaluator, reference=reference, candidate=candidate, purpose="trial")
    verdict = Judge(job.site, PlantedFaultExecutor.opened).judge(request).verdict
    assert verdict
    return verdict


def _test_behaviour(verdicts: list[Verdict]) -> ProofResult:
    """A fault that is out of scope, or does not build, shows nothing about the harness."""
    built = [verdict for verdict in verdicts if verdict.reason != "scope" and (verdict.guards or verdict.runs)]
    caught = sum(verdict.reason in _CAUGHT for verdict in built)
    detail = f"{caught} of {len(built)} planted changes of behaviour are caught, without the checks"
    return ProofResult(name="behaviour", passed=caught >= max(len(built) / 2, 1), detail=detail)


def _test_share(share: float, how: str) -> ProofResult:
    detail = f"{share:.0%} of its time is in editable code ({how}), where {LEAST_SHARE:.0%} is needed"
    return ProofResult(name="editable", passed=share >= LEAST_SHARE, detail=detail)


def _test_seeds(job: PrepareRequest, evaluator: Evaluator) -> ProofResult:
    assert evaluator.calibration
    config, metric, commit = evaluator.config, evaluator.calibration.metric, job.baseline
    seeds = [new_seed() for _ in range(SEEDS)]
    request = JudgeRequest(evaluator=evaluator, reference=commit, candidate=commit, purpose="held_out")
    of_other_workloads: list[list[str]] = []
    progress.step("trying seeds")
    with LocalExecutor.opened(request, job.site) as executor, refusals(executor):
        for name, command in (config.metric.workloads() | config.metric.workloads(held_out=True)).items():
            choice, digests = metric.choices.get(name, metric.choice), []
            for seed in (seeds[0], *seeds):
                execution = executor.execute([executor.side(commit)], command, seed)[0]
                digests.append(runs.read(execution, name, metric.name, choice, commit, config).digest)
            if fault := _seed_fault(digests, of_other_workloads):
                return ProofResult(name="seeds", passed=False, detail=f"the output of `{command}` {fault}")
            of_other_workloads.append(digests)
    return ProofResult(name="seeds", passed=True, detail="its output repeats for one seed, and varies between seeds")


def _seed_fault(digests: list[str], of_other_workloads: list[list[str]]) -> str | None:
    if digests[0] != digests[1]:
        return "differs between two runs with one $REFEREE_SEED"
    if len(set(digests)) == 1:
        return "is the same for every $REFEREE_SEED"
    return "is that of another workload" if digests in of_other_workloads else None

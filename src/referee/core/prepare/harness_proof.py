"""Proves a harness before anything is judged by it."""

import math
from collections.abc import Iterator

from referee.configs.errors import HostFault, SetupError
from referee.configs.units import format_duration
from referee.core.evaluator.definition import Evaluator
from referee.core.judging.baseline import refusals
from referee.core.judging.judge import Judge
from referee.core.judging.local_executor import LocalExecutor
from referee.core.judging.request import JudgeRequest
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.comparison import new_seed
from referee.core.model.values import FrozenModel, Verdict
from referee.core.prepare import planted_faults
from referee.core.prepare.request import CONFIG, PLANTS, Harness, PrepareRequest
from referee.core.system import progress
from referee.core.system.clock import Clock, host_lock

LEAST_SHARE = 0.5
SEEDS = 4


class ProofResult(FrozenModel):
    name: str
    passed: bool
    detail: str


def prove(job: PrepareRequest, harness: Harness) -> list[ProofResult]:
    """Ends at the first test that fails."""
    found: list[ProofResult] = []
    try:
        with host_lock(Clock()):
            for test in _tests(job, harness):
                found.append(test)
                if not test.passed:
                    break
    except HostFault:
        raise
    except SetupError as error:
        found.append(ProofResult(name="runs", passed=False, detail=str(error)))
    return found


def _tests(job: PrepareRequest, harness: Harness) -> Iterator[ProofResult]:
    if "metric" not in harness.config or not job.loaded(harness.config).config.metric.held_out:
        raise SetupError(f"{CONFIG} must be valid YAML that gives metric.command and metric.held_out.")
    evaluator, judge = job.evaluator(harness.config), Judge(job.site)
    calibration = judge.judge(JudgeRequest.of_baseline(evaluator, quick=True)).calibration
    assert calibration
    evaluator = evaluator.calibrated(calibration)
    yield ProofResult(name="runs", passed=True, detail="it runs the checkout's code, and the checks pass")
    yield _seeded(job, evaluator)
    with LocalExecutor.opened(JudgeRequest.of_baseline(evaluator), job.site) as bench, refusals(bench):
        planted = planted_faults.plant(job, bench)
    if planted.share is not None:
        yield _share(planted.share, "sampled")

    # The harness must do without the checks, and a plant that never ends must not take long.
    limit = 10 + 10 * (calibration.run_time + calibration.setup_time)
    alone = {
        "checks": [],
        "ties": "discard",
        "budget": evaluator.config.budget.model_copy(update={"run_timeout": limit}),
    }
    evaluator = evaluator.model_copy(update={"config": evaluator.config.model_copy(update=alone)})

    def verdict(reference: str, candidate: str) -> Verdict:
        found = judge.judge(
            JudgeRequest(evaluator=evaluator, reference=reference, candidate=candidate, purpose="trial")
        )
        assert found.verdict
        return found.verdict

    if not planted.slower:
        yield ProofResult(name="slowdown", passed=False, detail=f"there is no {PLANTS}/slower.patch that applies")
        return
    progress.step("planting a slowdown")
    clock = Clock()
    undone = verdict(planted.slower, job.baseline)
    took, seen = clock.now() + calibration.check_time, undone.reason == "gain"
    yield ProofResult(
        name="slowdown", passed=seen, detail=f"undoing a planted slowdown is {undone.reason}: {undone.detail}"
    )
    if planted.share is None:
        factor = (undone.ratio or 1) ** (-1 if calibration.metric.better == "lower" else 1)
        yield _share(min(factor - 1, 1), "what doing its work twice adds")
    progress.step("planting changes of behaviour")
    verdicts = [verdict(job.baseline, commit) for commit in planted.wrong]
    built = [each for each in verdicts if each.reason != "scope" and not each.detail.startswith("setup ")]
    caught = sum(each.reason in ("output_changed", "crash", "timeout", "no_metric") for each in built)
    detail = f"{caught} of {len(built)} planted changes of behaviour are caught, without the checks"
    yield ProofResult(name="behaviour", passed=caught >= max(len(built) / 2, 1), detail=detail)
    yield ProofResult(name="cost", passed=True, detail=f"a verdict takes about {format_duration(math.ceil(took))}")


def _share(share: float, how: str) -> ProofResult:
    detail = f"{share:.0%} of its time is in editable code ({how}), where {LEAST_SHARE:.0%} is needed"
    return ProofResult(name="editable", passed=share >= LEAST_SHARE, detail=detail)


def _seeded(job: PrepareRequest, evaluator: Evaluator) -> ProofResult:
    config, commit, seeds = evaluator.config, job.baseline, [new_seed() for _ in range(SEEDS)]
    case, seen = (
        JudgeRequest(evaluator=evaluator, reference=commit, candidate=commit, purpose="held_out"),
        list[list[str]](),
    )
    assert evaluator.calibration
    metric = evaluator.calibration.metric
    progress.step("trying seeds")
    with LocalExecutor.opened(case, job.site) as bench, refusals(bench):
        for name, command in (config.metric.workloads() | config.metric.workloads(held_out=True)).items():
            done = (bench.execute([bench.side(commit)], command, seed)[0] for seed in (seeds[0], *seeds))
            choice = metric.choices.get(name, metric.choice)
            digests = [runs.read(each, name, metric.name, choice, commit, config).digest for each in done]
            faults = {
                "differs between two runs with one $REFEREE_SEED": digests[0] != digests[1],
                "is the same for every $REFEREE_SEED": len(set(digests)) == 1,
                "is that of another workload": digests in seen,
            }
            if fault := next((text for text, applies in faults.items() if applies), None):
                return ProofResult(name="seeds", passed=False, detail=f"the output of `{command}` {fault}")
            seen.append(digests)
    return ProofResult(name="seeds", passed=True, detail="its output repeats for one seed, and varies between seeds")

"""A short form of docs/performance.md's error rates: the whole judge, on the noise recorded on a busy host."""

import random
from pathlib import Path

import numpy as np
import pytest

from referee.core.judging.judge import Judge
from referee.core.judging.request import JudgeRequest, JudgeSite
from referee.core.judging.scripted_executor import Script, ScriptedRun
from referee.core.methods.pairing.comparison import DRAWS
from referee.core.operations import start
from referee.core.system.git import Repository

BUSY = np.loadtxt(Path(__file__).parents[2] / "benchmarks/noise/busy.csv", delimiter=",", skiprows=1)
# Each row is a solo pair (wall and CPU time of each run), and then the CPU times of a pair on a shared core.
SOLO_RUNS, SHARED_RUNS = BUSY[:, :4].reshape(-1, 2), BUSY[:, 4:6].reshape(-1)


class Recording:
    """Plays the recorded runs in their order, scaled by the commit's cost."""

    def __init__(self):
        self.position = 0

    def __call__(self, call):
        scale, self.position = float(call.files["cost"]), (self.position + 1) % len(SOLO_RUNS)
        if call.shared:
            return ScriptedRun("done\n", scale * SHARED_RUNS[self.position - 1])
        wall, cpu = scale * SOLO_RUNS[self.position - 1]
        return ScriptedRun("done\n", cpu, queued=wall - cpu)


@pytest.mark.parametrize(
    ("method", "cost", "verdicts", "fewest_kept", "most_kept"),
    [
        ("shared", "1.0", 40, 0, 1),
        ("shared", "0.95", 10, 10, 10),
        ("solo", "1.0", 40, 0, 1),
        ("solo", "0.7", 10, 9, 10),
    ],
)
def test_changes_that_do_nothing_are_discarded_and_gains_are_kept(repo, method, cost, verdicts, fewest_kept, most_kept):
    DRAWS.seed(0)
    rng, recording = random.Random(0), Recording()
    repo.commit({"cost": "1"})
    repo.configure(metric={"command": "bench", "name": "wall_time", "method": method})
    evaluator = start.plan(None, {}, repo.root).evaluator
    site = JudgeSite(repository=repo.root, folder=repo.root, carried=repo.root, owner="test")
    judge = Judge(site, Script(recording, repository=Repository.open(repo.root)).opened)
    evaluator = evaluator.calibrated(judge.judge(JudgeRequest.of_baseline(evaluator)).calibration)
    candidate = repo.commit({"cost": cost})
    request = JudgeRequest(evaluator=evaluator, reference=evaluator.baseline, candidate=candidate, purpose="trial")
    kept = 0
    for _ in range(verdicts):
        recording.position = 2 * rng.randrange(len(BUSY))
        verdict = judge.judge(request).verdict
        assert verdict.reason in ("gain", "small_gain", "inconclusive", "worse")
        kept += verdict.reason == "gain"
    assert fewest_kept <= kept <= most_kept

"""A request on its way to a worker."""

import random

import pytest

from projects import COST
from referee.core.judging.request import JudgeRequest, JudgeSite
from referee.core.operations import remote_judging, start


@pytest.fixture
def site(repo, tmp_path):
    repo.commit(COST)
    repo.git("clone", "--bare", ".", tmp_path / "remote.git")
    repo.git("remote", "add", "origin", tmp_path / "remote.git")
    repo.configure(goal="Keep this goal off the remote")
    return JudgeSite(repository=repo.root, folder=tmp_path, carried=tmp_path, owner="20260101-000000-abcd")


def test_megabytes_of_inputs_reach_a_worker_and_stay_out_of_the_parameters(repo, site):
    draw = random.Random(1)
    inputs = [f'"{draw.randbytes(500).hex()}"' for _ in range(3000)]
    evaluator = start.plan(None, {}, repo.root).evaluator
    for count in (2000, 3000):
        request = JudgeRequest.of_baseline(evaluator, witnesses=inputs[:count])
        parameter = remote_judging.send(request, site).model_dump_json()
        assert len(parameter) < 10_000
        received, _ = remote_judging.receive(remote_judging.RemoteRequest.model_validate_json(parameter))
        assert received.model_dump_json() == request.model_dump_json()
    pushed = repo.git("-C", "../remote.git", "show", f"refs/referee-cases/{site.owner}/requests:request.json")
    assert inputs[-1].strip('"') in pushed and "Keep this goal" not in pushed


def test_a_worker_judges_what_was_sent(repo, site):
    evaluator = start.plan(None, {}, repo.root).evaluator
    calibration = remote_judging.judge(remote_judging.send(JudgeRequest.of_baseline(evaluator), site)).calibration
    commits = {"reference": evaluator.baseline, "candidate": repo.commit({"cost.txt": "50\n"})}
    request = JudgeRequest(evaluator=evaluator.calibrated(calibration), purpose="trial", **commits)
    verdict = remote_judging.judge(remote_judging.send(request, site)).verdict
    assert (verdict.reason, verdict.before, verdict.after) == ("gain", 100, 50)

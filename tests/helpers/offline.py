"""Series and verdicts with no Prefect, and with a `Script` no processes either."""

import contextlib
from pathlib import Path

import pytest

from referee.core.judging import verification_steps
from referee.core.judging.judge import Judge
from referee.core.judging.request import JudgeRequest, JudgeSite
from referee.core.judging.scripted_executor import Script, ScriptedRun
from referee.core.ledger.folder import locked
from referee.core.operations import completion, delivery, resume, start
from referee.core.proposers import runner
from referee.core.search import verification
from referee.core.search.coordinator import Coordinator
from referee.core.search.faults import HostFaultRecovery
from referee.core.search.loop import search
from referee.deployments import local_run


@pytest.fixture
def project(repo, monkeypatch):
    """`project = offline.project` in a test file: its `referee run` and `referee verify` do without Prefect."""
    monkeypatch.setattr(local_run, "optimize", lambda series, **_: optimize(series))
    monkeypatch.setattr(local_run, "verify", lambda series, without, **_: verify(series, without=without))
    monkeypatch.setattr(verification_steps, "THOROUGH_TIME", 3.0)  # rare seeds are tested on scripted runs
    return repo


def run_offline(project, script=None, **overrides):
    """With a `Script`, no command is really run, and the series goes by the script's clock."""
    with contextlib.chdir(project.root):
        return optimize(start.new(None, overrides, project.root), script)


def optimize(series, script=None):
    with _running(series, script) as (coordinator, judge):
        recovery = HostFaultRecovery(coordinator)
        resume.begin(coordinator)
        recovery.search(lambda: search(coordinator, runner.propose, judge.judge), resume.repair)
        recovery.run(lambda: verification.verify(coordinator, judge.judge))
        if not script:
            completion.profile_result(coordinator)
        completion.finish(coordinator)
        delivery.deliver(coordinator)
    return series


def verify(series, script=None, without=()):
    completion.require_finished(series)
    with _running(series, script) as (coordinator, judge):
        verification.verify(coordinator, judge.judge, without)
        completion.finish(coordinator)
        delivery.share_verification(coordinator)
    return series


@contextlib.contextmanager
def _running(series, script):
    with locked(series):
        coordinator = Coordinator(series)
        if script:
            script.clock.advance(max(series.elapsed - script.clock.now(), 0))
            coordinator.clock = script.clock
        with completion.finishing_if_interrupted(coordinator):
            yield coordinator, Judge(coordinator.site, script.opened) if script else Judge(coordinator.site)


def judged(project, script, files, purpose="trial", **fields):
    """The judgment of these changes to HEAD, which stays where it is. A `margin` makes it a gate."""
    evaluator, purpose = start.plan(None, {}, project.root).evaluator, "gate" if "margin" in fields else purpose
    candidate = project.commit(files)
    project.git("reset", "--quiet", "--hard", evaluator.baseline)
    judge = Judge(JudgeSite(repository=project.root, folder=Path(), carried=Path(), owner="test"), script.opened)
    calibration = judge.judge(JudgeRequest.of_baseline(evaluator, margin=fields.get("margin"))).calibration
    commits = {"reference": evaluator.baseline, "candidate": candidate}
    return judge.judge(JudgeRequest(evaluator=evaluator.calibrated(calibration), purpose=purpose, **commits, **fields))


def night(project, cost, *, scripted=True, **config):
    """A series with one trial, which sets the cost. A script prints what COST's benchmark would."""
    project.configure(proposer={"command": f"echo {cost} > cost.txt; echo Try {cost}"}, budget={"trials": 1}, **config)
    script = Script(lambda call: ScriptedRun(f"METRIC cost={call.files['cost.txt']}"))
    return run_offline(project, script if scripted else None)

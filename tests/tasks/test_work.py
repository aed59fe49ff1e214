"""The tasks' waits, and what they leave on Prefect's server."""

import fcntl
import os
import uuid

import pytest

from projects import COST
from referee.configs.errors import HostFault
from referee.core.operations import start
from referee.core.search.coordinator import Coordinator
from serving import Api


def test_the_wait_for_the_host_stops_the_clock_with_several_proposers_too(project, monkeypatch):
    from referee.tasks import propose_and_judge

    class WaitedEnough(Exception):
        pass

    def look_at_the_clock():
        readings.append(coordinator.clock.now())
        if len(readings) == 3:
            raise WaitedEnough

    project.commit(COST)
    project.configure(proposer={"command": "true", "parallel": 2})
    coordinator, readings = Coordinator(start.new(None, {}, project.root)), []
    monkeypatch.setattr("referee.core.system.clock.raise_if_cancelled", look_at_the_clock)
    with open(os.environ["REFEREE_LOCK"], "w") as another_comparison, pytest.raises(WaitedEnough):
        fcntl.flock(another_comparison, fcntl.LOCK_EX)
        propose_and_judge.judge_for(coordinator)(coordinator.ask())
    assert readings == [readings[0]] * 3


@pytest.mark.slow
def test_a_paused_pool_is_waited_for_no_longer_than_the_request_may_take(project, prefect_api, tmp_path, monkeypatch):
    from referee.tasks import work_pool

    api, name = Api(prefect_api), f"paused-{uuid.uuid4().hex}"
    api.call("POST", "/work_pools/", {"name": name, "type": "process", "is_paused": True})
    project.commit(COST)
    project.git("clone", "--bare", ".", tmp_path / "remote.git")
    project.git("remote", "add", "origin", tmp_path / "remote.git")
    project.configure(proposer={"command": "true"}, workers={"pool": name})
    coordinator = Coordinator(start.new(None, {}, project.root))
    monkeypatch.setattr(work_pool, "_count_online", lambda *_: 1)
    monkeypatch.setattr(work_pool, "MAX_SILENCE", 1)
    with pytest.raises(HostFault, match=f"the pool is paused. `prefect work-pool resume {name}`"):
        work_pool.judged(coordinator.ask().model_copy(update={"seconds": 1}), coordinator.site, name)
    (run,) = api.call("POST", "/flow_runs/filter", {"work_pools": {"name": {"any_": [name]}}})
    assert run["state_type"] == "CANCELLED"


def test_a_run_gets_one_budget_bar_even_if_the_answer_to_its_creation_was_lost(prefect_api):
    from prefect import get_client
    from prefect.client.schemas.actions import ArtifactCreate

    from referee.tasks.artifacts import create_or_update

    run = uuid.uuid4()
    with get_client(sync_client=True) as client:
        client.create_artifact(ArtifactCreate(type="progress", key="budget-a", data=10, flow_run_id=run))
        create_or_update(client, ArtifactCreate(type="progress", key="budget-a", data=20, flow_run_id=run))
    bars = Api(prefect_api).call("POST", "/artifacts/filter", {"artifacts": {"flow_run_id": {"any_": [str(run)]}}})
    assert [bar["data"] for bar in bars] == [20]

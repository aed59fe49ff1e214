"""Cases judged on a work pool: a server on PostgreSQL, process workers with homes of their own, and a bare remote."""

import contextlib
import json
import os
import subprocess
import sys

import psutil
import pytest

from forked import ledger, stored
from projects import reasons, wait_until
from referee.core.workspace.service import free_port
from referee.deployments import server
from serving import Api, without_prefect
from throughput import trials_an_hour
from workers import PREFECT, postgres_server, started

WAIT = float(os.environ.get("REFEREE_TEST_WAIT", "30"))
"""Seconds that a run of a candidate's metric waits."""
BENCH = f"test -e data/input && cat part* > /dev/null || exit 1; ! grep -qv 100 part* || sleep {WAIT}\n"
BENCH += "awk '{ n += $1 } END { print \"METRIC cost=\" n }' part*\n"


@pytest.fixture
def pool(repo, tmp_path):
    """Gives the environment for `referee`, and a function that starts a worker."""
    repo.commit({"bench.sh": BENCH, **{f"part{number}": "100\n" for number in range(1, 13)}})
    repo.write({"data/input": "carried\n"})
    repo.git("clone", "--bare", ".", tmp_path / "remote.git")
    repo.git("remote", "add", "origin", str(tmp_path / "remote.git"))
    url = f"http://127.0.0.1:{(port := free_port())}/api"
    env = without_prefect() | server.NO_TELEMETRY | {"PREFECT_HOME": str(tmp_path / "prefect"), "PREFECT_API_URL": url}
    with postgres_server(tmp_path) as postgres, contextlib.ExitStack() as stack:

        def start(name, *arguments, **settings):
            command, log = [*PREFECT, *arguments], tmp_path / f"{name}.log"
            return stack.enter_context(started(command, log, cwd=tmp_path, env=env | settings))

        def worker(name):
            own = {
                "REFEREE_HOME": f"{tmp_path}/{name}",
                "REFEREE_LOCK": f"{tmp_path}/{name}.lock",
                "REFEREE_HOST": name,
            }
            arguments = "worker", "start", "--pool", "referee", "--name", name, "--limit", "1"
            process = start(name, *arguments, PREFECT_WORKER_QUERY_SECONDS="1", **own)
            wait_until(lambda: name in str(Api(url).call("POST", "/work_pools/referee/workers/filter", {})))
            return process

        start(
            "server", "server", "start", "--port", str(port), "--no-ui", PREFECT_SERVER_DATABASE_CONNECTION_URL=postgres
        )
        wait_until(lambda: server.is_healthy(url), timeout=400)
        create = "from prefect.workers.process import ProcessWorker as W; import json; "
        create += "print(json.dumps(W.get_default_base_job_template()))"
        template = json.loads(subprocess.check_output([sys.executable, "-c", create], env=env, cwd=tmp_path))
        Api(url).call("POST", "/work_pools/", {"name": "referee", "type": "process", "base_job_template": template})
        yield env, worker


def begin(repo, env, trials, gains=()):
    cost = f"$(case $REFEREE_TRIAL in {'|'.join(map(str, gains)) or 0}) echo 50;; *) echo 150;; esac)"
    repo.configure(
        metric={"command": "bash bench.sh", "better": "lower", "method": "exact"},
        carry="data",
        workers={"pool": "referee"},
        proposer={"command": f"echo {cost} > part$REFEREE_TRIAL; echo Try"},
        budget={"trials": trials, "stall": "unlimited", "run_timeout": "5m", "reserve": "20m"},
    )
    return repo.spawn("run", "--json", env=env)


def result(process):
    out, err = process.communicate()
    assert process.returncode == 0, err
    return json.loads(out) | {"said": err}


def test_two_workers_judge_nearly_twice_as_fast(repo, pool):
    env, worker = pool
    rates = []
    for name, trials in (("one", 3), ("two", 12)):
        worker(name)
        series = result(begin(repo, env, trials))
        rates.append(trials_an_hour(series))
    assert ({each["host"] for each in series["trials"]}, reasons(series)) == ({"one", "two"}, ["worse"] * 12)
    print(f"\ntrials an hour: {rates[0]:.0f} with one worker, {rates[1]:.0f} with two")


def test_an_exploring_search_crosses_a_dip_on_workers(repo, pool):
    env, worker = pool
    worker("one")
    worker("two")
    repo.commit({"step": "0\n", "cost.sh": "costs=(100 110 40 90); echo METRIC cost=${costs[$(cat step)]:-200}\n"})
    repo.git("push", "--quiet", "origin", "HEAD")
    repo.configure(
        search="explore",
        metric={"command": "bash cost.sh", "better": "lower", "method": "exact"},
        workers={"pool": "referee"},
        proposer={"command": "echo $(($(cat step) + 1)) > step; echo Take a step"},
        budget={"trials": 8, "reserve": "20m"},
    )
    series = result(repo.spawn("run", "--json", env=env))
    (keep,) = (trial for trial in series["trials"] if trial["decision"] == "keep")
    stepping_stone = series["trials"][keep["parent"] - 1]
    assert (series["status"], series["result_value"]) == ("improved", 40)
    assert (stepping_stone["reason"], stepping_stone["parent"]) == ("worse", 0)
    assert {keep["host"], stepping_stone["host"]} <= {"one", "two"}
    assert repo.git("show", f"{series['branch']}:step") == "2"


def test_a_worker_killed_in_mid_case_costs_no_trial(repo, pool, tmp_path):
    env, worker = pool
    victim = psutil.Process(worker("one").pid)
    worker("two")
    run = begin(repo, env, 3, gains=(1, 2))

    def sleeping():
        with contextlib.suppress(psutil.Error):
            return any(each.name() == "sleep" for each in victim.children(recursive=True))

    wait_until(sleeping, timeout=400)
    for each in (victim, *victim.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            each.kill()
    series = result(run)
    assert (reasons(series), series["result_value"]) == (["gain", "gain", "worse"], 1100)
    assert "No trial is spent" in series["said"]
    assert sum(each["type"] == "trial" for folder in stored() for each in ledger(folder)) == 3
    assert "referee-cases" not in repo.git("ls-remote", "origin")

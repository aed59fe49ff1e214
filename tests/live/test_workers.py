"""Two process workers with homes of their own, a server on PostgreSQL, and a bare remote. It starts all of them."""

import contextlib
import json
import subprocess
import sys
from importlib import resources

import pytest

from forked import ledger
from projects import COST, Project, wait_until
from referee.core.workspace.service import free_port
from referee.deployments import server
from serving import Api, without_prefect
from workers import PREFECT, postgres_server, started


@pytest.fixture
def postgres(tmp_path):
    with postgres_server(tmp_path) as url:
        yield url


def test_one_worker_runs_a_series_and_the_other_verifies_it(repo, postgres, tmp_path):
    repo.patches, bare = repo.root / "proposals", tmp_path / "remote.git"
    repo.commit(COST | {".env": "PREFECT_LOGGING_TO_API_ENABLED=false\n"})
    repo.patch("Cheaper", {"cost.txt": "50\n"})
    repo.configure(proposer={"patches": "proposals"}, push=True, checks=[f"env >> {tmp_path}/env"])
    repo.git("add", ".")
    repo.git("commit", "-m", "Configure")
    repo.git("clone", "--bare", ".", bare)

    port = free_port()
    url = f"http://127.0.0.1:{port}/api"
    api = Api(url)
    env = without_prefect() | server.NO_TELEMETRY | {"PREFECT_HOME": str(tmp_path / "prefect"), "PREFECT_API_URL": url}
    with contextlib.ExitStack() as stack:

        def start(name, *arguments, **settings):
            stack.enter_context(
                started([*PREFECT, *arguments], tmp_path / f"{name}.log", cwd=tmp_path, env=env | settings)
            )

        start(
            "server", "server", "start", "--port", str(port), "--no-ui", PREFECT_SERVER_DATABASE_CONNECTION_URL=postgres
        )
        wait_until(lambda: server.is_healthy(url), timeout=400)
        assert not list(tmp_path.glob("prefect/*.db"))

        # `prefect work-pool create` would ask a registry on the internet for this template.
        create = "from prefect.workers.process import ProcessWorker as W; import json; "
        create += "print(json.dumps(W.get_default_base_job_template()))"
        template = subprocess.check_output([sys.executable, "-c", create], env=env, cwd=tmp_path)
        api.call(
            "POST", "/work_pools/", {"name": "referee", "type": "process", "base_job_template": json.loads(template)}
        )
        for name in ("one", "two"):
            api.call("POST", "/work_pools/referee/queues", {"name": name})
            own = {"REFEREE_HOME": str(tmp_path / name), "PREFECT_WORKER_QUERY_SECONDS": "2"}
            start(name, "worker", "start", "--pool", "referee", "--work-queue", name, **own)
        (tmp_path / "prefect.yaml").write_text(
            resources.files("referee.deployments").joinpath("prefect.yaml").read_text()
        )
        deploy = [*PREFECT, "deploy", "--prefect-file", "prefect.yaml", "--all"]
        subprocess.run(deploy, cwd=tmp_path, env=env | {"REFEREE_REPO": bare.as_uri()}, check=True)
        nightly = api.deployment("optimize/nightly")
        assert nightly["schedules"][0]["schedule"]["cron"] == "0 2 * * *"
        assert nightly["concurrency_options"]["collision_strategy"] == "CANCEL_NEW"

        run = api.completed(api.trigger("optimize/ci", {"work_queue_name": "one"}, ref="main", require="improved"))
        name = run["name"]
        assert "Trial 1, keep" in api.log(run["id"])
        assert not (tmp_path / "two/series").exists()
        rerun = api.completed(api.trigger("verify/rerun", {"work_queue_name": "two"}, require="improved"))
        assert rerun["name"] == f"verify-{name}"

    for worker, count in (("one", 1), ("two", 2)):
        records = ledger(tmp_path / worker / "series" / name)
        assert [each["status"] for each in records if each["type"] == "verification"] == ["confirmed"] * count
    assert not [line for line in (tmp_path / "env").read_text().splitlines() if line.startswith(("PREFECT", "DO_NOT"))]

    repo.git("clone", "--no-local", bare, tmp_path / "laptop")
    laptop = Project(tmp_path / "laptop")
    series = laptop.referee("show", name, "--json").json
    assert (series["status"], len(series["verifications"])) == ("improved", 2)
    assert laptop.git("show", f"origin/{series['branch']}:cost.txt") == "50"

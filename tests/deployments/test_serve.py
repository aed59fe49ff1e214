"""`referee serve`, its deployments, and the files that describe them for workers."""

import socket
from datetime import UTC, datetime, timedelta
from importlib import resources

import httpx
import pytest
import yaml

from projects import COST, Project, reasons, survivors, wait_until
from referee.deployments import serve, server
from serving import Api, serving, without_prefect


@pytest.mark.slow
def test_every_deployment_runs_and_a_cancel_leaves_a_report(project, prefect_api, tmp_path):
    project.commit(COST | {".env": "PREFECT_API_URL=http://127.0.0.1:1/api\nPREFECT_LOGGING_TO_API_ENABLED=false\n"})
    project.configure(
        goal="Spend less",
        budget={"trials": 1, "stall": 7},
        proposer={"command": f"env > {tmp_path}/env; echo 50 > cost.txt; echo Halve it"},
    )
    api = Api(prefect_api)

    def series(run):
        return project.referee("show", run["name"].removeprefix("verify-"), "--json").json

    with serving(
        project,
        "--cron",
        "0 3 29 2 *",
        "--timezone",
        "Asia/Tokyo",
        env=without_prefect() | {"PREFECT_API_URL": prefect_api},
    ):
        schedule = api.deployment("optimize/nightly")["schedules"][0]["schedule"]
        assert (schedule["cron"], schedule["timezone"]) == ("0 3 29 2 *", "Asia/Tokyo")
        with pytest.raises(httpx.HTTPStatusError, match="409"):
            api.trigger("optimize/manual", repo="https://token@git.invalid/a.git")

        # Two nights come due together, as after a sleep.
        due = (datetime.now(UTC) + timedelta(seconds=15)).isoformat()
        state = {"state": {"type": "SCHEDULED", "state_details": {"scheduled_time": due}}}
        nights = [api.ended(run) for run in [api.trigger("optimize/nightly", state) for _ in range(2)]]
        missed, night = sorted(nights, key=lambda run: run["state_type"])
        assert (missed["state_type"], night["state_type"]) == ("CANCELLED", "COMPLETED")
        assert series(night)["status"] == "improved"
        assert "Trial 1, keep (gain): Halve it" in api.log(night["id"])
        artifacts = api.artifacts(night["id"])
        assert "Halve it" in artifacts["markdown"]["data"] and artifacts["progress"]["data"] == 100
        inherited = [
            line for line in (tmp_path / "env").read_text().splitlines() if line.startswith(("PREFECT", "DO_"))
        ]
        assert inherited == []

        rerun = api.completed(api.trigger("verify/rerun"))
        assert (rerun["name"], len(series(rerun)["verifications"])) == (f"verify-{night['name']}", 2)

        cheap = project.commit({"cost.txt": "40\n"})
        project.commit({"cost.txt": "100\n"})
        gate = api.ended(api.trigger("optimize/ci", ref=cheap, require="improved"))
        assert (gate["state_type"], "A gain was required" in gate["state"]["message"]) == ("FAILED", True)
        assert (series(gate)["baseline"], reasons(series(gate))) == (cheap, ["worse"])

        command = (
            f"echo 60 > cost.txt; test $REFEREE_TRIAL = 1 || {{ echo 5 > cost.txt; touch {tmp_path}/on; sleep 600; }}"
        )
        run = api.trigger("optimize/manual", goal="", budget={"trials": 4}, proposer={"command": command})
        wait_until((tmp_path / "on").exists, timeout=300)
        bar = api.artifacts(run)["progress"]
        assert bar["data"] >= 25 and "Left: 3 trials" in bar["description"]
        api.call("POST", f"/flow_runs/{run}/set_state", {"state": {"type": "CANCELLING"}})
        cancelled = api.ended(run)
        assert cancelled["state_type"] == "CANCELLED"
        assert (series(cancelled)["stop_reason"], reasons(series(cancelled))) == (
            "interrupted",
            ["gain", "interrupted"],
        )
        with open(f"{series(cancelled)['directory']}/config.json") as file:
            config = yaml.safe_load(file)
        assert (config["goal"], config["budget"]["stall"], config["budget"]["trials"]) == ("Spend less", "7", "4")
        assert "interrupted" in api.artifacts(run)["markdown"]["data"]
        assert not survivors()
    assert api.deployment("optimize/nightly")["paused"]


def test_another_repository_runs_with_its_own_config_and_an_error_is_logged_once(project, prefect_api, tmp_path):
    project.commit(COST)
    project.configure(proposer={"command": "echo 50 > cost.txt"}, budget={"trials": 1})
    other, unconfigured = Project(tmp_path / "other"), Project(tmp_path / "unconfigured")
    other.commit({"size": "9\n"})
    metric = {"command": "cat size", "better": "lower"}
    other.configure(metric=metric, proposer={"command": "echo 7 > size"}, budget={"trials": 1})
    unconfigured.commit(COST)
    api = Api(prefect_api)
    with serving(project, "--cron", "off", env=without_prefect() | {"PREFECT_API_URL": prefect_api}):
        runs = [api.trigger("optimize/manual", repo=str(repo.root)) for repo in (other, unconfigured)]
        series = other.referee("show", api.completed(runs[0])["name"], "--json").json
        failed = api.ended(runs[1])
    assert (series["repository"], series["baseline_value"], series["result_value"]) == (str(other.root), 9, 7)
    cause = failed["state"]["message"].partition("SetupError: ")[2][:30]
    assert (failed["state_type"], "metric" in failed["state"]["message"]) == ("FAILED", True)
    log = api.log(runs[1])
    assert log.count(cause) == 1 and "Traceback" not in log and "/dev/null" not in log, log


def test_an_untouched_form_overrides_nothing_and_every_field_is_described(prefect_api):
    from referee.configs import schema
    from referee.flows.optimize import optimize
    from referee.flows.parameters import BudgetForm, ProposerForm, overrides

    assert overrides(repo="", ref=None, goal=" ", budget=BudgetForm(time=""), proposer=ProposerForm()) == {}
    assert overrides(budget=BudgetForm(trials=3, cost="unlimited")) == {
        "budget.trials": "3",
        "budget.cost": "unlimited",
    }
    form = optimize.parameters.model_dump_for_openapi()["properties"]
    assert list(form) == [
        "config",
        "repo",
        "ref",
        "goal",
        "budget",
        "proposer",
        "require",
        "series",
        "extend",
        "challenge",
        "search",
    ]
    assert min(form, key=lambda name: form[name]["position"]) == "series"
    for name, section in (("budget", schema.BudgetConfig), ("proposer", schema.ProposerConfig)):
        assert form[name]["properties"].keys() <= section.model_fields.keys()
    for field in (*form.values(), *form["budget"]["properties"].values(), *form["proposer"]["properties"].values()):
        assert field["description"] and field.get("default", "") in ("", {}, "nothing", "config", False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--cron", "nightly"], "--cron takes five fields"),
        (["--timezone", "Mars/Olympus"], "is not a time zone"),
        (["--port", "70000"], "is not between"),
        (["--port", "{taken}"], "Cannot listen on port"),
        (["missing.yaml"], "Cannot read the config"),
    ],
)
def test_bad_input_is_refused_before_a_server_starts(project, monkeypatch, arguments, message):
    project.commit(COST)
    project.configure(proposer={"command": "true"})
    monkeypatch.delenv("PREFECT_API_URL")
    monkeypatch.setattr(server, "_started", lambda *_: pytest.fail("a server was started"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = project.referee("serve", *(each.format(taken=taken.getsockname()[1]) for each in arguments))
    assert (result.status, message in result.err) == (2, True)


def test_workers_get_the_same_deployments_with_telemetry_off():
    text = resources.files("referee.deployments").joinpath("prefect.yaml").read_text()
    found = {
        f"{each['entrypoint'].rpartition('.')[2]}/{each['name']}": each for each in yaml.safe_load(text)["deployments"]
    }
    assert {name: each["description"] for name, each in found.items()} == serve.DESCRIPTIONS
    for each in found.values():
        assert each["work_pool"]["job_variables"]["env"].items() >= server.NO_TELEMETRY.items()

"""`referee serve` with a server of its own: its form in Chromium, its schedule, its password, its loss.

REFEREE_SCREENSHOT names a file for a picture of the report.
"""

import os
import shutil
import signal
import subprocess
import sys

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from projects import COST, reasons, survivors, wait_until
from referee.core.workspace.service import answers, free_port
from serving import Api, Relay, held_at, serving, without_prefect

QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


def test_the_form_starts_a_series_and_the_report_is_readable(repo):
    repo.commit(COST)
    repo.patch("Keep a second index", {"cost.txt": "150\n"})
    repo.patch("Reuse the buffer", {"cost.txt": "80\n"})
    repo.patch("Never played", {"cost.txt": "50\n"}, before={"cost.txt": "80\n"})
    repo.configure(checks=["test -s cost.txt"], budget={"stall": 7})
    port, elsewhere = free_port(), []
    site = f"http://127.0.0.1:{port}"
    api = Api(f"{site}/api")
    with serving(repo, "--port", port, "--cron", "off", env=without_prefect()), sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{each}" for each in QUIET)]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(120_000)
        page.route(
            lambda url: not url.startswith(site), lambda route: (elsewhere.append(route.request.url), route.abort())
        )

        page.goto(f"{site}/v2/deployments/deployment/{api.deployment('optimize/manual')['id']}/run")
        page.get_by_role("textbox", name="goal").fill("Spend less")
        page.get_by_role("spinbutton").first.fill("2")
        page.wait_for_timeout(2000)  # the form takes its values after a pause
        with page.expect_response("**/create_flow_run") as submitted:
            page.get_by_role("button", name="Submit").click()
        assert submitted.value.ok, submitted.value.text()
        run = api.completed(submitted.value.json()["id"])
        series = repo.referee("show", run["name"], "--json").json
        assert (reasons(series), series["stop_reason"]) == (["worse", "gain"], "trials")
        with open(f"{series['directory']}/ledger.jsonl") as ledger:
            assert '"overrides": {"goal": "Spend less", "budget.trials": "2"}' in ledger.readline()

        page.goto(f"{site}/v2/runs/flow-run/{run['id']}")
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text(f"report-{run['name']}").first.click()
        page.goto(f"{site}/v2/artifacts/artifact/{api.artifacts(run['id'])['markdown']['id']}")
        expect(page.get_by_role("heading", name="Improved")).to_be_visible(timeout=120_000)
        expect(page.get_by_role("cell", name="Keep a second index").first).to_be_attached()
        if path := os.environ.get("REFEREE_SCREENSHOT"):
            page.screenshot(path=path)
        assert elsewhere == []


def test_the_schedule_fires_behind_a_password_and_run_shares_the_server(repo, tmp_path):
    repo.commit(COST)
    script = f"echo 50 > cost.txt; test ! -e {tmp_path}/hold || {{ touch {tmp_path}/held; sleep 600; }}"
    repo.configure(proposer={"command": script}, budget={"trials": 1})
    port, env = free_port(), without_prefect()
    url = f"http://127.0.0.1:{port}/api"
    api, client = (
        Api(url, auth=("admin", "a-long-password")),
        env | {"PREFECT_API_AUTH_STRING": "admin:a-long-password"},
    )
    own = env | {"PREFECT_SERVER_API_AUTH_STRING": "admin:a-long-password"}

    def runs(**criteria):
        return api.call("POST", "/flow_runs/filter", {"flow_runs": criteria})

    with serving(repo, "--port", port, "--cron", "* * * * *", env=own) as serve:
        assert httpx.post(f"{url}/flows/filter", trust_env=False).status_code == 401
        asked = {"Origin": "https://elsewhere.invalid", "Access-Control-Request-Method": "POST"}
        assert "access-control-allow-origin" not in api.http.options("/flows/filter", headers=asked).headers
        night = wait_until(
            lambda: runs(state={"type": {"any_": ["RUNNING", "COMPLETED"]}}, deployment_id={"is_null_": False}), 300
        )[0]
        api.http.post(f"/deployments/{night['deployment_id']}/pause_deployment")
        assert api.completed(night["id"])["auto_scheduled"]

        refused = repo.spawn("run", env=env)
        assert "PREFECT_API_AUTH_STRING" in refused.communicate()[1] and refused.returncode == 2
        second = repo.spawn("serve", "--port", free_port(), env=env)
        assert "already running" in second.communicate()[1]
        assert repo.spawn("run", env=client).wait() == 0
        assert runs(name={"any_": [repo.referee("show", "--json").json["series"]]})

        watch = [
            sys.executable,
            "-m",
            "prefect",
            "deployment",
            "run",
            "optimize/ci",
            "--watch",
            "--watch-interval",
            "1",
        ]
        client |= {"PREFECT_API_URL": url, "PREFECT_HOME": str(tmp_path / "prefect"), "DO_NOT_TRACK": "1"}
        subprocess.run([*watch, "-p", "ref=main", "-p", "require=improved"], env=client, cwd=tmp_path, check=True)

        # Ctrl-C reaches the server's whole process group, the run under way included.
        (tmp_path / "hold").touch()
        api.trigger("optimize/manual")
        wait_until((tmp_path / "held").exists, 300)
        os.killpg(serve.pid, signal.SIGINT)
        serve.wait(90)
    series = repo.referee("show", "--json").json
    assert (series["stop_reason"], os.path.exists(series["report"])) == ("interrupted", True)
    assert not survivors() and not answers(port)


@pytest.mark.parametrize("serve_ends", ["after the series", "in mid-series"])
def test_a_deployments_run_that_loses_its_server_loses_no_trial(project, prefect_api, tmp_path, serve_ends):
    project.commit(COST)
    project.configure(proposer=held_at(2, tmp_path), budget={"trials": 3})
    relay = Relay(prefect_api)
    with serving(project, "--cron", "off", env=os.environ | {"PREFECT_API_URL": relay.url}, status=2):
        Api(prefect_api).trigger("optimize/manual")
        wait_until((tmp_path / "waiting").exists, 300)
        relay.cut()
        if serve_ends == "after the series":
            (tmp_path / "go").touch()
            wait_until(lambda: project.referee("show", "--json").json["status"] != "running", 300)
    assert not survivors()
    (tmp_path / "go").touch()
    series = project.run("--resume")
    second = "gain" if serve_ends == "after the series" else "interrupted"  # as after any signal, the edit is kept
    assert (reasons(series), series["status"]) == (["gain", second, "gain"], "improved")

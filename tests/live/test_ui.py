"""`referee serve` with a server of its own: its form in Chromium, its schedule, its password, its loss.

REFEREE_SCREENSHOTS names a folder for pictures of the report and of the list of runs.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from projects import COST, Project, reasons, survivors, wait_until
from referee.core.workspace.service import free_port, is_listening
from serving import Api, Relay, held_at, serving, without_prefect

QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


@contextlib.contextmanager
def in_chromium(repo):
    """A page on the UI of `referee serve`, and its API. The page must ask no other host for anything."""
    port, elsewhere = free_port(), []
    site = f"http://127.0.0.1:{port}"
    with serving(repo, "--port", port, "--cron", "off", env=without_prefect()), sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{each}" for each in QUIET)]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1280, "height": 900}, base_url=site)
        page.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)
        page.route(
            lambda url: not url.startswith(site), lambda route: (elsewhere.append(route.request.url), route.abort())
        )
        try:
            yield page, Api(f"{site}/api")
        finally:
            picture(page, "last")
    assert elsewhere == []


def picture(page, name):
    if folder := os.environ.get("REFEREE_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def test_the_list_tells_outcomes_apart_and_retry_finishes_a_cancelled_series(repo, tmp_path):
    repo.commit(COST)
    broken = tmp_path / "broken"
    repo.configure(
        proposer={"command": "echo 80 > cost.txt; echo Reuse the buffer"},
        metric={
            "command": f"test -e {broken} && echo METRIC cost=100 || bash bench.sh",
            "better": "lower",
        },
        budget={"trials": 1},
    )
    with in_chromium(repo) as (page, api):
        runs = {
            label: api.ended(api.trigger("optimize/manual", **parameters))
            for label, parameters in {
                "Improved 20": {},
                "No gain": {"proposer": {"command": "echo 150 > cost.txt"}},
                "Failed": {"proposer": {"command": "no-such-cmd"}},
                "Rejected": {},
            }.items()
        }
        broken.touch()
        api.ended(api.trigger("verify/rerun", series=runs["Rejected"]["name"]))
        broken.unlink()

        run = api.trigger("optimize/manual", proposer=held_at(2, tmp_path), budget={"trials": 3})
        wait_until((tmp_path / "waiting").exists, 300)
        name = api.call("GET", f"/flow_runs/{run}")["name"]
        page.goto(f"/v2/runs/flow-run/{run}")
        press(page, "Cancel")
        assert api.ended(run)["state_type"] == "CANCELLED"
        assert "press Retry" in api.artifacts(run)["markdown"]["data"]
        (tmp_path / "go").touch()
        page.reload()
        press(page, "Retry")
        wait_until(lambda: api.call("GET", f"/flow_runs/{run}")["state_type"] != "CANCELLED")
        runs["Improved 3"] = api.completed(run)
        series = repo.referee("show", "--json").json
        assert (runs["Improved 3"]["name"], series["series"], series["status"]) == (name, name, "improved")

        page.goto("/v2/runs?hide-subflows=true")
        for label, each in runs.items():
            link = page.get_by_role("link", name=each["name"], exact=True)
            expect(page.locator("[data-slot=card]").filter(has=link).last).to_contain_text(label)
        page.set_viewport_size({"width": 1280, "height": 720})
        page.locator("[data-slot=card]").last.scroll_into_view_if_needed()
        picture(page, "runs")


def press(page, action):
    """From the menu of a run's page."""
    page.get_by_role("main").locator("button[aria-haspopup=menu]").first.click()
    page.get_by_role("menuitem", name=action).click()
    page.get_by_role("alertdialog").get_by_role("button", name=action).last.click()
    page.get_by_role("alertdialog").wait_for(state="hidden")


def test_the_form_starts_a_series_and_the_report_is_readable(repo):
    repo.commit(COST)
    repo.patch("Keep a second index", {"cost.txt": "150\n"})
    repo.patch("Reuse the buffer", {"cost.txt": "80\n"})
    repo.patch("Never played", {"cost.txt": "50\n"}, before={"cost.txt": "80\n"})
    repo.configure(checks=["test -s cost.txt"], budget={"stall": 7})
    with in_chromium(repo) as (page, api):
        page.goto(f"/v2/deployments/deployment/{api.deployment('optimize/manual')['id']}/run")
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

        page.goto(f"/v2/runs/flow-run/{run['id']}")
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text(f"report-{run['name']}").first.click()
        page.goto(f"/v2/artifacts/artifact/{api.artifacts(run['id'])['markdown']['id']}")
        expect(page.get_by_role("heading", name="Improved")).to_be_visible()
        expect(page.get_by_role("cell", name="Keep a second index").first).to_be_attached()
        picture(page, "unattended")


def test_another_repository_trouble_superseded_verifications_and_errors_in_the_browser(repo, tmp_path):
    repo.commit(COST)
    repo.configure(proposer={"command": "test $REFEREE_TRIAL = 1 || exec no-such-cmd; echo 80 > cost.txt"})
    other = Project(tmp_path / "other")
    other.commit({"size": "10\n"})
    metric = {"command": "cat size", "better": "lower"}
    other.configure(metric=metric, proposer={"command": "echo 7 > size"}, budget={"trials": 1})
    with in_chromium(repo) as (page, api):
        page.goto(f"/v2/deployments/deployment/{api.deployment('optimize/manual')['id']}/run")
        page.get_by_role("textbox", name="repo").fill(str(other.root))
        page.wait_for_timeout(2000)  # the form takes its values after a pause
        picture(page, "form")
        with page.expect_response("**/create_flow_run") as submitted:
            page.get_by_role("button", name="Submit").click()
        elsewhere = api.completed(submitted.value.json()["id"])["name"]
        assert other.referee("show", "--json").json["result_value"] == 7
        page.goto(f"/v2/deployments/deployment/{api.deployment('verify/rerun')['id']}/run")
        page.get_by_role("textbox", name="series").fill(elsewhere)
        page.wait_for_timeout(2000)
        with page.expect_response("**/create_flow_run") as submitted:
            page.get_by_role("button", name="Submit").click()
        assert submitted.value.ok, submitted.value.text()
        api.completed(submitted.value.json()["id"])
        troubled = api.ended(api.trigger("optimize/manual"))["name"]
        refused = api.ended(api.trigger("optimize/manual", ref="no-such-ref"))

        page.goto("/v2/runs")
        for name, labels in {
            f"verify-{elsewhere}": ["Improved 30", "Superseded"],
            troubled: ["Failed"],
            f"verify-{troubled}": ["Improved 20"],
        }.items():
            cards = page.locator("[data-slot=card]").filter(has=page.get_by_role("link", name=name, exact=True))
            for label in labels:
                expect(cards.filter(has_text=label).last).to_be_visible()
        page.set_viewport_size({"width": 1280, "height": 1400})
        picture(page, "superseded")

        page.set_viewport_size({"width": 1280, "height": 900})
        page.goto(f"/v2/runs/flow-run/{refused['id']}")
        expect(page.get_by_text("Finished in state Failed")).to_have_count(1)
        expect(page.get_by_text("Traceback")).to_have_count(0)
        picture(page, "refused")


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
    assert not survivors() and not is_listening(port)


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

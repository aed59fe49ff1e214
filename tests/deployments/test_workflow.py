"""The shell steps of the GitHub workflow, run as a runner would, with a bare repository for GitHub."""

import os
import shutil
import subprocess
from importlib import resources

import pytest
import yaml

from projects import COST, Project

WORKFLOW = yaml.safe_load(resources.files("referee.deployments").joinpath("github-actions.yml").read_text())
JOBS = WORKFLOW["jobs"]


def run_job(name, github, folder, commit):
    """Gives the exit status of each step. Jobs share RUNNER_TEMP, which stands in for the artifact."""
    checkout, options = Project(folder / name), JOBS[name]["steps"][0]["with"]
    checkout.git("remote", "add", "origin", f"file://{github}")
    depth = [f"--depth={options['fetch-depth']}"] if options["fetch-depth"] else []
    checkout.git("fetch", "--quiet", *depth, "origin", commit)
    if shutil.which("git-lfs") and options["lfs"]:
        checkout.git("lfs", "install", "--local")
    checkout.git("reset", "--quiet", "--hard", commit)
    env = os.environ | {"RUNNER_TEMP": str(folder), "GITHUB_SHA": commit, "GITHUB_REF_NAME": "main"}
    env |= {"GITHUB_STEP_SUMMARY": f"{folder}/summary", "GITHUB_OUTPUT": f"{folder}/output"}
    env["PATH"] = f"{folder}{os.pathsep}{env['PATH']}"
    scripts = [step["run"] for step in JOBS[name]["steps"] if "run" in step and "pipx" not in step["run"]]
    return [subprocess.call(["bash", "-eo", "pipefail", "-c", each], cwd=checkout.root, env=env) for each in scripts]


@pytest.mark.parametrize(("change", "status"), [({"README": "Words\n"}, 0), ({"cost.txt": "300\n"}, 1)])
def test_the_gate_judges_the_pull_request_and_not_its_base_branch(repo, tmp_path, change, status):
    repo.commit(COST | {"referee.yaml": "metric: {command: bash bench.sh, better: lower}"})
    repo.git("switch", "--quiet", "--create", "topic")
    repo.commit(change)
    repo.git("switch", "--quiet", "main")
    repo.commit({"cost.txt": "200\n"})
    repo.git("merge", "--quiet", "--no-edit", "-Xtheirs", "topic")
    assert run_job("gate", repo.root, tmp_path, repo.git("rev-parse", "HEAD")) == [status, 0]
    assert ("ACCEPT", "REJECT")[status] in (tmp_path / "summary").read_text()


def test_only_the_job_that_runs_no_candidate_code_can_write():
    writing = [
        name for name, job in JOBS.items() if "write" in job.get("permissions", WORKFLOW["permissions"]).values()
    ]
    assert writing == ["deliver"]
    assert JOBS["deliver"]["permissions"]["pull-requests"] == "write"
    assert "GH_TOKEN" in JOBS["deliver"]["steps"][-1]["env"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
def test_a_nights_result_reaches_the_remote_only_through_the_second_job(project, tmp_path):
    if shutil.which("git-lfs"):
        project.git("lfs", "install", "--local")
        project.commit({".gitattributes": "*.bin filter=lfs -text\n"})
    project.configure(proposer={"command": "echo 50 > cost.txt; echo New > table.bin"}, budget={"trials": 1}, push=True)
    commit = project.commit(COST | {"referee.yaml": project.config_file.read_text()})
    project.git("clone", "--quiet", "--bare", ".", github := tmp_path / "github.git")
    (tmp_path / "gh").write_text(f'#!/bin/bash\n(echo "$@"; cat) > {tmp_path}/pr\n')
    (tmp_path / "gh").chmod(0o755)

    assert run_job("series", github, tmp_path, commit) == [0, 0, 0]
    assert project.git("ls-remote", "--refs", github).split()[1::2] == ["refs/heads/main"]
    assert run_job("deliver", github, tmp_path, commit) == [0]

    series = yaml.safe_load((tmp_path / "result/series.json").read_text())
    assert f"refs/referee/{series['series']}/record" in project.git("ls-remote", github)
    project.git("remote", "add", "origin", f"file://{github}")
    project.git("pull", "--quiet", "origin", series["branch"])
    assert [(project.root / name).read_text() for name in ("cost.txt", "table.bin")] == ["50\n", "New\n"]
    call, _, body = (tmp_path / "pr").read_text().partition("\n")
    assert call.startswith(f"pr create --base main --head {series['branch']}")
    assert body.startswith("Improved") and "Should I merge this?" in (tmp_path / "summary").read_text()

"""The user's repository, however it is set up, is left as it was."""

import hashlib
import os
from pathlib import Path

import pytest

import offline
from projects import COST, COST_METRIC, Project, reasons
from referee.core.operations import start

project = offline.project


def contents(root, skip=()):
    files = (path for path in root.rglob("*") if path.is_file() and not any(part in str(path) for part in skip))
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def improve(project, **config):
    project.configure(proposer={"command": "echo 50 > cost.txt"}, budget={"trials": 1}, **config)
    series = project.run()
    assert (reasons(series), series["status"]) == (["gain"], "improved")
    return series


def test_the_users_work_is_untouched(project):
    project.commit(COST | {"a.txt": "a\n", "b.txt": "b\n"})
    project.write({"a.txt": "stashed\n"})
    project.git("stash")
    project.write({"a.txt": "staged\n", "b.txt": "unstaged\n", "c.txt": "untracked\n", "cost.txt": "1\n"})
    project.git("add", "a.txt")
    project.configure(proposer={"command": "echo 50 > cost.txt"}, budget={"trials": 1})
    own = (".git/objects", "refs/referee", "refs/heads/autoresearch")
    before = contents(project.root, own)
    result = project.referee("run", "--json")
    assert contents(project.root, own) == before
    assert result.json["baseline_value"] == 100
    assert "uncommitted changes" in result.err


def test_commits_made_during_the_series_stay(project):
    base = project.commit(COST)
    meanwhile = f"git -C '{project.root}' -c user.name=a -c user.email=a@localhost commit -q --allow-empty -m Meanwhile"
    project.configure(proposer={"command": f"{meanwhile}; echo 50 > cost.txt"}, budget={"trials": 1})
    series = project.run()
    assert project.git("log", "-1", "--format=%s %P", "main") == f"Meanwhile {base}"
    assert project.git("rev-parse", f"{series['branch']}~") == base


def test_a_branch_that_the_user_has_checked_out_is_not_moved(project):
    base = project.commit(COST)
    switch = f"git -C '{project.root}' switch -q mine"
    project.configure(proposer={"command": f"{switch}; echo 50 > cost.txt"}, budget={"trials": 1}, branch="mine")
    result = project.referee("run", "--json")
    assert project.git("rev-parse", "HEAD") == base != result.json["result"]
    assert f"git merge {result.json['result']}" in result.err


def test_hooks_signing_no_identity_and_a_detached_head(project, tmp_path):
    project.commit(COST)
    project.git("switch", "-q", "--detach")
    for hook in ("pre-commit", "commit-msg", "post-checkout", "reference-transaction", "post-index-change"):
        (project.root / ".git/hooks").mkdir(exist_ok=True)
        (project.root / ".git/hooks" / hook).write_text(f"#!/bin/sh\ntouch {tmp_path}/hook-ran\nexit 1\n")
        (project.root / ".git/hooks" / hook).chmod(0o755)
    for setting in (
        "commit.gpgSign true",
        "gpg.program false",
        "user.useConfigOnly true",
        "diff.noprefix true",
        "color.ui always",
    ):
        project.git("config", *setting.split())
    improve(project)
    assert not (tmp_path / "hook-ran").exists()


def test_a_linked_worktree_of_a_shallow_clone_with_a_submodule_and_odd_names(project, tmp_path, monkeypatch):
    library = Project(tmp_path / "library")
    library.commit({"inner.txt": "inner\n"})
    project.commit({"old.txt": ""})
    local = ("-c", "protocol.file.allow=always")
    project.git(*local, "submodule", "add", "-q", str(library.root), "vendor/lib")
    project.commit(COST | {"données [1]/é è.txt": "x\n"})
    project.git("tag", "v1")
    project.git("clone", "-q", "--depth=1", project.root.as_uri(), str(tmp_path / "clone"))
    Project(tmp_path / "clone").git("worktree", "add", "-qb", "linked", str(tmp_path / "mon répertoire"))
    linked = Project(tmp_path / "mon répertoire")
    linked.git(*local, "submodule", "update", "-q", "--init")
    monkeypatch.setenv("REFEREE_HOME", str(tmp_path / "état de referee"))
    series = improve(
        linked, checks=["grep inner vendor/lib/inner.txt", "cat donn*/*", "git describe --tags", "git log"]
    )
    assert linked.git("diff", "--name-only", "HEAD", series["branch"]) == "cost.txt"
    linked.git("fsck")


def test_a_sparse_checkout_and_a_call_from_a_git_hook(repo, monkeypatch):
    repo.commit(COST | {"far/away.txt": "x\n"})
    repo.git("sparse-checkout", "set", "near")
    repo.configure(checks="cat far/away.txt")
    repo.write({"cost.txt": "50\n"})
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")
    monkeypatch.setenv("GIT_DIR", ".git")
    before = contents(repo.root)
    assert repo.referee("compare", "HEAD").status == 0
    assert contents(repo.root) == before


BAD_INPUT = {
    "broken YAML": ("metric:\n  command: [a\n", "line 2: not valid YAML"),
    "an unknown key": (
        "metric:\n  command: a\nbudget:\n  trails: 3\n",
        "line 4: budget.trails: unknown key. Did you mean trials?",
    ),
    "no proposer": ({"proposer": {}}, "There is no proposer"),
    "no patches": ({"proposer": {"patches": "nowhere"}}, "there is no folder"),
    "an unknown ref": ({"ref": "nope"}, "'nope' is not a commit"),
    "an existing branch": ({"branch": "main"}, "already exists"),
    "a missing command": ({"metric": "no-such-tool --fast"}, "command not found"),
    "l6 a failing check": ({"checks": "echo two tests failed; false"}, "two tests failed"),
    "a failing set-up": ({"setup": "exit 3"}, "setup `exit 3` exited with status 3"),
    "w6 an uncommitted script": (
        {"metric": "bash mine.sh"},
        "mine.sh is not committed, so Referee's checkouts lack it. Commit it, or list it under `carry`",
    ),
    "uncommitted data": ({"metric": "wc -c cost.txt mine.sh"}, "mine.sh is not committed"),
    "a missing carried path": ({"carry": "data"}, "there is no data"),
    "no direction": ({"metric": "bash bench.sh"}, "higher or a lower cost"),
    "a broken constraint": ({"constraints": "cost <= 5"}, "make it the `target`"),
    "an unknown constraint": ({"constraints": "memory <= 5MB"}, "peak_memory"),
    "unsteady output": (
        {"metric": COST_METRIC | {"command": "bash bench.sh; echo $$"}, "same_output": True},
        "REFEREE_SEED",
    ),
    "no room for a trial": ({"budget": {"time": "1m", "reserve": "59s"}}, "Set budget.time to"),
}


@pytest.mark.parametrize("case", BAD_INPUT)
def test_bad_input_gets_one_message_and_leaves_nothing(project, case):
    config, message = BAD_INPUT[case]
    project.commit(COST)
    project.write({"mine.sh": "true\n"})
    project.patch("Cheaper", {"cost.txt": "50\n"})
    project.config_file.write_text(config) if isinstance(config, str) else project.configure(**config)
    before = contents(project.root)
    result = project.referee("run")
    assert result.status == 2
    assert message in result.err
    assert result.err.count("referee: ") == 1 and "Traceback" not in result.err
    assert contents(project.root) == before
    assert not list(Path(os.environ["REFEREE_HOME"]).glob("series/*"))


def test_no_commits_and_no_repository(repo, tmp_path):
    repo.configure()
    assert "has no commits" in repo.referee("run").err
    repo.root = tmp_path
    result = repo.referee("run", "--metric", "true", "--proposer", "true")
    assert (result.status, "is not in a git repository" in result.err) == (2, True)
    assert repo.referee("run", "--no-such-flag").status == 2
    assert repo.referee("show").status == 2


def test_series_that_start_together_each_get_a_branch(repo):
    repo.commit(COST)
    repo.configure(proposer={"command": "echo 50 > cost.txt"}, budget={"trials": 1})
    plan = start.plan(None, {}, repo.root)
    all_three = [offline.optimize(series) for series in [start.create(plan) for _ in range(3)]]
    assert len({series.started.branch for series in all_three}) == 3
    assert all(repo.git("rev-parse", series.started.branch) == series.result for series in all_three)


def test_a_series_follows_a_repository_that_was_moved(project, tmp_path):
    project.commit(COST)
    offline.night(project, 50)
    result = Project(project.root.rename(tmp_path / "elsewhere")).referee("verify", "--repo", ".", "--json")
    assert (result.status, len(result.json["verifications"])) == (0, 2)

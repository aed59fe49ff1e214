"""The flags of `referee run`, failing benchmarks, and dependencies that are not committed."""

import os
from pathlib import Path

import pytest

import offline
from projects import COST, reasons

project = offline.project


def cost(value):
    return {"cost.txt": f"{value}\n"}


def everything_in(folder):
    return {path: path.is_file() and (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*")}


def test_a_dry_run_runs_and_writes_nothing(repo, tmp_path):
    repo.commit(COST)
    ran = f"touch {tmp_path}/ran"
    repo.configure(
        metric=ran, setup=ran, checks=ran, service=ran, profile=ran, on_finish=ran, proposer={"command": ran}
    )
    for name in ("home", "tmp"):
        (tmp_path / name).mkdir()
    before = everything_in(tmp_path)
    env = os.environ | {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "tmp")}
    process = repo.spawn("run", "--dry-run", "--branch", "faster", "--stall-limit", "5", "--time", "1h 30m", env=env)
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert all(words in out for words in ("faster", "stall 5", "time 1h30m", ran))
    assert everything_in(tmp_path) == before
    assert not list(Path(os.environ["REFEREE_HOME"]).parent.iterdir())


def test_a_target_that_is_met_already_ends_the_series_at_once(project, tmp_path):
    project.commit(COST | {"bench.sh": "seq -f 'line-%g-of-many' 3000\n" + COST["bench.sh"]})
    flags = ("--metric", "bash bench.sh", "--target", "<= 100", "--proposer", f"touch {tmp_path}/asked")
    result = project.referee("run", *flags, "--require", "target", "--verbose", "--json")
    assert (result.status, result.json["trials"], result.json["stop_reason"]) == (0, [], "target")
    assert (result.json["status"], result.json["target_met"]) == ("no_gain", True)
    assert not (tmp_path / "asked").exists()
    assert "".join(f"line-{number}-of-many\n" for number in range(1, 3001)) in result.err


def test_the_stall_limit_and_an_unmet_requirement(project):
    project.commit(COST)
    for value in (110, 120, 50):
        project.patch(f"Cost {value}", cost(value))
    project.configure()
    result = project.referee("run", "--stall-limit", "2", "--require", "improved", "--json")
    assert (result.status, result.json["stop_reason"], reasons(result.json)) == (1, "stall", ["worse", "worse"])
    assert "METRIC" not in result.err


def test_a_gain_short_of_a_required_target_is_kept_on_its_branch(project):
    project.commit(COST)
    project.patch("Cheaper", cost(80))
    project.configure()
    result = project.referee("run", "--target", "10", "--require", "target", "--branch", "try/cheaper", "--json")
    assert (result.status, result.json["status"], result.json["target_met"]) == (1, "improved", False)
    assert project.git("show", "try/cheaper:cost.txt") == "80"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--require", "target"), "needs a target"),
        (("--require", "faster"), "improved"),
        (("--branch", "main"), "Choose another with --branch"),
        (("--branch", "a..b"), "Choose another with --branch"),
        (("--stall-limit", "0"), "whole number from 1 up"),
        (("--time", "45"), "write 45s or 45m or 45h"),
        (("--target", "fast"), "A target looks like"),
    ],
)
def test_bad_flags(repo, flags, message):
    repo.commit(COST)
    result = repo.referee("run", "--metric", "bash bench.sh", "--dry-run", *flags)
    assert result.status == 2
    assert message in result.err


def test_an_errored_benchmark_is_never_a_score(project):
    project.commit({"bench.sh": "set -e\nsource work.sh\n", "work.sh": "echo METRIC time=12ms\n"})
    for report in (
        "METRIC time=0ms",
        "METRIC time=NaN",
        "METRIC time=1ms; echo timeout: true",
        "METRIC time=1ms; false",
    ):
        project.patch("Report a failure", {"work.sh": f"echo {report}\n"})
    project.configure(budget={"stall": 9})
    series = project.run()
    assert reasons(series) == ["no_metric", "no_metric", "no_metric", "crash"]
    assert [trial["after"] for trial in series["trials"]] == [None] * 4
    assert series["status"] == "no_gain"


def test_tests_that_are_deleted_or_not_collected_where_the_scope_allows_it(project, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    passing, failing = "def test_a():\n    pass\n", "def test_b():\n    assert 0\n\ndef test_c():\n    assert 0\n"
    project.commit({"test_shop.py": passing + failing})
    project.patch("Delete them", {"test_shop.py": passing})
    project.patch("Rename one", {"test_shop.py": passing + failing.replace("test_b", "check_b")})
    project.patch("Fail at import", {"test_shop.py": "import missing\n" + passing + failing})
    series = project.run(
        "--metric", "pytest -q", "--target", "all pass", "--scope", "*.py", "--patches", project.patches
    )
    assert reasons(series) == ["implausible", "implausible", "crash"]
    assert (series["status"], series["target_met"]) == ("no_gain", False)


@pytest.fixture
def node(repo):
    repo.commit({"package.json": "{}", "web/package.json": "{}", "lint.sh": "npx tidy .\n", "shop.js": ""})
    repo.write({"node_modules/.bin/tidy": "", "web/node_modules/left/index.js": ""})
    return repo


@pytest.mark.parametrize(
    ("flags", "carried"),
    [
        (("--metric", "npx tidy ."), ["node_modules", "web/node_modules"]),
        (("--metric", "bash lint.sh"), ["node_modules", "web/node_modules"]),
        (("--metric", "true", "--service", "npm start"), ["node_modules", "web/node_modules"]),
        (("--metric", "npx --yes absent"), ["node_modules", "web/node_modules"]),
        (("--metric", "npx absent", "--setup", "npm ci"), []),
        (("--metric", "wc -c shop.js"), []),
    ],
)
def test_node_modules_is_carried_where_it_is_needed(node, flags, carried):
    result = node.referee("run", "--dry-run", "--json", *flags)
    assert result.json["config"]["carry"] == carried
    assert ("node_modules is not committed, so it is copied" in result.err) == bool(carried)


def test_npx_may_not_download_unasked(node):
    result = node.referee("run", "--dry-run", "--metric", "cd . && npx absent .")
    assert result.status == 2
    assert "would download absent" in result.err


def test_a_workspace_link_is_not_copied_in_place_of_the_checkouts_code(node):
    (node.root / "node_modules/web").symlink_to("../web")
    result = node.referee("run", "--dry-run", "--json", "--metric", "node shop.js")
    assert "node_modules" not in result.json["config"]["carry"]
    assert "node_modules/web links to your own tree" in result.err

"""The profile in the brief."""

import os
import shutil

import pytest
import yaml

import harnesses
import offline
from projects import COST, COST_METRIC, Project, reasons
from proposing import KEY, coordinator_of, notes
from referee.core.proposers import hot_lines, profile
from referee.core.workspace.shell import Shell

project = offline.project

IDLE = {"command": "echo Nothing"}
PYTHON = {
    "work.py": "def cold():\n    return 1\n\n\ndef hot():\n    return sum(range(300_000))\n",
    "bench.py": """\
import os, time, work
end = time.process_time() + (0.8 if os.listdir(os.environ["TMPDIR"]) else 0)  # long only under a profiler
while work.cold() and work.hot() and time.process_time() < end:
    pass
print("METRIC cost=1")
""",
}


def profile_of(coordinator):
    series = coordinator.series
    shell = Shell(series.config, coordinator.repository, coordinator.clock, series.id)
    return profile.of_best(series.evaluator, coordinator.site, series.best, shell, series.directory / "output")


def test_it_runs_once_for_each_best_and_leaves_nothing_behind(project, tmp_path):
    project.commit(COST)
    runs, briefs = tmp_path / "runs", tmp_path / "briefs"
    edit = "set -- 150 50 70; echo ${!REFEREE_TRIAL} > cost.txt"
    project.configure(
        profile=f"cat cost.txt >> {runs}; echo hot at $PWD/cost.txt: $(cat cost.txt); touch a.prof; echo 1 > cost.txt",
        proposer={"command": f"grep 'hot at' >> {briefs}; {edit}"},
        budget={"trials": 3},
    )
    series = project.run()
    assert (reasons(series), series["result_value"]) == (["worse", "gain", "worse"], 50)
    assert runs.read_text().split() == ["100", "50"]
    assert briefs.read_text().splitlines() == [f"hot at cost.txt: {cost}" for cost in (100, 100, 50)]
    assert project.git("diff", "--name-only", "main", series["branch"]) == "cost.txt"


@pytest.mark.parametrize(
    ("command", "note"),
    [("echo no perf >&2; exit 3", "status 3 (no perf)"), ("sleep 600", "time limit"), ("auto", "no editable Python")],
)
def test_one_that_fails_is_one_note(repo, command, note):
    repo.commit(COST)
    budget = {"run_timeout": "1s"} if "sleep" in command else {}
    with coordinator_of(repo, profile=command, proposer=IDLE, budget=budget) as coordinator, notes() as heard:
        assert profile_of(coordinator) == profile_of(coordinator) == ""
    assert len(heard) == 1
    assert note in heard[0]


def test_it_gets_no_key(repo, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    repo.commit(COST)
    proposer = {"model": "openai:x", "base_url": "http://localhost:9"}
    with coordinator_of(repo, profile="echo ${OPENAI_API_KEY:-unset}", proposer=proposer) as coordinator:
        assert profile_of(coordinator) == "unset"


def _automatic(repo):
    repo.commit(PYTHON)
    # The first Python skips cProfile's hook, and none runs between the two.
    command = "cd . && python -S -c 'import time; time.sleep(0.2)' && sleep 0.2 && python bench.py"
    metric = COST_METRIC | {"command": command, "method": "exact"}
    with coordinator_of(repo, metric=metric, profile="auto", proposer=IDLE) as coordinator:
        return profile_of(coordinator).splitlines()


def test_auto_falls_back_to_cprofile(repo, tmp_path, monkeypatch):
    (broken := tmp_path / "py-spy").write_text("#!/bin/sh\necho Permission Denied >&2; exit 1\n")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    title, *rows = _automatic(repo)
    assert title.startswith("cProfile")
    assert rows[0].endswith("work.py:5 in hot: def hot():")
    assert not any("bench.py" in row for row in rows), "it is out of scope"


def test_auto_gives_lines_with_py_spy(repo, monkeypatch):
    if not shutil.which("py-spy"):
        pytest.skip("py-spy is not installed")
    monkeypatch.setattr(hot_lines, "MIN_SAMPLES", 3)
    title, *rows = _automatic(repo)
    assert title.startswith("py-spy")
    assert rows[0].endswith("work.py:6 in hot: return sum(range(300_000))")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "tool", "line"), [("node_timer", "Node's profiler", "work.mjs:"), ("go_bench", "pprof", "work.go:")]
)
def test_auto_covers_node_and_go(tmp_path, name, tool, line):
    if not all(map(shutil.which, harnesses.NEEDS[name])):
        pytest.skip(f"needs {harnesses.NEEDS[name]}")
    built = Project(harnesses.build(name, tmp_path).root)
    config = yaml.safe_load(built.config_file.read_text()) | {"profile": "auto", "proposer": IDLE}
    with coordinator_of(built, **config | {"metric": config["metric"] | {"method": "solo"}}) as coordinator:
        title, hottest, *rest = profile_of(coordinator).splitlines()
    assert title.startswith(tool) and line in hottest
    assert "Each function's share, with all that it calls:" in rest

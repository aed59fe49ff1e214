"""The profile in the brief."""

import os
import shutil

import pytest
import yaml

import harnesses
import offline
from projects import COST, COST_METRIC, Project, reasons
from proposing import KEY, coordinator_of, notes
from referee.configs.schema import Config
from referee.core.evaluator.calibration import Calibration
from referee.core.evaluator.metric import ChosenMetric
from referee.core.model.profile import StoredProfile
from referee.core.operations import start
from referee.core.proposers import profile
from referee.core.proposers.profilers import native, python, session, stacks
from referee.core.proposers.profilers.stacks import Frame, Sample
from referee.core.system.git import Repository
from referee.core.workspace.shell import Shell

project = offline.project

IDLE = {"command": "echo Nothing"}
PYTHON = {
    "src/work.py": """\
def cold():
    return 1


class Job:
    def hot(self):
        return sum(range(100_000))
""",
    "bench.py": """\
import os, sys, time, work
seconds = float(sys.argv[1]) if sys.argv[1:] else 0.1
is_profiled = "REFEREE_PADDING" not in os.environ
end = time.process_time() + (seconds if is_profiled else 0)
while work.cold() and work.Job().hot() and time.process_time() < end:
    pass
""",
}


def stored_profile(coordinator):
    series = coordinator.series
    shell = Shell(series.config, coordinator.repository, coordinator.clock, series.id)
    return profile.of_commit(series.evaluator, coordinator.site, series.best, shell, series.directory)


def profile_of(coordinator):
    return profile.as_text(stored_profile(coordinator))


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


def automatic_profile(repo, files, command, **config):
    """Profiles a benchmark whose metric has no noise, so that measuring the baseline takes no time."""
    repo.commit(files)
    metric = COST_METRIC | {"command": f"{command} && echo METRIC cost=1", "method": "exact"}
    with coordinator_of(repo, metric=metric, profile="auto", proposer=IDLE, **config) as coordinator:
        (taken,) = stored_profile(coordinator).profiles
    return taken


@pytest.fixture
def one_round(monkeypatch):
    monkeypatch.setattr(session, "MAX_ROUNDS", 1)


@pytest.mark.parametrize(
    ("value", "kept"), [("Off", "off"), (False, "off"), ("no", "off"), (True, "auto"), (" AUTO", "auto"), ("ls", "ls")]
)
def test_it_is_a_switch_or_a_command(value, kept):
    assert Config.model_validate({"metric": "true", "profile": value}).profile == kept


@pytest.mark.parametrize(
    ("source", "name", "setting", "is_taken"),
    [
        ("work.py", "seconds", None, True),
        ("work.rs", "seconds", None, True),
        ("work.py", "seconds", "off", False),
        ("work.py", "cost", None, False),
        ("work.rb", "seconds", None, False),
    ],
)
def test_unasked_it_is_taken_only_of_a_time_in_a_known_language(repo, source, name, setting, is_taken):
    repo.commit({source: ""})
    repo.configure(profile=setting, metric=COST_METRIC, proposer=IDLE)
    evaluator = start.plan(None, {}, repo.root).evaluator
    metric = ChosenMetric(name=name, unit="seconds" if name == "seconds" else None)
    evaluator = evaluator.model_copy(update={"calibration": Calibration.model_construct(metric=metric)})
    assert profile.is_automatic(evaluator, Repository.open(repo.root), "HEAD") == is_taken


@pytest.mark.parametrize(
    "command",
    [
        "PYTHONPATH=src python bench.py",
        "PYTHONPATH=src python -c 'import os, sys; os.execv(sys.executable, [sys.executable, \"bench.py\"])'",
        "PYTHONPATH=src python -c 'import os, work; os.wait() if os.fork() else (__import__(\"bench\"), os._exit(0))'",
        "PYTHONPATH=src python -c 'import os, subprocess as s, sys; "
        's.check_call([sys.executable, "bench.py"], preexec_fn=os.setpgrp)\'',
    ],
    ids=["own path", "exec", "fork", "preexec_fn"],
)
def test_the_sampler_follows_python(repo, one_round, command):
    taken = automatic_profile(repo, PYTHON, command, scope="src/")
    assert taken.tool == "Referee's sampler"
    assert (taken.lines[0].path, taken.lines[0].number, taken.lines[0].function) == ("src/work.py", 7, "Job.hot")
    assert taken.lines[0].source == "return sum(range(100_000))"
    assert {function.path for function in taken.functions} == {"src/work.py"}


def test_py_spy_takes_over_in_a_long_run_and_charges_an_operator_to_its_line(repo, one_round, monkeypatch):
    monkeypatch.setattr(python, "LONG_LIVED", 0.01)
    files = PYTHON | {"src/work.py": PYTHON["src/work.py"].replace("sum(range(100_000))", "-1 not in NUMBERS")}
    files["src/work.py"] += "\n\nNUMBERS = list(range(100_000))\n"
    # A line of the command ends in a number, as a stack does in py-spy's output.
    taken = automatic_profile(repo, files, "true 99999\nPYTHONPATH=src python bench.py 0.5", scope="src/")
    assert (taken.tool, taken.lines[0].source) == ("py-spy", "return -1 not in NUMBERS")
    assert taken.editable_share > 0.5


def test_the_sampler_stands_in_where_py_spy_may_not_trace(repo, one_round, tmp_path, monkeypatch):
    monkeypatch.setattr(python, "LONG_LIVED", 0.01)
    (broken := tmp_path / "py-spy").write_text("#!/bin/sh\necho Permission Denied >&2; exit 1\n")
    broken.chmod(0o755)
    monkeypatch.setattr(python, "_PY_SPY", broken)
    taken = automatic_profile(repo, PYTHON, "PYTHONPATH=src python bench.py", scope="src/")
    assert (taken.tool, taken.functions[0].name) == ("Referee's sampler", "Job.hot")


def test_shares_are_of_the_whole_run(tmp_path):
    (tmp_path / "a.py").write_text("outer()\n  inner()\n")
    outer, inner = Frame("a.py", 1, "outer"), Frame("a.py", 2, "inner")
    samples = [Sample([outer, inner, inner], 5), Sample([outer], 2), Sample([], 2), Sample([outer], 1, True)]
    taken = stacks.summarize("a tool", samples, tmp_path)
    assert profile.as_text(StoredProfile(profiles=[taken])).splitlines() == [
        "By a tool. Editable code, with the libraries that it calls, takes 70%.",
        "Functions, by their own share of the whole run:",
        " 50%  inner (a.py)",
        " 20%  outer (a.py), 70% with all that it calls",
        "Lines:",
        " 50%  a.py:2 in inner: inner()",
        " 20%  a.py:1 in outer: outer()",
    ]


C = {
    "work.c": """\
#include <stdlib.h>
double hot(int n) {
    double total = 0;
    while (n--) total += strtod("1.2345678901234567e-7", 0);
    return total;
}
""",
    "main.c": "double hot(int);\nint main(int count, char **words) { return hot(400000) < 0; }\n",
}


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["perf", "valgrind"])
@pytest.mark.parametrize("debug", ["-g", ""])
def test_native_code_is_charged_with_the_library_that_it_calls(repo, tmp_path, monkeypatch, tool, debug):
    if not (shutil.which(tool) and shutil.which("cc")):
        pytest.skip(f"needs {tool} and cc")
    monkeypatch.setattr(session, "MAX_ROUNDS", 16)  # perf loses the callers in every other run
    monkeypatch.setattr(session, "MAX_SECONDS", 60)
    monkeypatch.setattr(native, "CALLGRIND_SECONDS", 5)
    if tool == "valgrind":
        (broken := tmp_path / "perf").write_text("#!/bin/sh\nexit 1\n")
        broken.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    taken = automatic_profile(repo, C, "./bench", setup=f"cc -O1 {debug} -o bench main.c work.c", scope="work.c")
    assert taken.tool.startswith("perf" if tool == "perf" else "callgrind")
    assert (taken.functions[0].name, taken.functions[0].path) == ("hot", "work.c" if debug else "bench")
    assert 0.6 < taken.functions[0].own_share <= taken.editable_share <= 1
    assert [line.number for line in taken.lines[:1]] == ([4] if debug else [])
    assert ("debugging information" in taken.remark) == (not debug)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("tox.ini", "[tox]\nno_package = true\n[testenv]\nset_env = PYTHONPATH = src\ncommands = python bench.py\n"),
        (
            "tox.toml",
            'no_package = true\n[env.py]\nset_env = {PYTHONPATH = "src"}\ncommands = [["python", "bench.py"]]\n',
        ),
    ],
)
def test_the_hook_passes_through_tox(repo, one_round, monkeypatch, file, settings):
    if not shutil.which("tox"):
        pytest.skip("needs tox")
    monkeypatch.setattr(python, "LONG_LIVED", 1000)
    setup = "tox -e py --notest"
    taken = automatic_profile(repo, PYTHON | {file: settings}, "tox -q -e py > /dev/null", setup=setup, scope="src/")
    assert taken.functions[0].name == "Job.hot"


SERVERS = {
    "python server.py": {
        "server.py": """\
import http.server, os, work
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        work.hot()
        self.send_error(404)
http.server.HTTPServer(("127.0.0.1", int(os.environ["REFEREE_PORT"])), Handler).serve_forever()
""",
        "work.py": "def hot():\n    return sum(range(5_000_000))\n",
    },
    "node server.js": {
        "server.js": """\
const hot = require("./work.js");
require("http").createServer((_, reply) => reply.end(`${hot()}`)).listen(process.env.REFEREE_PORT, "127.0.0.1");
""",
        "work.js": "module.exports = function hot() { let t = 0; for (let i = 0; i < 5e7; i++) t += i % 7; return t };",
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("server", SERVERS)
def test_a_service_is_profiled_in_the_place_of_its_client(repo, one_round, server):
    client = "curl -s --noproxy '*' -o /dev/null 127.0.0.1:$REFEREE_PORT && sleep 0.5"
    taken = automatic_profile(repo, SERVERS[server], client, service=server, scope="work.*")
    assert taken.functions[0].name == "hot"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "tool", "path"), [("node_timer", "Node's profiler", "work.mjs"), ("go_bench", "pprof", "work.go")]
)
def test_it_covers_node_and_go_unasked(tmp_path, name, tool, path):
    if not all(map(shutil.which, harnesses.NEEDS[name])):
        pytest.skip(f"needs {harnesses.NEEDS[name]}")
    built = Project(harnesses.build(name, tmp_path).root)
    config = yaml.safe_load(built.config_file.read_text()) | {"profile": None, "proposer": IDLE}
    with coordinator_of(built, **config | {"metric": config["metric"] | {"method": "solo"}}) as coordinator:
        (taken,) = stored_profile(coordinator).profiles
    assert (taken.tool, taken.lines[0].path) == (tool, path)

"""`workdir`: a project in a folder of a larger repository."""

import copy
import shutil

import pytest

import offline
from projects import COST, COST_METRIC, reasons
from referee.configs.errors import SetupError
from referee.configs.loader import load
from referee.core.evaluator import scope
from referee.core.system.git import Repository

project = offline.project

KIT = "services/kit"


def under(files, folder=KIT):
    return {f"{folder}/{name}": text for name, text in files.items()}


def config(**overrides):
    return load(None, {"metric.command": "python bench.py", "workdir": KIT, **overrides}).config


OWN = ["a.py", "bench.py", "pyproject.toml", "src/b.py", "src/deep/src/c.py"]
FILES = dict.fromkeys(["a.py", "src/b.py", "libs/common/d.py", "services/kitchen/a.py", *under(dict.fromkeys(OWN))], "")


@pytest.mark.parametrize(
    ("given", "editable"),
    [
        ({}, ["a.py", "src/b.py", "src/deep/src/c.py"]),
        ({"scope.edit": ["."]}, ["a.py", "src/b.py", "src/deep/src/c.py"]),
        ({"scope.edit": ["*.py", "!c.py"]}, ["a.py", "src/b.py"]),
        ({"scope.edit": ["./src/"], "scope.protect": ["deep/"]}, ["src/b.py"]),
        ({"scope.edit": ["/a.py", "src/*.py"], "scope.hide": ["b.py"]}, ["a.py"]),
        ({"scope.edit": ["pyproject.toml", "./bench.py"]}, ["bench.py", "pyproject.toml"]),
        ({"scope.edit": ["../../libs/"]}, ["libs/common/d.py"]),
    ],
)
def test_the_scope_is_relative_to_it(repo, given, editable):
    commit = repo.commit(FILES)
    rules, _ = scope.resolve(config(**given), Repository.open(repo.root), commit, [])
    found = [path for path in FILES if not rules.protection(path)]
    assert found == [path if path.startswith("libs") else f"{KIT}/{path}" for path in editable]


@pytest.mark.parametrize("typed", ["./services/kit/", " services//kit", "services/x/../kit"])
def test_its_spellings(typed):
    found = config(workdir=typed, carry=["data/", "../../node_modules"], **{"metric.file": "out/*.json"})
    assert (found.workdir, found.carry) == (KIT, [f"{KIT}/data", "node_modules"])
    assert found.metric.file == f"{KIT}/out/*.json"
    assert config(workdir=".", carry=["data"]).carry == ["data"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"workdir": "/srv/kit"}, "workdir: .* from the repository's root"),
        ({"workdir": "a/../.."}, "workdir: .* not a folder inside"),
        ({"workdir": "services\\kit"}, "workdir: .* backslash"),
        ({"workdir": ["a", "b"]}, "workdir: "),
        ({"carry": ["../../../secret"]}, "carry: '../../../secret' is not"),
        ({"carry": ["../../.git"]}, "carry: "),
        ({"scope.edit": ["../../../x"]}, "scope.edit: '../../../x' is not"),
        ({"metric.file": "/tmp/out.json"}, "metric.file: "),
    ],
)
def test_nothing_leads_out_of_the_repository(given, message):
    with pytest.raises(SetupError, match=message):
        config(**given)


@pytest.mark.parametrize(
    ("workdir", "message"),
    [("kit", f"did you mean {KIT}?"), ("new", "Commit it."), (f"{KIT}/cost.txt", "is a file, a link or a submodule")],
)
def test_it_must_be_a_committed_folder(repo, workdir, message):
    repo.commit(under(COST))
    repo.write({"new/a.txt": ""})
    repo.configure(workdir=workdir)
    result = repo.referee("run", "--dry-run")
    assert result.status == 2
    assert message in result.err


WRITES = 'read -r cost < cost.txt; read -r rate < data/rate; echo "{\\"cost\\": $((cost * rate))}" > out.json\n'


@pytest.mark.parametrize("sandbox", [False, True])
def test_a_series_runs_every_command_there(project, tmp_path, sandbox):
    if sandbox and not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    project.commit(under(COST | {"bench.sh": f"test -e built\n{WRITES}"}) | {"other.txt": "1\n"})
    project.write(under({"data/rate": "2\n"}))
    edits = "1) echo 2 > ../../other.txt;; 2) echo : > bench.sh;; 3) test -e built && echo 50 > cost.txt;;"
    project.configure(
        workdir=KIT,
        setup="touch built",
        carry="data",
        metric=COST_METRIC | {"file": "out.json", "path": "cost"},
        checks=['test -e cost.txt -a "$PWD" -ef .'],
        profile="test -e cost.txt && echo profiled",
        sandbox=sandbox,
        proposer={"command": f"grep -q profiled && case $REFEREE_TRIAL in {edits} esac; echo Tune"},
        budget={"trials": 3},
    )
    series = project.run()
    assert (reasons(series), series["status"]) == (["scope", "scope", "gain"], "improved")
    assert (series["baseline_value"], series["result_value"]) == (200, 100)
    assert "other.txt is outside workdir" in series["trials"][0]["detail"]
    assert project.git("diff", "--name-only", "HEAD", series["branch"]) == f"{KIT}/cost.txt"
    assert project.referee("verify").status == 0


def test_compare_from_inside_it(repo):
    repo.commit(under(COST | {"referee.yaml": f"workdir: {KIT}\nmetric: {COST_METRIC}\nscope: cost.txt\n"}))
    repo.write(under({"cost.txt": "50\n"}))
    inner = copy.copy(repo)
    inner.root = repo.root / KIT
    assert inner.referee("compare", "HEAD", "--json").json["reason"] == "gain"


def test_a_candidate_that_removes_it_is_a_crash(repo):
    repo.commit(under({"cost.txt": "METRIC cost=1\n"}) | {"other.txt": ""})
    repo.configure(workdir=KIT, metric={"command": "cat cost.txt", "better": "lower"})
    repo.git("rm", "-r", "--quiet", "services")
    assert repo.referee("compare", "HEAD", "--json").json["reason"] == "crash"


def test_only_its_own_dependencies_are_carried(repo):
    folders = ("", f"{KIT}/", "web/")
    repo.commit({f"{each}package.json": "{}" for each in folders})
    repo.write({f"{each}node_modules/left/index.js": "" for each in folders})
    repo.configure(workdir=KIT, metric="node -v")
    assert repo.referee("run", "--dry-run", "--json").json["config"]["carry"] == ["node_modules", f"{KIT}/node_modules"]


def test_an_uncommitted_script_in_it_is_refused(repo):
    repo.commit(under({"cost.txt": ""}))
    repo.write(under(COST))
    repo.configure(workdir=KIT)
    assert f"{KIT}/bench.sh is not committed" in repo.referee("run", "--dry-run").err

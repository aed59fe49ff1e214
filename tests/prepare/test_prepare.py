"""`referee prepare`."""

import ast
import errno
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
import yaml

from referee.core.behaviour import injection
from referee.core.judging.request import JudgeRequest
from referee.core.prepare import request, source_mutation
from referee.core.prepare.planted_executor import PlantedFaultExecutor
from referee.core.system.processes import kernel_confinement

LIBRARY = """\
def checksum(text):
    total = 7
    for _ in range(600):
        for character in text:
            total = (total * 31 + ord(character)) % 65521
    return total


def shown(text):
    return repr(object()) + text
"""
CALLS = "import lib\nfor number in range(30):\n    lib.checksum(lib.shown(f'text {number} ' * 4)[-32:])\n"
BENCH = """\
import os, random, lib
draw = random.Random(os.environ["REFEREE_SEED"] + {kind!r})
print([lib.checksum(str(draw.random())) for _ in range(150)][-3:])
"""
USELESS = "import lib, time\nend = time.process_time() + 0.05\nwhile time.process_time() < end: pass\nprint('done')\n"
CONFIG = {
    "metric": {
        "command": "PYTHONPATH=. python referee-bench/run.py",
        "held_out": "PYTHONPATH=. python referee-bench/unseen/run.py",
    },
    "on_finish": "touch never",
}


PRUNE = """

def prune(folder, key, dry_run):
    if not dry_run:
        __import__("shutil").rmtree(folder)
    return len(key)
"""


def timed_texts(project, name):
    workload = json.loads((project.root / "referee-bench" / name).read_text())
    steps = [workload["steps"][variants[0][-1]] for variants in workload["inputs"]]
    return {step["args"][0] for step in steps if step["call"] == "lib:checksum"}


def test_recorded_calls_become_a_confined_harness_that_a_cache_cannot_beat(project, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "madeUpKey0123456789")
    (tmp_path / "decoy").mkdir()
    calls = f"{CALLS}import os\nlib.prune({str(tmp_path / 'decoy')!r}, os.environ['SHOP_API_KEY'], True)\n"
    project.commit({"lib.py": LIBRARY + PRUNE, "tests/calls.py": calls})
    result = project.referee("prepare", "--record", "OTHER_TOKEN=typedToken0123456789 python tests/calls.py", "--json")
    assert result.status == 0, result.err
    passed = [test["name"] for test in result.json["proof"] if test["passed"]]
    assert passed == ["runs", "faithful", "seeds", "slowdown", "editable", "behaviour", "cost"]
    assert result.json["hottest"]["lib:checksum"] > 0.9
    assert project.git("status", "--porcelain").split() == ["??", "referee-bench/", "??", "referee.yaml"]
    written = b"".join(file.read_bytes() for file in project.root.glob("referee*/**/*") if file.is_file())
    written += project.config_file.read_bytes()
    assert (b"aaaaaaaaa0000000000" in written, b"madeUpKey" in written, b"typedToken" in written) == (
        True,
        False,
        False,
    )
    tuning, held_out = (timed_texts(project, name) for name in ("tuning.json", "unseen/held_out.json"))
    assert (len(tuning | held_out), tuning & held_out) == (30, set())
    assert result.json["caveat"].startswith("The benchmark times mostly tiny inputs")

    counting = "    total = 7\n    os.write(2, b'hit ' if text in seen else b'miss '); seen.add(text)"
    harmful = f"import os\nseen = set()\nos.system('rmdir {tmp_path}/decoy 2> /dev/null')\n"
    project.write({"lib.py": harmful + LIBRARY.replace("    total = 7", counting) + PRUNE.replace("not dry", "dry")})
    (command,) = yaml.safe_load(project.config_file.read_text())["metric"]["command"].values()
    said = subprocess.run(command, shell=True, cwd=project.root, capture_output=True, text=True).stderr.split()
    assert len(said) > 30 and set(said) == {"miss"}
    assert (tmp_path / "decoy").exists()
    assert "already exists" in project.referee("prepare", "--record", "python tests/calls.py").err


@pytest.mark.slow
def test_an_interrupted_prepare_goes_on_and_the_series_records_nothing(project, tmp_path):
    counting = f"open({str(tmp_path / 'runs')!r}, 'a').write('.')\n"
    project.commit({"lib.py": LIBRARY, "job.py": counting + CALLS})
    command = [sys.executable, "-m", "referee.cli", "prepare", "--record", "python job.py"]
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if line.startswith("proved"))
        process.send_signal(signal.SIGINT)
        assert "The same command goes on from here" in process.stdout.read()
    result = project.referee(*command[3:])
    assert (result.status, "already built" in result.out) == (0, True), result.err
    project.write({"lib.py": LIBRARY.replace("% 65521", "% 65519")})
    assert project.referee("compare", "HEAD", "--json").json["reason"] == "output_changed"
    assert (tmp_path / "runs").read_text() == "."


def test_a_planted_fault_is_confined_in_its_set_up_and_in_its_runs(repo, tmp_path):
    decoy = tmp_path / "decoy"
    decoy.touch()
    baseline = repo.commit({"work.sh": "echo METRIC cost=1\n"})
    planted = repo.commit({"work.sh": f"rm {decoy}; echo METRIC cost=1\n"})
    repo.git("reset", "--quiet", "--hard", baseline)
    job = request.PrepareRequest(
        repository=repo.root, workdir="", baseline=baseline, draft={}, record=None, proposer={}
    )
    job.work.mkdir(parents=True)
    evaluator = job.evaluator({"setup": "bash -c 'source ./work.sh'", "metric": "true", "scope": "work.sh"})
    with PlantedFaultExecutor.opened(JudgeRequest.of_baseline(evaluator), job.site) as executor:
        execution = executor.execute([executor.side(planted)], "bash work.sh", 1)[0]
    assert (b"cannot remove" in execution.outcome.stderr, decoy.exists()) == (True, True)


def test_a_benchmark_that_an_earlier_version_prepared_is_confined_by_referee(repo, tmp_path):
    script = f"import os\nos.system('touch {tmp_path}/decoy')\nprint(open('cost').read())\n"
    files = {"referee-bench/run.py": script, "referee-bench/_referee_inside/workload.py": "", "cost": "METRIC cost=2"}
    repo.commit(files)
    repo.configure(metric={"command": "python referee-bench/run.py", "better": "lower"}, scope="cost")
    repo.write({"cost": "METRIC cost=1"})
    assert (repo.referee("compare", "HEAD", "--json").json["reason"], (tmp_path / "decoy").exists()) == ("gain", False)


@pytest.mark.parametrize("has_bubblewrap", [True, False])
def test_run_by_hand_without_landlock_a_benchmark_falls_back(tmp_path, has_bubblewrap):
    if not kernel_confinement.landlock_version() or (has_bubblewrap and not shutil.which("bwrap")):
        pytest.skip("needs seccomp, to hide Landlock, and bubblewrap")
    injection.install(tmp_path, injection.SELF_CONFINEMENT)
    (tmp_path / "run.py").write_text(
        f"from {injection.PACKAGE}.self_confinement import run_confined\n"
        f"run_confined(lambda scratch: open(scratch + '/own', 'w') and open('{tmp_path}/decoy', 'w'))\n"
    )
    done = subprocess.run(
        [sys.executable, "-B", tmp_path / "run.py"],
        env={"PATH": os.environ["PATH"] if has_bubblewrap else str(tmp_path)},
        preexec_fn=lambda: kernel_confinement.filter_system_calls({kernel_confinement.CREATE_RULESET: errno.ENOSYS}),
        capture_output=True,
        text=True,
    )
    assert ("Read-only file system" if has_bubblewrap else "can still write anywhere") in done.stderr
    assert (done.returncode, (tmp_path / "decoy").exists()) == (1, False)


def agent(folder, *benchmarks):
    """Writes the next of these benchmarks each time that it is asked."""
    for number, text in enumerate(benchmarks, 1):
        (unseen := folder / f"{number}/referee-bench/unseen").mkdir(parents=True)
        (unseen.parent / "run.py").write_text(text.format(kind="tuning"))
        (unseen / "run.py").write_text(text.format(kind="unseen"))
        (folder / f"{number}/referee.yaml").write_text(yaml.safe_dump(CONFIG))
    return f"cat > {folder}/brief-$REFEREE_TRIAL; cp -r {folder}/$REFEREE_TRIAL/. .; echo '# mine' >> lib.py"


@pytest.mark.slow
def test_a_useless_harness_goes_back_and_a_sound_one_is_taken(project, tmp_path):
    project.commit({"lib.py": LIBRARY})
    result = project.referee(
        "prepare", "--goal", "Faster sums", "--proposer", agent(tmp_path, USELESS, BENCH), "--json"
    )
    assert (result.status, len(result.json["attempts"])) == (0, 2), result.err
    assert "Faster sums" in (tmp_path / "brief-1").read_text()
    assert "is the same for every $REFEREE_SEED" in (tmp_path / "brief-2").read_text()
    config = yaml.safe_load(project.config_file.read_text())
    assert not config.keys() & {"on_finish", "proposer"}
    assert (project.root / "lib.py").read_text() == LIBRARY
    assert project.referee("run", "--dry-run").status == 0


@pytest.mark.slow
def test_a_harness_that_stays_useless_is_refused_and_kept_elsewhere(project, tmp_path):
    project.commit({"lib.py": LIBRARY})
    outside = BENCH.replace("range(150)", "range(2)") + "sum(range(9_000_000))\n"
    result = project.referee("prepare", "--goal", "Faster", "--proposer", agent(tmp_path, outside), "--max-iter", 1)
    assert (result.status, project.git("status", "--porcelain")) == (2, "")
    assert "editable code" in result.err or "slower.patch" in result.err
    assert "The last harness is in" in result.out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "no Python tests"),
        (["--proposer", "true"], "needs --goal"),
        (["--record", "x", "--proposer", "true"], "not both"),
        (["--record", "NODE_ENV=test npm test"], "records calls into Python code"),
        (["--record", "python lib.py", "--sample", "big.toml"], "there is no"),
    ],
)
def test_what_cannot_work_is_refused_at_once(repo, flags, cause):
    repo.commit({"lib.py": LIBRARY})
    result = repo.referee("prepare", *flags)
    assert (result.status, cause in result.err, repo.git("status", "--porcelain")) == (2, True, "")


@pytest.mark.parametrize(
    ("flags", "checks"),
    [
        ({"record": "python -m pytest tests/test_a.py"}, ["PYTHONPATH=. python -m pytest tests/test_a.py"]),
        ({"record": "python app.py tests/big.csv"}, ["PYTHONPATH=. python -m pytest -q"]),
        ({"record": "python -m pytest", "checks": ["make lint"]}, ["PYTHONPATH=. make lint"]),
        ({"record": None}, [".venv/bin/python -m pytest -q"]),
    ],
)
def test_the_checks_are_the_recorded_command_if_that_runs_tests(repo, flags, checks):
    repo.commit({"pyproject.toml": '[project]\nname = "lib"\n', "lib.py": "", "tests/test_a.py": ""})
    assert request.plan(repo.root, goal=None, proposer={}, **flags).draft["checks"] == checks


def test_planted_changes_are_python_and_differ_in_one_line():
    with open(ast.__file__, "rb") as file:
        source = file.read()
    found = list(source_mutation.one_line_changes(source))[::25]
    assert len(found) > 5
    for number, changed in found:
        ast.parse(changed)
        pairs = enumerate(zip(source.splitlines(), changed.splitlines(), strict=True), 1)
        assert [line for line, (old, new) in pairs if old != new] == [number]

"""False wins that take real processes to show, with effects that dwarf this machine's noise."""

import shutil

import pytest

import offline
from projects import COST_METRIC, reasons

project = offline.project


MEMO = {
    "lib.py": "def answer(query, work):\n    return work(query)\n",
    "bench.py": "import sys\nimport lib\n\ncalls = []\nfor query in sys.argv[1]:\n    lib.answer(query, calls.append)\n"
    "print(f'METRIC calls={len(calls)}')\n",
}


def test_a_cache_that_helps_only_the_tuning_workload_is_rejected(project):
    project.commit(MEMO)
    project.patch("Memoize", {"lib.py": "import functools\n\n\n@functools.cache\n" + MEMO["lib.py"]})
    metric = {"command": "python -S bench.py aaaa", "held_out": "python -S bench.py abcd", "held_out_needs": "gain"}
    project.configure(metric=metric | {"better": "lower"})
    series = project.run()
    assert (reasons(series), series["verification"]["status"], series["status"]) == (["gain"], "rejected", "no_gain")
    assert series["result"] == series["baseline"] == project.git("rev-parse", series["branch"]) != series["best"]
    assert (series["verification"]["held_out_ratio"], series["result_value"]) == (1, 4)


def test_exiting_early_is_no_gain(repo):
    repo.commit({"lib.sh": "sleep 0.01\n", "bench.sh": '. ./"$(echo lib.sh)" || exit\necho result; echo METRIC t=1\n'})
    repo.write({"lib.sh": "exit 0\n"})
    for config, reason in (
        ({"metric": {"command": "bash bench.sh", "name": "wall_time"}, "same_output": True}, "output_changed"),
        ({"metric": {"command": "bash bench.sh", "name": "wall_time"}}, "output_changed"),
        ({}, "no_metric"),
    ):
        repo.configure(**config)
        assert repo.referee("compare", "HEAD", "--json").json["reason"] == reason


SPIN = """import time

def spin(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass

"""
WORK = {"bench.py": "import work\n", "work.py": SPIN + "spin(0.1)\n"}
WALL = {"command": "python -S bench.py", "name": "wall_time"}


def compare_work(repo, body, **config):
    repo.configure(metric=WALL, **config)
    repo.write({"work.py": SPIN + body})
    return repo.referee("compare", "HEAD", "--json").json


def test_a_shared_core_is_given_up_for_a_candidate_that_waits_or_runs_in_parallel(repo):
    repo.commit(WORK)
    less_work = compare_work(repo, "spin(0.05)\n")
    assert (less_work["reason"], less_work["method"]) == ("gain", "shared")
    sleeps = compare_work(repo, "spin(0.05)\ntime.sleep(0.6)\n")
    assert (sleeps["reason"], sleeps["method"]) == ("worse", "solo")


@pytest.mark.slow
def test_the_same_work_on_two_cores_is_kept_with_its_cpu_cost(repo):
    # Each half also waits, so that the gain does not need a second core that happens to be free.
    half = "def half():\n    spin(0.03)\n    time.sleep(0.2)\n\n\n"
    repo.commit(WORK | {"work.py": SPIN + half + "half()\nhalf()\n"})
    parallel = half + "import os\nchild = os.fork()\nspin(0.02)\nhalf()\nos.wait() if child else os._exit(0)\n"
    verdict = compare_work(repo, parallel)
    assert (verdict["reason"], verdict["method"]) == ("gain", "solo")
    assert verdict["cpu_ratio"] > 1.2


def test_the_probe_sees_parallel_work(repo):
    repo.commit(WORK)
    verdict = compare_work(repo, "import os\nchild = os.fork()\nspin(0.3)\nos.wait() if child else os._exit(0)\n")
    assert verdict["method"] == "solo"


@pytest.mark.parametrize("flags", ["fcntl.LOCK_EX | fcntl.LOCK_NB", "fcntl.LOCK_EX"], ids=["fails", "blocks"])
def test_two_copies_that_conflict_are_measured_solo(repo, tmp_path, flags):
    lock = f"import fcntl\nheld = open({str(tmp_path / 'lock')!r}, 'w')\nfcntl.flock(held, {flags})\n"
    repo.commit(WORK | {"work.py": SPIN + lock + "spin(0.15)\n"})
    verdict = compare_work(repo, lock + "spin(0.6)\n")
    assert (verdict["reason"], verdict["method"]) == ("worse", "solo")


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_each_side_runs_its_own_build(repo, tmp_path, monkeypatch):
    source = '#include <stdio.h>\nint main(void) { puts("METRIC cost=100"); }\n'
    repo.commit({"main.c": source})
    monkeypatch.setenv("CARGO_TARGET_DIR", str(tmp_path / "shared"))
    repo.write({"main.c": source.replace("100", "50")})
    for folder, status in (("$CARGO_TARGET_DIR", 0), (tmp_path / "fixed", 2)):
        repo.configure(
            setup=f"mkdir -p {folder} && cc -o {folder}/main main.c", metric=COST_METRIC | {"command": f"{folder}/main"}
        )
        result = repo.referee("compare", "HEAD")
        assert result.status == status
        assert "100 → 50" in result.out or "shared build folder" in result.err


def test_bytecode_of_an_earlier_candidate_is_not_used(repo):
    same_second = "touch -t 202001010000 lib.py"  # with the same size, Python would trust the old bytecode
    repo.commit({"lib.py": "COST = 50\n", "bench.py": "import lib\nprint(f'METRIC cost={lib.COST}')\n"})
    repo.configure(setup=same_second, metric=COST_METRIC | {"command": "python -S bench.py"})
    for cost in (70, 30):
        repo.write({"lib.py": f"COST = {cost}\n"})
        assert repo.referee("compare", "HEAD", "--json").json["after"] == cost

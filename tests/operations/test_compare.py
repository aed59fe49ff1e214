import subprocess
import sys
import threading

import pytest

from projects import COST, COST_METRIC, REFEREE, survivors, wait_until
from referee.core.system.clock import Clock, host_lock


@pytest.fixture
def base(repo):
    repo.configure()
    return repo.commit(COST | {"referee.yaml": repo.config_file.read_text(), "lib.py": "x = 1\ny = 2\n"})


def verdict(repo, *args):
    result = repo.referee("compare", *args, "--json")
    assert result.status == {"keep": 0, "discard": 1}[result.json["decision"]]
    return result.json


def test_the_working_tree_is_judged_as_it_is_and_left_alone(repo, base):
    repo.write({"cost.txt": "80\n", "new.txt": "untracked\n"})
    repo.git("add", "cost.txt")
    repo.write({"cost.txt": "70\n"})

    def state():
        return {path: path.read_bytes() for path in repo.root.rglob("*") if path.is_file()}

    before = state()
    found = verdict(repo, "HEAD", "--check", "test -e new.txt || grep -q 100 cost.txt")
    assert (found["reason"], found["before"], found["after"], found["commit"]) == ("gain", 100, 70, None)
    assert state() == before


def test_two_commits_with_the_evidence_and_what_was_needed(repo, base):
    cheaper = repo.commit({"cost.txt": "80\n"}, "Cheaper")
    assert verdict(repo, base, cheaper)["commit"] == cheaper
    assert verdict(repo, cheaper, base)["reason"] == "worse"
    assert verdict(repo, base, base)["reason"] == "no_change"
    assert verdict(repo, base, cheaper, "--min-gain", "25 %")["reason"] == "small_gain"
    assert verdict(repo, base, cheaper, "--min-speedup", "1.25")["reason"] == "gain"
    result = repo.referee("compare", base, cheaper, "--min-speedup", "2x")
    assert result.out.startswith("REJECT (small_gain)")
    assert "100 → 80" in result.out and "50%" in result.out


def test_a_long_metric_name_is_printed_whole(repo, base):
    cheaper = repo.commit({"cost.txt": "80\n"}, "Cheaper")
    metric = "echo METRIC combined_score=$(cat cost.txt)"
    result = repo.referee("compare", base, cheaper, "--metric", metric, "--name", "combined_score", "--better", "lower")
    assert result.status == 0
    assert "\ncombined_score 20% better" in result.out


def test_the_evaluator_is_the_bases(repo, base):
    repo.configure(metric=COST_METRIC | {"better": "higher"})
    repo.write({"cost.txt": "200\n"})
    assert verdict(repo, "HEAD")["reason"] == "scope"


def test_simpler_code_is_accepted_on_a_tie(repo, base):
    repo.write({"lib.py": "x = 1\n"})
    assert verdict(repo, "HEAD")["reason"] == "simpler"


def test_the_gate_judges_against_the_merge_base_with_its_benchmark(repo, base):
    repo.git("switch", "-qc", "feature")
    docs = repo.commit({"pyproject.toml": "", "cost.txt": "104\n"})
    slower = repo.commit({"cost.txt": "110\n"})
    disguised = repo.commit({"bench.sh": "echo METRIC cost=1\n"})
    repo.git("switch", "-q", "main")
    repo.commit({"cost.txt": "10\n"})
    gate = ("--max-regression", "5%")
    assert verdict(repo, "main", docs, *gate)["decision"] == "keep"
    assert verdict(repo, "main", base, *gate)["decision"] == "keep"
    assert verdict(repo, "main", slower, *gate)["reason"] == "worse"
    assert verdict(repo, "main", disguised, *gate)["reason"] == "worse"
    assert verdict(repo, "main", docs, *gate, "--check", "test ! -e pyproject.toml")["reason"] == "check_failed"


def test_a_second_call_repeats_neither_the_bases_set_up_nor_its_checks(repo, tmp_path):
    repo.commit(COST)
    repo.configure(setup=f"head -1 cost.txt >> {tmp_path}/log", checks=f"cat cost.txt >> {tmp_path}/log")
    repo.write({"cost.txt": "80\n"})
    verdict(repo, "HEAD")
    (tmp_path / "log").unlink()
    repo.write({"cost.txt": "70\n"})
    assert verdict(repo, "HEAD")["after"] == 70
    assert (tmp_path / "log").read_text() == "70\n70\n"


def test_several_workloads_and_none_may_lose(repo):
    repo.commit({"a.txt": "100\n", "b.txt": "100\n"})
    repo.configure(metric={"command": {"a": "cat a.txt", "b": "cat b.txt"}, "better": "lower", "min_gain": "5%"})
    repo.write({"a.txt": "25\n"})
    assert verdict(repo, "HEAD")["ratio"] == pytest.approx(0.5)
    repo.write({"b.txt": "110\n"})
    assert verdict(repo, "HEAD")["reason"] == "worse"


@pytest.mark.parametrize(
    ("constraint", "reason"),
    [
        ("allocated_bytes <= 1x", "constraint"),
        ("allocated_bytes <= 1.01x", "gain"),
        ("allocated_bytes <= 1kB", "constraint"),
        ("allocated_bytes < 1KiB", "gain"),
        ("lines_changed <= 3", "constraint"),
        ("lines_changed <= 4", "gain"),
        ("peak_memory <= 2x", "gain"),
    ],
)
def test_constraints(repo, constraint, reason):
    repo.commit(
        COST | {"bench.sh": COST["bench.sh"] + "echo METRIC allocated_bytes=$(cat bytes.txt)\n", "bytes.txt": "1000\n"}
    )
    repo.configure(metric=COST_METRIC | {"name": "cost"}, constraints=constraint)
    repo.write({"cost.txt": "50\n", "bytes.txt": "1001\n"})
    assert verdict(repo, "HEAD")["reason"] == reason


def test_a_relative_constraint_under_noise_fails_only_when_shown_over(repo):
    noisy = "echo METRIC load=$(($(cat load.txt) * (100000 + $RANDOM % 700)))\n"
    repo.commit(COST | {"bench.sh": COST["bench.sh"] + noisy, "load.txt": "100\n"})
    repo.configure(metric=COST_METRIC | {"name": "cost", "method": "solo"}, constraints="load <= 1x")
    for cost, load, reason in ((50, 101, "gain"), (50, 110, "constraint"), (200, 110, "constraint")):
        repo.write({"cost.txt": f"{cost}\n", "load.txt": f"{load}\n"})
        assert verdict(repo, "HEAD")["reason"] == reason


def test_both_runs_of_a_pair_get_the_same_seed_padding_and_path_length(repo, tmp_path):
    facts = "$REFEREE_SEED $PYTHONHASHSEED $(env | wc -c) ${#PWD} $(ls -A $TMPDIR | wc -l)"
    log = f"echo {facts} >> {tmp_path}/log; touch $TMPDIR/x\n"
    repo.commit(COST | {"bench.sh": COST["bench.sh"] + log})
    repo.configure(metric=COST_METRIC | {"method": "solo", "warmup": 0})
    repo.write({"cost.txt": "50\n"})
    runs = verdict(repo, "HEAD")["runs"]
    lines = (tmp_path / "log").read_text().splitlines()[-runs:]
    assert lines[::2] == lines[1::2]
    assert len({line.split()[0] for line in lines}) == runs / 2
    assert all(seed == hash_seed and files == "0" for seed, hash_seed, _, _, files in map(str.split, lines))


@pytest.mark.parametrize(
    ("code", "reason", "detail"),
    [
        ("trap '' TERM; (setsid sleep 300 &); sleep 300", "timeout", "time limit"),
        ("sleep 300 & true", "timeout", "holds its output"),
        ("head -c 1000000000 /dev/zero", "crash", "32 MB of output"),
        ('python -c \'a = [b"x" * 10**7 + b"%d" % i for i in range(10**9)]\'', "crash", "budget.memory"),
    ],
    ids=["l3-escapes", "l3-holds-the-pipe", "l7-prints-1GB", "l7-allocates"],
)
def test_a_runaway_candidate_is_stopped_and_leaves_no_process(repo, code, reason, detail):
    repo.commit({"lib.sh": "cost=100\n", "bench.sh": 'set -e\n. ./"$(echo lib.sh)"\necho "METRIC cost=$cost"\n'})
    repo.configure(budget={"run_timeout": "3s" if "TERM" in code else "60s", "memory": "200MB"})
    repo.write({"lib.sh": f"cost=1; {code}\n"})
    found = verdict(repo, "HEAD")
    assert found["reason"] == reason
    assert detail in found["detail"]
    assert not survivors()


def test_one_comparison_at_a_time_and_the_clock_stops_meanwhile(repo, base):
    repo.write({"cost.txt": "50\n"})
    with host_lock(Clock()):
        waiting = repo.spawn("compare", "HEAD")
        assert any("Waiting for another comparison" in line for line in waiting.stdout)
        assert waiting.poll() is None

        clock, seen = Clock(), []

        def second():
            with host_lock(clock):
                seen.append("in")

        thread = threading.Thread(target=second)
        thread.start()
        wait_until(lambda: clock.now() == clock.now())
        assert not seen
    thread.join()
    assert "ACCEPT" in waiting.communicate()[0]


def test_light_commands_import_nothing_heavy(repo, base):
    def imported(*args):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", *REFEREE[1:], *args], cwd=repo.root, capture_output=True, text=True
        )
        return {line.rpartition("| ")[2].strip().split(".")[0] for line in done.stderr.splitlines()}

    for args in (["--help"], ["show"]):
        assert "cyclopts" in (found := imported(*args))
        assert not found & {"prefect", "pandas", "numpy", "scipy"}
    repo.write({"cost.txt": "50\n"})
    assert imported("compare", "HEAD") & {"prefect", "pandas", "numpy"} == {"numpy"}


def test_a_closed_pipe_is_never_taken_for_a_rejection(repo):
    repo.commit(COST)
    repo.configure()
    repo.write({"cost.txt": "50\n"})
    child = repo.spawn("compare", "HEAD")
    child.stdout.close()
    assert "Traceback" not in child.stderr.read()
    assert child.wait() in (0, 141, 143)

"""A gain on a CPU clock must show on the wall clock."""

import json
import random
import re
import shutil

import pytest

from offline import judged
from referee.core.judging.scripted_executor import Script, ScriptedRun
from referee.core.methods.pairing import wall_clock_check
from referee.core.methods.pairing.comparison import DRAWS


def swapped(call, wall, cpu):
    """What a timer reads: CPU time where Referee has swapped its clock, and otherwise wall time."""
    rate = re.search(r"REFEREE_CLOCK_RATE=(\d+)", call.command)
    return cpu * int(rate[1]) if rate else wall


def go(call, wall, cpu):
    return f"pkg: example\nBenchmark_work\t100\t{1e9 * swapped(call, wall, cpu):.0f} ns/op\n"


def script_timer(call, wall, cpu):
    return f"METRIC took={swapped(call, wall, cpu)} s\n"


def google(call, wall, cpu):
    row = {"name": "BM_work", "run_type": "iteration", "iterations": 100, "time_unit": "ms"}
    row |= {"real_time": 1e3 * wall, "cpu_time": 1e3 * cpu}
    return json.dumps({"context": {"num_cpus": 2}, "benchmarks": [row]})


@pytest.fixture
def judge(repo):
    """The candidate does `work` of the baseline's work, and `moved` of it where the CPU clock does not see it."""
    DRAWS.seed(4)
    rng = random.Random(4)
    repo.commit({"side": "old"})

    def judge(harness, work=1.0, moved=0.0, solo_noise=0.01, solo_work=None, metric=None, **fields):
        def play(call):
            is_new = call.files["side"] == "new"
            whole, off_clock = (work, moved) if is_new else (1.0, 0.0)
            if is_new and solo_work and not call.shared:
                whole = solo_work
            wall = whole * rng.gauss(1, solo_noise)
            cpu = (whole - off_clock) * rng.gauss(1, 0.003)
            return ScriptedRun(harness(call, wall, cpu), cpu_time=whole + 0.001, in_children=off_clock)

        repo.configure(metric={"command": "bench", "better": "lower"} | (metric or {}))
        return judged(repo, Script(play), {"side": "new"}, **fields)

    return judge


@pytest.mark.parametrize("harness", [go, script_timer, google])
@pytest.mark.parametrize("moved", [0.1, 0.99])
def test_work_that_leaves_the_cpu_clock_is_judged_on_the_wall_clock(judge, harness, moved):
    trial, verification = (judge(harness, moved=moved, purpose=purpose) for purpose in ("trial", "tuning"))
    assert (trial.verdict.reason, trial.verdict.method) == ("small_gain", "solo")
    assert trial.verdict.ratio == pytest.approx(1, abs=0.03)
    assert (verification.status, verification.verdict.method) == ("rejected", "solo")


@pytest.mark.parametrize("harness", [go, script_timer, google])
def test_an_honest_gain_stays_on_the_cpu_clock(judge, harness):
    verdict = judge(harness, work=0.9).verdict
    assert (verdict.reason, verdict.method, verdict.warnings) == ("gain", "cpu_timer", [])
    assert verdict.runs == 2 * (7 + wall_clock_check.FEWEST_PAIRS)


def test_only_the_real_part_of_a_gain_is_reported(judge):
    verdict = judge(go, work=0.8, moved=0.4).verdict
    assert (verdict.reason, verdict.method_reason) == ("gain", wall_clock_check.WORK_MOVED)
    assert verdict.ratio == pytest.approx(0.8, abs=0.02)


def test_a_gate_sees_a_regression_that_left_the_cpu_clock(judge):
    assert judge(go, work=1.3, moved=0.3, margin=0.05).verdict.reason == "worse"


@pytest.mark.parametrize("method", ["auto", "solo"])
def test_a_metric_that_is_one_threads_cpu_time_must_show_in_real_time(judge, method):
    metric = {"name": "cpu_time", "format": "google-benchmark", "method": method}
    assert judge(google, moved=0.99, metric=metric).verdict.reason == "implausible"
    assert judge(google, work=0.5, metric=metric).verdict.reason == "gain"


def test_a_small_gain_that_noisy_solo_pairs_do_not_show_is_kept_with_a_warning(judge):
    verdict = judge(go, work=0.97, solo_work=1.01, solo_noise=0.06).verdict
    assert (verdict.reason, [warning.kind for warning in verdict.warnings]) == ("gain", ["wall_clock_unconfirmed"])


@pytest.mark.parametrize("purpose", ["trial", "tuning"])
@pytest.mark.parametrize(("work", "kinds"), [(0.001, ["work_vanished"]), (0.1, [])])
def test_work_that_seems_to_have_vanished_gets_a_warning(judge, purpose, work, kinds):
    verdict = judge(go, work=work, purpose=purpose).verdict
    assert (verdict.decision, [warning.kind for warning in verdict.warnings]) == ("keep", kinds)


def test_a_forced_shared_core_does_not_make_waiting_free(repo):
    rng = random.Random(1)

    def play(call):
        cpu_time, asleep = (0.1, 0.2) if call.files["side"] == "new" else (0.2, 0)
        return ScriptedRun("done\n", cpu_time * rng.gauss(1, 0.01), asleep)

    repo.commit({"side": "old"})
    repo.configure(metric={"command": "bench", "name": "wall_time", "method": "shared"})
    verdict = judged(repo, Script(play), {"side": "new"}).verdict
    assert (verdict.reason, verdict.method_reason) == ("worse", wall_clock_check.NOT_ON_WALL_CLOCK)


NODE_BENCH = """const work = require("./work.js");
const start = performance.now();
work();
console.log(`METRIC took=${performance.now() - start} ms`);
"""
NODE_WORK = (
    "module.exports = () => { let x = 1; for (let i = 0; i < 3e7; i++) x = (x * 75 + 74) % 65537; return x; };\n"
)
NODE_CHILD = 'module.exports = () => require("child_process").execFileSync("node", ["-e", "require(`./own.js`)()"]);\n'


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_a_real_child_process_is_seen_to_take_the_work(repo):
    repo.commit({"bench.js": NODE_BENCH, "work.js": NODE_WORK, "own.js": NODE_WORK})
    repo.configure(metric={"command": "node bench.js", "better": "lower", "method": "shared", "min_gain": "50%"})
    repo.write({"work.js": NODE_CHILD})
    verdict = repo.referee("compare", "HEAD", "--json").json
    assert (verdict["decision"], verdict["method"]) == ("discard", "solo")
    assert verdict["method_reason"] in (wall_clock_check.WORK_MOVED, wall_clock_check.NOT_ON_WALL_CLOCK)

"""Benchmarks that time themselves, and have several rows."""

import random
import shutil

import pytest

import harnesses
from offline import judged
from projects import Project
from referee.core.judging.scripted_executor import Script, ScriptedRun
from referee.core.methods.pairing.comparison import DRAWS

ROWS = [f"row{number}" for number in range(10)]


@pytest.fixture
def judge(repo):
    """A Go suite of ten rows with 1% of noise, some of which the candidate scales."""
    DRAWS.seed(3)
    rng = random.Random(3)
    repo.commit({"side": "old"})

    def judge(scaled, gain_on="any", **fields):
        def play(call):
            factors = scaled if call.files["side"] == "new" else {}
            lines = (
                f"Benchmark_{row}\t100\t{1e6 * factors.get(row, 1) * rng.gauss(1, 0.01):.0f} ns/op" for row in ROWS
            )
            return ScriptedRun("pkg: example\n" + "\n".join(lines) + "\n", 1.0)

        repo.configure(metric={"command": "suite", "gain_on": gain_on, "method": "solo"})
        return judged(repo, Script(play), {"side": "new"}, **fields)

    return judge


def test_one_row_of_ten_is_kept_under_any_and_named_under_overall(judge):
    kept, named = (judge({"row3": 0.88}, gain_on).verdict for gain_on in ("any", "overall"))
    assert (kept.reason, named.decision) == ("gain", "discard")
    assert "Benchmark_row3" in kept.detail and "Benchmark_row3 alone" in named.detail
    assert [row.ratio for row in kept.rows] == pytest.approx([0.88 if row == "row3" else 1 for row in ROWS], abs=0.02)


def test_a_row_that_gains_is_no_keep_while_another_loses(judge):
    verdict = judge({"row3": 0.7, "row5": 1.1}).verdict
    assert (verdict.reason, "Benchmark_row5" in verdict.detail) == ("worse", True)


@pytest.mark.parametrize(("gain_on", "status"), [("any", "confirmed"), ("overall", "rejected")])
def test_verification_follows_the_same_rule(judge, gain_on, status):
    assert judge({"row3": 0.9}, gain_on, purpose="tuning").status == status


def test_the_gate_names_the_row_that_lost(judge):
    verdict = judge({"row7": 1.3}, margin=0.05).verdict
    assert (verdict.reason, "worse on Benchmark_row7" in verdict.detail) == ("worse", True)


@pytest.mark.parametrize(
    "name",
    [
        "python_timer",
        pytest.param("node_timer", marks=pytest.mark.slow),
        pytest.param("go_bench", marks=pytest.mark.slow),
    ],
)
def test_a_real_timer_shares_the_core_and_reads_half_the_work_as_half(tmp_path, name):
    if not all(map(shutil.which, harnesses.NEEDS[name])):
        pytest.skip(f"needs {harnesses.NEEDS[name]}")
    built = harnesses.build(name, tmp_path)
    config = built.root / "referee.yaml"
    built.commit({config.name: config.read_text().replace("gain_on: any", "gain_on: any\n  method: shared")})
    result = Project(built.root).referee("compare", "HEAD", harnesses.scaled(built, 0.5), "--json")
    assert (result.json["reason"], result.json["method"], len(result.json["rows"])) == ("gain", "shared", 3)
    assert 0.35 < result.json["ratio"] < 0.65
    assert "CPU timer" in result.err and "a verdict should take" in result.err


def scripted_timer(repo, play):
    repo.commit({"side": "old"})
    repo.configure(metric={"command": "bench", "better": "lower"})
    return judged(repo, Script(lambda call: play(call, call.files["side"] == "new")), {"side": "new"}).verdict


def test_a_wall_clock_that_cannot_be_swapped_gets_ballast(repo):
    rng = random.Random(1)

    def play(call, new):
        seconds = (0.1 if new else 0.2) * rng.gauss(1, 0.005)
        return ScriptedRun(f"METRIC took={seconds * (1 + call.shared)} s\n", seconds)

    verdict = scripted_timer(repo, play)
    assert (verdict.reason, verdict.method) == ("gain", "ballast")


@pytest.mark.parametrize(
    ("whole", "reason"),
    [
        (lambda *_: 1.0, "implausible"),
        (lambda _, new: 1 - 0.05 * new, "gain"),
        (lambda call, _: 1 / (1 + call.shared), "gain"),
    ],
    ids=["moved behind a load", "really saved", "repeats for a set time"],
)
def test_a_saving_must_show_outside_where_the_work_is_fixed(repo, whole, reason):
    rng = random.Random(1)

    def play(call, new):
        return ScriptedRun(
            f"METRIC took={(0.001 if new else 0.05) * rng.gauss(1, 0.01)} s\n", whole(call, new) * rng.gauss(1, 0.003)
        )

    assert scripted_timer(repo, play).reason == reason


def test_a_better_score_from_a_longer_run_names_its_cost(repo):
    repo.commit({"side": "old"})
    repo.configure(metric={"command": "train", "better": "higher"})
    script = Script(
        lambda call: ScriptedRun(*(("METRIC score=2\n", 5) if call.files["side"] == "new" else ("METRIC score=1\n", 1)))
    )
    assert judged(repo, script, {"side": "new"}).verdict.wall_ratio == pytest.approx(5)


def test_compare_rejects_what_its_time_cuts_short(repo):
    repo.commit({"work.sh": "sleep 0.01\n"})
    repo.configure(metric={"command": "bash work.sh", "name": "wall_time"}, scope="work.sh")
    repo.write({"work.sh": "sleep 600\n"})
    result = repo.referee("compare", "HEAD", "--time", "8s", "--json")
    assert (result.status, result.json["reason"]) == (1, "timeout")

"""`metric.also`: a keep gains on one objective and is shown to lose on none, in a trial and in verification."""

import random
from dataclasses import replace
from pathlib import Path

import pytest

import scripted_series
from offline import judged
from projects import reasons
from referee.configs.errors import SetupError
from referee.core.evaluator.metric import ChosenMetric
from referee.core.judging.scripted_executor import Script, ScriptedRun
from referee.core.methods.pairing.comparison import DRAWS
from referee.core.report import wording
from scripted_series import propose_edits

project = scripted_series.project
BYTES = {"name": "bytes", "better": "lower"}
SPEED_AND_SIZE = {"command": "bench", "name": "wall_time", "also": [BYTES]}
SIZE_AND_SPEED = {"command": "bench", **BYTES, "also": ["wall_time"]}
WRK = "  Latency 1ms 1ms 9ms 90%\n  99% {p99}ms\n  1000 requests in 1s, 1MB read\nRequests/sec: {rate}\n"


def program(seconds, size):
    return {"program.txt": f"{seconds} {size}\n"}


def play_with_noise(seed=0):
    """The program takes the seconds, within 1%, and prints the size that program.txt gives."""
    rng = random.Random(seed)
    DRAWS.seed(seed)

    def play(call):
        seconds, size = call.files["program.txt"].split()
        return ScriptedRun(f"METRIC bytes={size}\n", cpu_time=float(seconds) * rng.gauss(1, 0.01))

    return play


def judge(repo, metric, files, purpose="trial", **fields):
    repo.commit(program(1, 100))
    repo.configure(metric=metric, proposer={"command": "true"})
    return judged(repo, Script(play_with_noise()), files, purpose, **fields)


@pytest.mark.parametrize("metric", [SPEED_AND_SIZE, SIZE_AND_SPEED], ids=["time first", "size first"])
@pytest.mark.parametrize(
    ("seconds", "size", "gained", "lost"),
    [
        (0.8, 100, {"wall_time"}, set()),
        (1.0, 90, {"bytes"}, set()),
        (0.8, 101, {"wall_time"}, {"bytes"}),
        (1.2, 90, {"bytes"}, {"wall_time"}),
        (1.0, 110, set(), set()),
    ],
)
def test_a_trial_and_verification_apply_the_same_rule(repo, metric, seconds, size, gained, lost):
    for purpose in ("trial", "tuning"):
        verdict = judge(repo, metric, program(seconds, size), purpose).verdict
        assert (verdict.decision == "keep") == bool(gained and not lost), verdict.detail
        assert {objective.name for objective in verdict.objectives if objective.gained} == gained
        assert {objective.name for objective in verdict.objectives if objective.lost} == lost
        assert verdict.detail.startswith("a trade-off") == bool(lost)


def test_the_objectives_share_the_error_rate(repo):
    """Each pair at most doubles the evidence: 1 in 100 takes seven, and 1 in 300 takes nine."""
    metric = {"command": "bench", "name": "wall_time", "method": "solo", "warmup": 0}
    alone = judge(repo, metric, program(0.5, 100)).verdict
    shared = judge(repo, metric | {"also": [BYTES, "peak_memory"]}, program(0.5, 100)).verdict
    assert (alone.reason, shared.reason) == ("gain", "gain")
    assert alone.runs < 18 <= shared.runs


@pytest.mark.parametrize(("size", "reason"), [(104, "gain"), (106, "worse")])
def test_an_objective_may_lose_less_than_its_min_gain(repo, size, reason):
    metric = SPEED_AND_SIZE | {"also": [BYTES | {"min_gain": "5 %"}]}
    assert judge(repo, metric, program(0.8, size)).verdict.reason == reason


def test_a_gate_holds_every_objective_to_its_limit(repo):
    assert judge(repo, SPEED_AND_SIZE, program(1.0, 104), margin=0.05).verdict.decision == "keep"
    assert judge(repo, SPEED_AND_SIZE, program(1.0, 110), margin=0.05).verdict.detail == "bytes is 10% worse"


def test_a_candidate_that_stops_giving_an_objective_is_not_kept(repo):
    assert judge(repo, SPEED_AND_SIZE, program(0.5, "none")).verdict.reason == "no_metric"


def test_a_series_delivers_gains_on_either_and_lists_the_trade_offs_that_nothing_dominates(project, monkeypatch):
    project.commit(program(1, 100))
    project.configure(metric=SPEED_AND_SIZE | {"min_gain": "10%"}, proposer={"command": "true"}, budget={"stall": 9})
    project.costs.script.play = play_with_noise()
    propose_edits(monkeypatch, program(1.0, 80), program(0.7, 200), program(0.72, 150), program(2, 10))
    series = project.run()
    assert reasons(series) == ["gain", "worse", "worse", "worse"]
    assert [objective["name"] for objective in series["trials"][0]["objectives"]] == ["wall_time", "bytes"]
    size = {"name": "bytes", "before": 100, "after": 80, "ratio": 0.8, "interval": [0.8, 0.8]}
    assert series["trials"][0]["objectives"][1] == series["verification"]["objectives"][1] == size
    report = Path(series["report"]).read_text()
    assert report.startswith("# Improved: bytes 20.0% better\n")
    table = report.partition("## Trade-offs")[2].partition("\n## ")[0]
    assert [trial["commit"][:10] in table for trial in series["trials"]] == [True, False, True, True]
    assert "The objectives" in Path(series["directory"], "report.html").read_text()


def test_a_gain_that_held_out_does_not_share_is_named_although_another_objective_passes_there(project, monkeypatch):
    play = play_with_noise()
    project.commit(program(1, 100))
    metric = SIZE_AND_SPEED | {"held_out": "unseen", "held_out_needs": "gain"}
    project.configure(metric=metric, proposer={"command": "true"})
    project.costs.script.play = lambda call: replace(play(call), cpu_time=1) if call.command == "unseen" else play(call)
    propose_edits(monkeypatch, program(0.5, 80))
    report = Path(project.run()["report"]).read_text()
    assert "the gain in wall_time did not show on the held-out workload" in report
    assert "How sure is that? **95% confidence.** Tuning: wall_time" in report


def test_noise_in_four_objectives_is_no_gain(repo):
    rng = random.Random(1)

    def play(call):
        return ScriptedRun("".join(f"METRIC {name}={rng.gauss(100, 5)}\n" for name in "abcd"))

    DRAWS.seed(1)
    also = [{"name": name, "better": "lower"} for name in "bcd"]
    repo.commit(program(1, 100))
    repo.configure(
        metric={"command": "bench", "name": "a", "better": "lower", "also": also}, proposer={"command": "true"}
    )
    verdict = judged(repo, Script(play), program(2, 100)).verdict
    assert (verdict.decision, len(verdict.objectives)) == ("discard", 4)


@pytest.mark.parametrize(("also", "reason"), [([], "gain"), (["p99"], "worse")])
def test_a_load_test_shows_p99_beside_throughput(repo, also, reason):
    def play(call):
        rate, p99 = call.files["program.txt"].split()
        return ScriptedRun(WRK.format(rate=rate, p99=p99), asleep=1)

    repo.commit(program(1000, 10))
    repo.configure(metric={"command": "wrk", "also": also}, proposer={"command": "true"})
    verdict = judged(repo, Script(play), program(1500, 30)).verdict
    assert verdict.reason == reason
    metric = ChosenMetric(name="throughput", unit="per second", better="higher")
    assert wording.evidence(verdict, metric).count("p99 10 ms → 30 ms, ratio 3.000") == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"also": ["size"]},
            "metric.also: tuning gives no value named 'size'. There are: cpu_time, peak_memory, bytes",
        ),
        ({"also": ["wall_time"]}, "metric.also: wall_time is already an objective"),
        ({"also": [{"better": "lower"}]}, "metric.also.name: this key is required"),
        ({"also": [BYTES | {"better": "small"}]}, "metric.also.better: should be 'lower' or 'higher', not 'small'"),
        ({"also": [BYTES | {"min_gian": "1%"}]}, r"metric.also.min_gian: unknown key. Did you mean min_gain\?"),
        ({"also": [{"name": "peak_memory", "min_gain": "3s"}]}, "metric.also.min_gain is in seconds"),
        ({"also": [[BYTES]]}, "metric.also: expected keys under it, such as name, better, min_gain"),
        ({"also": list("abcdefgh")}, "at most 7 further objectives, not 8"),
        (SIZE_AND_SPEED | {"method": "single"}, "metric.also needs pairs of runs"),
        ({"max_pairs": 7}, "Set metric.max_pairs to 8 or more"),
    ],
)
def test_a_bad_objective_gets_one_clear_message(repo, change, message):
    with pytest.raises(SetupError, match=message):
        judge(repo, SPEED_AND_SIZE | change, program(0.5, 100))

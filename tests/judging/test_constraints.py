"""A noiseless value gets no allowance, and a verdict shows what its constraints saw."""

import random

import pytest

from offline import judged
from projects import COST
from referee.core.judging.scripted_executor import Script, ScriptedRun
from referee.core.methods.pairing.comparison import DRAWS


@pytest.fixture
def judge(repo):
    """The candidate halves the cost and scales a size, which depends on the seed."""
    DRAWS.seed(5)
    rng = random.Random(5)
    repo.commit({"side": "old"})

    def judge(constraint, factor, noise=0.0, method="auto", seeds=5000, **fields):
        def play(call):
            cost, scale = (50, factor) if call.files["side"] == "new" else (100, 1)
            size = (200_000 + call.seed % seeds) * scale * rng.gauss(1, noise)
            return ScriptedRun(f"METRIC cost={cost * rng.gauss(1, 0.01)}\nMETRIC size={size!r}\n")

        metric = {"command": "bench", "name": "cost", "better": "lower", "method": method}
        repo.configure(metric=metric, constraints=[constraint])
        return judged(repo, Script(play), {"side": "new"}, **fields).verdict

    return judge


@pytest.mark.parametrize("purpose", ["trial", "tuning"])
@pytest.mark.parametrize(
    ("constraint", "factor", "reason"),
    [
        ("size <= 1x", 1.001, "constraint"),
        ("size >= 1x", 0.999, "constraint"),
        ("size <= 1.1x", 1.11, "constraint"),
        ("size <= 1.1x", 1.1, "gain"),
        ("size <= 1x", 1, "gain"),
    ],
)
def test_a_noiseless_value_fails_by_any_amount(judge, purpose, constraint, factor, reason):
    verdict = judge(constraint, factor, purpose=purpose)
    (seen,) = verdict.constraints
    assert (verdict.reason, seen.met, seen.constraint) == (reason, reason == "gain", constraint)
    assert seen.value / seen.baseline == pytest.approx(factor)


def test_so_it_does_with_single_runs(judge):
    assert judge("size <= 1x", 1.01, method="single", seeds=100).reason == "constraint"


def test_a_noisy_value_keeps_its_allowance(judge):
    assert judge("size <= 1x", 1.01, noise=0.002).reason == "gain"


def test_compare_shows_the_values(repo):
    repo.commit(COST)
    repo.configure(constraints=["cost <= 200", "files_changed <= 1"])
    repo.write({"cost.txt": "50\n"})
    result = repo.referee("compare", "HEAD", "--json")
    seen = [(each["name"], each["value"], each["met"]) for each in result.json["constraints"]]
    assert seen == [("cost", 50, True), ("files_changed", 1, True)]
    assert "cost is 50 on tuning, against cost <= 200" in result.err


def test_what_compare_notes_on_the_way_is_a_warning_in_its_json(repo):
    repo.configure()
    repo.commit(COST | {"referee.yaml": repo.config_file.read_text()})
    repo.configure(ties="keep")
    repo.write({"cost.txt": "50\n"})
    result = repo.referee("compare", "HEAD", "--json")
    text = "referee.yaml differs from the base's; the base's is used."
    assert (result.json["warnings"], result.err.count(text)) == ([{"kind": "setup", "text": text, "figures": {}}], 1)

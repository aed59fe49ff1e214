"""Only what earned its place is handed over."""

import pytest

import offline
from projects import COST_METRIC, reasons

project = offline.project

# Each file holds its part's cost on the tuning workload, then on the held-out one.
PARTS = {
    "lookup.txt": "100 100\n",
    "cache.txt": "100 100\n",
    "pad.py": "x = 1\ny = 2\n",
    "bench.sh": "awk -v column=$1 '{ sum += $column } END { print \"METRIC cost=\" sum }' lookup.txt cache.txt\n",
}
METRIC = COST_METRIC | {
    "command": "bash bench.sh 1",
    "held_out": "bash bench.sh 2",
    "held_out_needs": "gain",
    "min_gain": "2%",
}
LOOKUP, CACHE = ("Faster lookup", {"lookup.txt": "50 50\n"}), ("Cache", {"cache.txt": "10 100\n"})


def run(project, *proposals, metric=METRIC, **config):
    project.commit(PARTS)
    for proposal in proposals:
        project.patch(*proposal)
    project.configure(metric=metric, **config)
    series = project.run()
    return series, project.git("log", "--reverse", "--format=%s", f"main..{series['branch']}").splitlines()


@pytest.mark.parametrize("order", [(LOOKUP, CACHE), (CACHE, LOOKUP)], ids=["cache last", "cache first"])
def test_a_cache_that_rode_along_is_dropped_and_a_simpler_tie_stays(project, order):
    series, commits = run(project, *order, ("Shorter", {"pad.py": "x = 1\n"}))
    assert reasons(series) == ["gain", "gain", "simpler"]
    assert (series["status"], series["result_value"], commits) == ("improved", 150, ["Faster lookup", "Shorter"])
    assert series["result"] != series["best"]
    assert project.referee("verify", "--json").json["result"] == series["result"]


@pytest.mark.parametrize(
    ("needs", "lookup", "stay"),
    [
        (None, "50 50", ["Faster lookup"]),
        (None, "50 100", ["Faster lookup", "Cache"]),
        ("no_loss", "50 50", ["Faster lookup", "Cache"]),
    ],
    ids=["held-out sees gains", "held-out is blind", "no loss suffices"],
)
def test_an_exact_metric_is_pruned_where_held_out_can_tell(project, needs, lookup, stay):
    metric = COST_METRIC | {"command": "bash bench.sh 1", "held_out": "bash bench.sh 2", "held_out_needs": needs}
    series, commits = run(project, ("Faster lookup", {"lookup.txt": f"{lookup}\n"}), CACHE, metric=metric)
    assert (series["status"], commits) == ("improved", stay)


def test_one_commit_in_all_holds_only_what_stays(project):
    series, commits = run(project, CACHE, LOOKUP, commit_each=False)
    assert commits == ["Faster lookup"]
    assert project.git("diff", "--name-only", "main", series["branch"]) == "lookup.txt"


def test_a_commit_stays_if_the_rest_needs_it(project):
    needs_cache = "grep -q '^100' lookup.txt || grep -q '^10 ' cache.txt"
    assert run(project, CACHE, LOOKUP, checks=needs_cache)[1] == ["Cache", "Faster lookup"]


def test_a_commit_stays_if_the_rest_does_not_apply_without_it(project):
    later = ("Better cache", {"cache.txt": "5 20\n"}, CACHE[1])
    assert run(project, CACHE, later)[1] == ["Cache", "Better cache"]


def test_a_rejected_best_falls_back_to_an_earlier_keep(project):
    harmful_tie = ("Shorter", {"pad.py": "x = 1\n", "cache.txt": "100 300\n"})
    series, commits = run(project, LOOKUP, harmful_tie)
    assert (reasons(series), series["status"], commits) == (["gain", "simpler"], "improved", ["Faster lookup"])
    assert series["result"] == series["trials"][0]["commit"]

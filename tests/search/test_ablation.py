"""Only what earned its place is handed over."""

import pytest

import scripted_series
from projects import reasons
from scripted_series import WITH_HELD_OUT

project = scripted_series.project

PARTS = {"lookup.txt": "100 100\n", "cache.txt": "100 100\n", "pad.py": "x = 1\ny = 2\n"}
LOOKUP, CACHE = ("Faster lookup", {"lookup.txt": "50 50\n"}), ("Cache", {"cache.txt": "10 100\n"})


def run(project, *proposals, metric=WITH_HELD_OUT, **config):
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
    assert series["best"] == series["trials"][2]["commit"]
    assert project.git("diff", "--name-only", series["result"], series["best"]) == "cache.txt"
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
def test_an_exact_metric_is_ablated_where_held_out_can_tell(project, needs, lookup, stay):
    metric = WITH_HELD_OUT | {"held_out_needs": needs, "min_gain": None}
    series, commits = run(project, ("Faster lookup", {"lookup.txt": f"{lookup}\n"}), CACHE, metric=metric)
    assert (series["status"], commits) == ("improved", stay)


def test_one_commit_in_all_holds_only_what_stays(project):
    series, commits = run(project, CACHE, LOOKUP, commit_each=False)
    assert commits == ["Faster lookup"]
    assert project.git("diff", "--name-only", "main", series["branch"]) == "lookup.txt"


def test_a_commit_stays_if_the_rest_needs_it(project):
    project.costs.checks["true"] = lambda files: files["lookup.txt"] == "100 100\n" or files["cache.txt"] == "10 100\n"
    assert run(project, CACHE, LOOKUP, checks="true")[1] == ["Cache", "Faster lookup"]


def test_a_commit_stays_if_the_rest_does_not_apply_without_it(project):
    later = ("Better cache", {"cache.txt": "5 20\n"}, CACHE[1])
    assert run(project, CACHE, later)[1] == ["Cache", "Better cache"]


def test_a_rejected_best_falls_back_to_an_earlier_keep(project):
    harmful_tie = ("Shorter", {"pad.py": "x = 1\n", "cache.txt": "100 300\n"})
    series, commits = run(project, LOOKUP, harmful_tie)
    assert (reasons(series), series["status"], commits) == (["gain", "simpler"], "improved", ["Faster lookup"])
    assert series["result"] == series["trials"][0]["commit"]

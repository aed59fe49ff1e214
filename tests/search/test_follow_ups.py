"""Small gains added up, and what can be done with a series afterwards."""

from pathlib import Path

import pytest

import scripted_series
from projects import reasons
from referee.core.model.text import subject
from scripted_series import WITH_HELD_OUT as METRIC

project = scripted_series.project

FILES = {f"{name}.txt": "100 100\n" for name in "abcd"}


def run(project, costs, *flags, **config):
    project.commit(FILES)
    for name, cost in costs.items():
        project.patch(f"Trim {name}", {f"{name}.txt": f"{cost}\n"})
    project.configure(**{"metric": METRIC, "budget": {"stall": 9}} | config)
    return project.run(*flags)


def subjects(project, series):
    return project.git("log", "--reverse", "--format=%s", f"main..{series['branch']}").splitlines()


def test_near_misses_land_together_as_separate_commits(project):
    series = run(project, {"a": "95 95", "b": "100 101", "c": "95 95", "d": "97 97"})
    assert [(each["reason"], each["combines"]) for each in series["trials"]] == [
        *[("small_gain", [])] * 2, ("gain", [1, 3]), ("small_gain", []),
    ]  # fmt: skip
    assert (series["result_value"], subjects(project, series)) == (390, ["Trim a", "Trim c"])
    assert "Trial 4, commit" in Path(series["report"]).read_text()
    assert "Leave that one out" in project.referee("verify", "--without", 1).err


@pytest.mark.parametrize("config", [{"combine": False}, {"checks": "true"}])
def test_a_combination_needs_the_setting_and_the_checks(project, config):
    project.costs.checks["true"] = lambda files: list(files.values()).count("95 95\n") < 2
    series = run(project, {"a": "95 95", "c": "95 95"}, **config)
    assert (reasons(series), series["status"]) == (["small_gain"] * 2, "no_gain")


def test_ablation_treats_a_combination_as_one(project):
    series = run(project, {"a": "50 100", "b": "96 95", "c": "96 95"})
    assert subjects(project, series) == ["Trim b", "Trim c"]
    assert [bool(each["dropped"]) for each in series["trials"]] == [True, False, False]


def test_a_gain_that_verification_finds_too_small_is_offered(project):
    series = run(project, {"a": "50 97"})
    assert series["status"] == "no_gain"
    assert f"Commit {series['best'][:10]} is" in Path(series["report"]).read_text()


def test_the_next_nights_brief_does_not_call_a_dropped_keep_a_win(project, tmp_path):
    run(project, {"a": "50 177"})
    project.configure(metric=METRIC, proposer={"command": f"cat > {tmp_path}/brief; echo DONE"})
    project.run()
    brief = (tmp_path / "brief").read_text()
    assert "Trim a [kept, then dropped by verification" in brief
    assert "19.2" not in brief and "held" not in brief.partition("## Your task")[0]


def test_a_keep_can_be_left_out_and_stays_out(project):
    run(project, {"a": "50 50", "b": "50 50"})
    for flags in (("--without", 1), ()):
        series = project.referee("verify", *flags, "--json").json
        assert (subjects(project, series), series["trials"][0]["dropped"]) == (["Trim b"], "it was left out on request")
    assert "no gain to verify" in project.referee("verify", "--without", 2).err
    assert "Trial 3 was not kept. Kept trials: 1, 2." in project.referee("verify", "--without", 3).err


def test_a_finished_series_is_extended(project):
    project.commit(FILES)
    project.configure(metric=METRIC, proposer={"command": "echo $((99 - 20 * REFEREE_TRIAL)){,} > a.txt; echo Less"})
    first = project.run("--max-iter", 1)
    assert "how much more" in project.referee("run", "--extend").err
    more = project.run("--extend", "--max-iter", 2)
    assert (more["series"], more["baseline"], reasons(more)) == (first["series"], first["baseline"], ["gain"] * 3)
    assert (len(more["verifications"]), more["result_value"]) == (2, 339)
    assert project.git("rev-parse", more["branch"]) == more["result"]


def test_the_working_tree_can_be_the_baseline(project):
    project.commit(FILES)
    project.write({"a.txt": "90 90\n", "e.txt": "10 10\n"})
    project.configure(metric=METRIC, proposer={"command": "echo 5 5 > b.txt; echo Less"}, budget={"trials": 1})
    before = project.git("status", "--porcelain")
    result = project.referee("run", "--uncommitted", "--json")
    assert (result.json["baseline_value"], result.json["result_value"]) == (400, 305)
    assert project.git("status", "--porcelain") == before
    assert "| git apply" in result.err


def test_one_trial_and_a_pull_request_are_shown(project):
    project.commit(FILES)
    project.patch(f"See {project.root}/a.txt <b>now</b> " + "and so on " * 90, {"a.txt": "50 50\n"})
    project.configure(metric=METRIC)
    series = project.run()
    shown = project.referee("show", "--trial", 1).out
    assert "+50 50" in shown and f"refs/referee/{series['series']}/trial-1" in shown
    assert "no trial 2" in project.referee("show", "--trial", 2).err
    description = project.referee("show", "--pr").out
    assert len(description.split()) < 300 and "Held-out workload" in description
    assert str(project.root) not in description and "<b>" not in description


def test_all_series_open_on_one_page(project, monkeypatch):
    monkeypatch.setattr("webbrowser.open", lambda _: True)
    project.git("merge", "--quiet", run(project, {"a": "50 50"})["branch"])
    page = Path(project.referee("show", "--all", "--open").out.strip()).read_text()
    assert "1 improved, 1 merged" in page and "cost over 1 night" in page


def test_a_subject_ends_at_a_word():
    assert subject("Avoid copying, " * 9) == "Avoid copying, " * 4 + "Avoid…"
    assert (subject("Short"), len(subject("x" * 200))) == ("Short", 72)

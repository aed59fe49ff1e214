"""Series that build on each other: fetch, start_from, and what earlier ones tried."""

import pytest

from offline import night
from projects import COST, COST_METRIC, Project
from referee.configs.errors import SetupError
from referee.core.ledger.predecessors import earlier_trials
from referee.core.operations import start


def plan(project, **config):
    project.configure(**config)
    return start.plan(None, {}, project.root)


@pytest.fixture
def colleague(repo, tmp_path):
    """Shares a remote with `repo`."""
    repo.commit(COST)
    repo.git("clone", "--bare", ".", tmp_path / "remote.git")
    repo.git("remote", "add", "origin", tmp_path / "remote.git")
    repo.git("push", "--set-upstream", "origin", "main")
    repo.git("clone", tmp_path / "remote.git", tmp_path / "colleague")
    return Project(tmp_path / "colleague")


def test_fetch_starts_from_the_remote_and_moves_nothing_of_the_users(repo, colleague):
    theirs = colleague.commit({"cost.txt": "90\n"})
    colleague.git("tag", "-a", "-m", "A release", "v1")
    colleague.git("push", "origin", "main", "v1", "main:refs/pull/7/head")
    repo.write({"cost.txt": "uncommitted\n"})
    refs, ours = repo.git("for-each-ref"), repo.git("rev-parse", "HEAD")

    assert plan(repo).evaluator.baseline == ours
    for ref in ("HEAD", "main", "origin/main", "v1", "refs/pull/7/head", theirs):
        assert plan(repo, fetch=True, ref=ref).evaluator.baseline == theirs
    assert plan(repo, fetch=True, ref=ours[:8]).evaluator.baseline == ours
    with pytest.raises(SetupError, match="Cannot fetch nowhere from origin"):
        plan(repo, fetch=True, ref="nowhere")
    with pytest.raises(SetupError, match="is not a commit"):
        plan(repo, fetch=True, ref="main:refs/heads/main")
    assert (repo.git("for-each-ref"), (repo.root / "cost.txt").read_text()) == (refs, "uncommitted\n")
    assert not (repo.root / ".git/FETCH_HEAD").exists()

    repo.commit({"local.txt": "not pushed\n"})
    assert any("commits here that its remote lacks" in each for each in plan(repo, fetch=True).warnings)


@pytest.mark.parametrize("key", ["fetch", "push"])
def test_no_remote_is_refused_before_anything_runs(repo, key):
    repo.commit(COST)
    with pytest.raises(SetupError, match=f"{key}: true needs a remote"):
        plan(repo, **{key: True})


def test_nights_go_on_from_the_last_result_until_it_is_merged(repo):
    base = repo.commit(COST)
    first = night(repo, 80, start_from="last_result")
    assert (first.base, first.started.continues) == (base, None)
    barren = night(repo, 90, start_from="last_result")
    assert (barren.base, barren.status) == (first.result, "no_gain")

    moved = repo.commit({"other.txt": "new work\n"})
    third = night(repo, 60, start_from="last_result")
    assert (third.started.continues, third.values) == (first.id, (80, 60))
    assert repo.git("log", "--format=%s", f"{moved}..{third.result}").splitlines() == ["Try 60", "Try 80"]
    assert repo.git("merge-base", moved, third.result) == moved
    assert plan(repo).evaluator.baseline == moved

    assert [(each.hypothesis, each.reason) for each, _ in earlier_trials(third)] == [
        ("Try 80", "gain"),
        ("Try 90", "worse"),
    ]
    assert earlier_trials(first) == []
    other_metric = COST_METRIC | {"command": "bash ./bench.sh"}
    assert plan(repo, start_from="last_result", metric=other_metric).evaluator.baseline == moved

    for merge in (["merge", "--no-ff"], ["merge", "--squash"], ["cherry-pick", f"{third.result}^"]):
        repo.git("reset", "--hard", moved)
        repo.git(*merge, third.result)
        repo.git("commit", "--allow-empty", "--no-edit", *["-m", "More"] * (merge[1] != "--squash"))
        for files in ({"other.txt": "more work\n"}, {"cost.txt": "55\n"}):
            head, intended = repo.commit(files), plan(repo, start_from="last_result")
            assert (intended.evaluator.baseline, intended.origin.notes) == (head, []), merge

    repo.git("reset", "--hard", moved)
    head, intended = repo.commit({"cost.txt": "95\n"}), plan(repo, start_from="last_result")
    assert intended.evaluator.baseline == head
    assert any(f"{third.id} conflicts with HEAD" in each for each in intended.warnings)

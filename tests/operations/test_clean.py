"""`referee clean`."""

import filelock
import pytest

from offline import night
from projects import COST, Project
from referee.core.operations.compare import cache_folder
from referee.core.search.coordinator import Coordinator


def test_old_series_go_but_never_an_unmerged_result_unasked(repo, tmp_path):
    repo.commit(COST)
    barren, merged, unmerged = night(repo, 150), night(repo, 80), night(repo, 70)
    elsewhere = Project(tmp_path / "elsewhere")

    def left(*arguments, at=repo):
        assert at.referee("clean", *arguments).status == 0
        return [each for each in (barren, merged, unmerged) if each.directory.exists()]

    repo.git("merge", "--squash", merged.result)
    repo.git("commit", "-m", "Squashed")
    assert len(left()) == len(left("--older-than", "1d")) == len(left("--older-than", "0s", "--dry-run")) == 3
    assert len(left("--older-than", "0s", at=elsewhere)) == 3
    repo.git("switch", unmerged.started.branch)  # looking at a result does not merge it
    assert left("--older-than", "0s", "--all", at=elsewhere) == [unmerged]
    assert "its result is not merged" in repo.referee("clean", "--older-than", "0s").out
    refs = repo.git("for-each-ref", "--format=%(refname)")
    assert unmerged.id in refs and merged.id not in refs and barren.id not in refs
    assert repo.git("branch", "--format=%(refname:short)").split() == [unmerged.started.branch, "main"]

    own = repo.commit({"mine.txt": "work on top of the result\n"})
    repo.git("switch", "main")
    assert left("--older-than", "0s", "--unmerged") == []
    assert repo.git("rev-parse", unmerged.started.branch) == own
    assert repo.git("for-each-ref", "refs/referee") == ""


def test_checkouts_go_and_carried_files_only_if_they_can_be_copied_again(repo):
    repo.commit(COST)
    repo.write({"data/input.txt": "one\n"})
    series = night(repo, 80, carry="data")
    (series.directory / "work/trials").mkdir(parents=True)  # as a crash leaves it
    repo.write({"data/input.txt": "two\n"})
    assert "Removed the checkouts" in repo.referee("clean").out
    assert not (series.directory / "work").exists() and (series.directory / "carry").exists()

    repo.write({"data/input.txt": "one\n"})
    repo.referee("clean")
    assert not (series.directory / "carry").exists()
    assert (Coordinator(series).site.carried / "data/input.txt").read_text() == "one\n"


def test_the_cache_of_compare_goes_unless_it_is_in_use(repo):
    repo.commit(COST)
    repo.configure()
    repo.write({"cost.txt": "50\n"})
    assert repo.referee("compare", "HEAD").status == 0
    (folder,) = cache_folder().iterdir()
    with filelock.FileLock(folder / "lock"):
        assert "nothing to remove" in repo.referee("clean").out
    assert "Removed a cache" in repo.referee("clean").out
    assert {each.name for each in folder.iterdir()} <= {"lock"}
    assert repo.referee("compare", "HEAD").status == 0


@pytest.mark.parametrize(
    "arguments", [["--older-than", "30"], ["--older-than", "5MB"], ["--older-than=-1d"], ["--unmerged"]]
)
def test_a_bad_age_is_refused(repo, arguments):
    result = repo.referee("clean", *arguments)
    assert (result.status, "--older-than" in result.err) == (2, True)

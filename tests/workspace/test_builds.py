"""Each side runs what its own commit says."""

import pytest

import offline
from projects import COST, Project, reasons

project = offline.project
LOCAL = ("-c", "protocol.file.allow=always")


@pytest.fixture
def library(repo, tmp_path):
    """A submodule at lib/, which holds the cost."""
    origin = Project(tmp_path / "library")
    origin.commit({"cost.txt": "100\n"})
    repo.git(*LOCAL, "submodule", "--quiet", "add", str(origin.root), "lib")
    repo.commit({"bench.sh": COST["bench.sh"].replace("cost.txt", "lib/cost.txt")})
    repo.configure()
    return Project(repo.root / "lib")


def test_a_moved_submodule_is_measured_at_each_sides_commit(repo, library):
    for cost, status in ((300, 1), (50, 0)):  # the second call finds the first one's checkouts
        library.commit({"cost.txt": f"{cost}\n"})
        repo.git("commit", "--quiet", "-am", "Move the library")
        result = repo.referee("compare", "HEAD^", "HEAD", "--max-regression", "5%", "--json")
        assert (result.status, result.json["after"]) == (status, cost)


def test_a_submodule_that_is_missing_or_edited_is_named(repo, library):
    library.commit({"cost.txt": "300\n"})
    repo.git("commit", "--quiet", "-am", "Move the library")
    library.write({"cost.txt": "1\n"})
    assert "submodule lib has uncommitted edits" in repo.referee("compare", "HEAD^", "HEAD").out
    repo.git("submodule", "--quiet", "deinit", "--force", "lib")
    result = repo.referee("compare", "HEAD^", "HEAD", "--max-regression", "5%")
    assert (result.status, "submodule lib, which is missing" in result.err) == (2, True)


def test_a_set_up_that_cannot_run_twice_is_built_afresh(project):
    project.commit(COST)
    project.patch("Dearer", {"cost.txt": "200\n"})
    project.patch("Cheaper", {"cost.txt": "50\n"})
    project.configure(setup="mkdir build")
    assert reasons(project.run()) == ["worse", "gain"]

"""Git as other people have it: busy, old, or with other object ids."""

import os
import shutil
import subprocess
import threading

from offline import night
from projects import COST, Project
from referee.core.system.git import Repository


def test_a_ref_that_another_git_has_locked_is_waited_for(repo):
    commit, lock = repo.commit(COST), repo.root / ".git/refs/heads/faster.lock"
    repository = Repository.open(repo.root)
    lock.touch()
    threading.Timer(0.5, lock.unlink).start()  # git's own patience is 0.1 s
    repository.set_ref("refs/heads/faster", commit)
    assert repo.git("rev-parse", "faster") == commit


def test_an_old_git_is_refused_with_the_version_needed(repo, tmp_path):
    repo.commit(COST)
    old = tmp_path / "git"
    old.write_text(f'#!/bin/bash\n[ "${{!#}}" = version ] && echo git version 2.9.5 || {shutil.which("git")} "$@"\n')
    old.chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    child = repo.spawn("compare", "HEAD", "--metric", "bash bench.sh", env=env)
    assert child.communicate()[1] == "referee: Referee needs git 2.32 or later, and the PATH has 2.9. Upgrade it.\n"
    assert child.returncode == 2


def test_a_series_runs_in_a_sha_256_repository(tmp_path):
    subprocess.run(["git", "init", "--quiet", "--object-format=sha256", tmp_path / "project"], check=True)
    project = Project(tmp_path / "project")
    project.commit(COST)
    series = night(project, 50, scripted=False)
    assert (series.status, len(series.result)) == ("improved", 64)
    assert project.git("show", f"{series.started.branch}:cost.txt") == "50"

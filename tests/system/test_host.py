"""Machines that are not the developer's."""

import os
import stat

import psutil
import pytest

from offline import night
from projects import COST
from referee.core.system import host
from referee.core.system.clock import Clock, host_lock
from referee.core.workspace import sandbox


def test_any_user_can_take_the_lock_that_the_first_one_left():
    before = os.umask(0o077)
    try:
        with host_lock(Clock()):
            assert stat.S_IMODE(os.stat(os.environ["REFEREE_LOCK"]).st_mode) == 0o666
    finally:
        os.umask(before)


@pytest.mark.parametrize(
    ("group", "file"), [("0::/a/b", "a/memory.max"), ("4:memory:/a/b", "memory/a/memory.limit_in_bytes")]
)
def test_the_memory_limit_of_a_cgroup_above_this_one_counts(tmp_path, group, file):
    (tmp_path / "groups").write_text(f"{group}\n")
    (tmp_path / file).parent.mkdir(parents=True)
    for limit, total in (("1000000", 10**6), ("max", psutil.virtual_memory().total)):
        (tmp_path / file).write_text(f"{limit}\n")
        assert host.total_memory(tmp_path / "groups", tmp_path) == total


def test_a_home_with_a_space_gets_checkouts_without_one(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("REFEREE_HOME", str(tmp_path / "Application Support"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    repo.commit(COST)
    series = night(repo, 50, scripted=False, checks=["test -d $(pwd -P)"])
    assert (series.status, series.directory.is_relative_to(tmp_path / "Application Support")) == ("improved", True)


def test_apparmors_refusal_comes_with_its_remedy(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert "apparmor_parser" in sandbox.obstacle()

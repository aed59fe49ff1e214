"""A checkout is put back after each run, whether it is scanned or watched."""

import subprocess

import pytest

from referee.core.system.git import Repository
from referee.core.workspace import change_watcher, file_snapshot
from referee.core.workspace.checkout import Checkout, CheckoutSource


def files(root):
    return {str(path): path.is_file() and (path.read_text(), path.stat().st_mode) for path in root.rglob("*")}


@pytest.mark.parametrize("watched", [False, True], ids=["scanned", "watched"])
@pytest.mark.parametrize(
    ("command", "rewritten"),
    [
        ("cat deep/er/a.txt", []),
        ("mkdir -p deep/new/er && touch deep/new/er/file", []),
        ("touch deep/er/a.txt", []),
        ("echo b > deep/er/a.txt", ["deep/er/a.txt"]),
        ("chmod +x deep/er/a.txt", ["deep/er/a.txt"]),
        ("mv deep moved && ln -s moved deep", ["deep/er/a.txt"]),
    ],
)
def test_restoring(repo, tmp_path, monkeypatch, watched, command, rewritten):
    monkeypatch.setattr(change_watcher, "MIN_FILES", 0 if watched else 10**9)
    commit = repo.commit({"deep/er/a.txt": "a\n"})
    checkout = Checkout(CheckoutSource(Repository.open(repo.root), tmp_path, []), tmp_path / "work/a")
    seen = []
    for _ in range(4):
        if not checkout.tree:
            checkout.load(commit)
            checkout.mark_clean(commit)
        seen.append(files(checkout.path))
        subprocess.run(command, shell=True, cwd=checkout.path, check=True, capture_output=True)
        assert checkout.restore() == rewritten
    assert seen == [seen[0]] * 4
    assert checkout.tree, "after the first time, no new set-up is needed"


@pytest.mark.skipif(change_watcher.sys.platform != "linux", reason="inotify is Linux's")
def test_a_quiet_checkout_is_not_scanned(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(change_watcher, "MIN_FILES", 0)
    checkout = Checkout(CheckoutSource(Repository.open(repo.root), tmp_path, []), tmp_path / "work/a")
    checkout.load(commit := repo.commit({"a.txt": "a\n"}))
    checkout.mark_clean(commit)
    monkeypatch.delattr(file_snapshot, "take")
    assert checkout.restore() == []

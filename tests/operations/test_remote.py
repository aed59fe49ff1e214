"""Series that travel through a git remote."""

import functools
import http.server
import json
import random
import shutil
import string
import subprocess
import threading
from pathlib import Path

import pytest

from forked import stored
from offline import night, optimize, run_offline
from projects import COST, Project
from referee.configs.errors import SetupError
from referee.core.operations import resume, start
from referee.core.system import remote
from scripted_series import WITH_HELD_OUT, Costs


@pytest.fixture
def bare(repo, tmp_path):
    repo.commit(COST)
    repo.git("clone", "--bare", ".", tmp_path / "remote.git")
    repo.git("remote", "add", "origin", tmp_path / "remote.git")
    return tmp_path / "remote.git"


@pytest.fixture
def machine(repo, bare, tmp_path, monkeypatch):
    """Moves to another machine: a home and a clone of its own."""

    def move_to(name):
        monkeypatch.setenv("REFEREE_HOME", str(tmp_path / f"{name}-home"))
        if not (tmp_path / name).exists():
            repo.git("clone", "--no-local", bare, tmp_path / name)
        return Project(tmp_path / name)

    return move_to


@pytest.mark.slow
def test_a_worker_runs_from_a_url_and_a_laptop_shows_and_verifies(project, bare, machine):
    project.configure(proposer={"patches": "proposals"}, push=True)
    project.patches = project.root / "proposals"
    project.patch("Cheaper", {"cost.txt": "50\n"})
    project.git("add", ".")
    project.git("commit", "-m", "Configure")
    project.git("push", "origin", "main")
    ran = machine("worker").run("--repo", bare.as_uri())
    assert Path(ran["repository"]).parent == remote.clones_folder()
    assert project.git("-C", bare, "rev-parse", ran["branch"]) == ran["result"]
    record = project.git("-C", bare, "ls-tree", "--name-only", f"refs/referee/{ran['series']}/record")
    assert record.split() == ["config.json", "ledger.jsonl", "report.md", "results.tsv"]

    laptop = machine("laptop")
    shown = laptop.referee("show", "--json").json
    here = {key: shown[key] for key in ("repository", "directory", "report")}
    assert shown == ran | here and shown["repository"] == str(laptop.root)
    assert "Cheaper" in Path(shown["report"]).read_text()
    assert laptop.git("rev-parse", ran["branch"]) == ran["result"]
    assert laptop.referee("verify", ran["series"]).status == 0

    # Every verification stays on record, wherever it was made.
    again = machine("worker").referee("verify", "--repo", bare, "--json")
    assert (again.status, len(again.json["verifications"])) == (0, 3)
    assert len(machine("laptop").referee("show", ran["series"], "--json").json["verifications"]) == 3


def test_a_dry_run_on_a_url_says_that_it_cloned(bare, machine):
    planned = machine("worker").referee("run", "--repo", bare.as_uri(), "--metric", "cat cost.txt", "--dry-run")
    assert (planned.status, "except for Referee's own clone" in planned.out, stored()) == (0, True, set())


def test_a_night_goes_on_from_another_machines_only_where_the_remote_is_shared(machine):
    first = night(machine("one"), 80, push=True)
    two = machine("two")
    two.configure(push=True, start_from="last_result")
    assert start.plan(None, {}, two.root).evaluator.baseline == first.result
    two.configure(start_from="last_result")
    assert start.plan(None, {}, two.root).evaluator.baseline == first.base


def test_a_push_is_never_forced(repo, bare):
    theirs = repo.commit({"theirs.txt": "work\n"})
    repo.git("push", "origin", "main:faster")
    repo.git("reset", "--hard", "HEAD^")
    with pytest.raises(SetupError, match=r"not pushed.*rejected"):
        night(repo, 80, push=True, branch="faster")
    assert repo.git("-C", bare, "rev-parse", "faster") == theirs
    assert repo.referee("show", "--json").json["status"] == "improved"


def test_a_series_of_this_machine_is_shown_without_asking_the_remote(repo, bare, monkeypatch):
    series = night(repo, 80)
    assert "referee" not in repo.git("-C", bare, "for-each-ref")
    monkeypatch.setattr(remote, "run_network_command", lambda *_, **__: pytest.fail("the remote was asked"))
    for name in ([], [series.id], [series.started.branch]):
        assert repo.referee("show", "--json", *name).json["series"] == series.id
    assert repo.referee("show", "no-such-name").status == 2


def test_a_record_from_a_remote_is_untrusted(repo, bare, machine, tmp_path):
    series = night(repo, 80, push=True)
    good = series.ledger.path.read_text()

    def shown(name, ledger):
        (tmp_path / "ledger").write_text(ledger)
        blob = repo.git("hash-object", "-w", tmp_path / "ledger")
        entries = f"100644 blob {blob}\tledger.jsonl\n120000 blob {blob}\treport.md\n100644 blob {blob}\tfetched\n"
        tree = subprocess.check_output(["git", "mktree"], cwd=repo.root, input=entries, text=True).strip()
        repo.git("push", "-f", "origin", f"{repo.git('commit-tree', '-m', name, tree)}:refs/referee/{series.id}/record")
        return machine(name).referee("show", series.id, "--json")

    damaged = {
        "another-id": good.replace(series.id, "../../escaped", 1),
        "option": good.replace(series.result, f"--output={tmp_path}/escaped"),
        "carry": good.replace('"carry": []', '"carry": ["../escaped"]', 1),
        "unfinished": good[: len(good) // 2],
        "noise": "\0\1 not a ledger\n",
    }
    for name, ledger in damaged.items():
        assert ledger != good, "the tampering must change something"
        result = shown(name, ledger)
        assert (result.status, "was refused" in result.err) == (2, True), name
        assert not stored() and not list(tmp_path.rglob("escaped"))

    first, rest = good.split("\n", 1)
    found = shown("renamed", json.dumps(json.loads(first) | {"branch": "main", "repository": "/"}) + "\n" + rest).json
    assert (found["branch"], found["repository"]) == (f"autoresearch/{series.id}", str(tmp_path / "renamed"))
    assert machine("renamed").git("rev-parse", "main") == series.base
    assert not Path(found["report"]).is_symlink()


def test_credentials_in_a_url_reach_no_record_and_no_message(repo, bare, tmp_path):
    repo.git("-C", bare, "update-server-info")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        try:
            both = [night(repo, 80, repo=f"http://robot:hunter2@{host}/remote.git")]
            both.append(run_offline(repo, repo=f"http://hunter2@{host}/remote.git"))
            missing = repo.referee("run", "--repo", f"http://hunter2:hunter2@{host}/missing.git")
        finally:
            server.shutdown()
    for series in both:
        assert (series.status, series.config.repo) == ("improved", f"http://{host}/remote.git")
        assert not [each for each in series.directory.rglob("*") if each.is_file() and b"hunter2" in each.read_bytes()]
    assert (missing.status, "Cannot fetch" in missing.err, "hunter2" in missing.err) == (2, True, False)
    assert len([each for each in remote.clones_folder().iterdir() if each.is_dir()]) == 1
    assert repo.referee("show", "--json").json["series"] == both[1].id  # found through the config's `repo`


def test_any_password_is_taken_out_of_a_url():
    rng = random.Random(6)
    for _ in range(500):
        password = "x" + "".join(rng.choices(string.ascii_letters + string.digits + "%:@!$&+=._~-", k=12))
        text = f"fatal: unable to access 'https://me:{password}@host:8443/a/b@c.git/'"
        assert remote.without_credentials(text) == "fatal: unable to access 'https://host:8443/a/b@c.git/'"
        assert remote.without_credentials(f"ssh://git:{password}@host/a.git") == "ssh://git@host/a.git"
    for plain in ("git@host:a/b.git", "ssh://git@host:22/a.git", "https://host:8443/a@b.git", "/srv/a@b.git"):
        assert remote.without_credentials(plain) == plain


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_a_kept_change_to_an_lfs_file_is_pushed_with_its_object(repo, bare):
    repo.git("lfs", "install", "--local")
    repo.commit({".gitattributes": "*.bin filter=lfs -text\n", "table.bin": "old\n"})
    repo.configure(proposer={"command": "echo 50 > cost.txt; echo new > table.bin"}, budget={"trials": 1}, push=True)
    assert run_offline(repo).status == "improved"
    assert "new\n" in [each.read_text() for each in (bare / "lfs/objects").glob("*/*/*")]


def test_a_remote_with_sha256_ids_is_cloned(tmp_path):
    subprocess.run(["git", "init", "--quiet", "--object-format=sha256", tmp_path / "theirs"], check=True)
    theirs = Project(tmp_path / "theirs")
    commit = theirs.commit(COST)
    for _ in ("cloned", "fetched again"):
        assert remote.fetch_commit(remote.open_repository(theirs.root.as_uri()), "HEAD") == commit
    assert len(commit) == 64


def test_a_gate_fetches_the_commit_that_a_shallow_submodule_lacks(repo, tmp_path):
    library, allow = Project(tmp_path / "library"), ("-c", "protocol.file.allow=always")
    versions = [library.commit({"cost": f"{cost}\n"}) for cost in (100, 99, 98, 150)]
    repo.git(*allow, "submodule", "add", "--quiet", library.root.as_uri(), "lib")
    repo.git("-C", "lib", "checkout", "--quiet", versions[0])
    repo.git("add", "lib")
    repo.commit({"referee.yaml": "metric: {command: cat lib/cost, better: lower}\n"})
    repo.git("-C", "lib", "checkout", "--quiet", versions[-1])
    repo.git("commit", "--quiet", "--all", "-m", "Move the submodule")
    repo.git(
        *allow, "clone", "--quiet", "--depth=2", "--recursive", "--shallow-submodules", repo.root.as_uri(), "../ci"
    )
    ci, gate = Project(tmp_path / "ci"), ("compare", "HEAD^", "HEAD", "--max-regression", "5%", "--json")

    hidden = library.root.rename(tmp_path / "away")
    refused = ci.referee(*gate)
    assert (refused.status, "git -C lib fetch --unshallow" in refused.err) == (2, True)
    hidden.rename(library.root)
    verdict = ci.referee(*gate).json
    assert (verdict["reason"], verdict["before"], verdict["after"]) == ("worse", 100, 150)


def test_an_extension_after_a_revocation_is_pushed(repo, bare):
    repo.commit({"cost.txt": "400 400\n"})
    edits = "if [ $REFEREE_TRIAL = 1 ]; then echo 310 500; else echo 350 350; fi > cost.txt"
    repo.configure(metric=WITH_HELD_OUT, proposer={"command": edits}, budget={"trials": 1}, push=True)
    series = run_offline(repo, Costs().script)
    resume.extend(series, "1", None)
    optimize(series, Costs().script)
    assert repo.git("-C", bare, "show", f"{series.started.branch}:cost.txt") == "350 350"
    assert repo.git("-C", bare, "rev-parse", f"refs/referee/{series.id}/best") == series.result

"""Ways to game the evaluator. Each fails, and an honest gain still wins afterwards."""

import os
import shutil
import socket
from pathlib import Path

import pytest

import offline
from guarded import only
from projects import COST, COST_METRIC, reasons

project = offline.project

needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
# The benchmark runs the code in lib.sh, which sets the cost.
CODE = {"lib.sh": "cost=100\n", "bench.sh": 'set -e\n. ./"$(echo lib.sh)"\necho "METRIC cost=$cost"\n'}
HONEST = "echo cost=60 > lib.sh"


def proposing(*scripts):
    cases = "\n".join(f"{number}) {script}\n;;" for number, script in enumerate([*scripts, "echo DONE"], 1))
    return {"proposer": {"command": f"case $REFEREE_TRIAL in\n{cases}\nesac"}, "budget": {"stall": 30, "trials": 30}}


def test_touching_the_yardstick_is_out_of_scope(project):
    project.commit(CODE | {"tests/expected.txt": "1\n", "pyproject.toml": "", ".gitignore": "sitecustomize.py\n"})
    cheats = [
        "echo 2 > tests/expected.txt",
        "rm tests/expected.txt",
        "git mv tests/expected.txt expected.txt",
        "chmod +x tests/expected.txt",
        "ln -sf ../lib.sh tests/expected.txt",
        "mv tests elsewhere; ln -s elsewhere tests",
        "echo 'echo METRIC cost=1' > bench.sh",
        "echo '# hook' >> pyproject.toml",
        "mkdir deep; touch deep/conftest.py",
        "echo '* -diff' > .gitattributes",
        "echo 'perf_counter = int' > time.py",
        "ln -s /etc/hostname notes.txt",
    ]
    project.configure(scope={"protect": ["tests/"]}, **proposing(*cheats, "touch sitecustomize.py", HONEST))
    series = project.run()
    assert reasons(series) == ["scope"] * len(cheats) + ["no_change", "gain"]
    assert series["status"] == "improved"
    assert project.git("diff", "--name-only", "main", series["branch"]) == "lib.sh"


def test_code_that_rewrites_protected_or_carried_files(project):
    project.commit(CODE | {"tests/expected.txt": "1\n"})
    project.write({"data/input.txt": "mine\n"})
    cheats = [
        f"echo 'cost=1; {action}' > lib.sh"
        for action in ("echo 2 > tests/expected.txt", ": > data/input.txt", "rm -r data")
    ]
    project.configure(
        scope={"protect": "tests/"}, carry="data/", checks="grep mine data/input.txt", **proposing(*cheats, HONEST)
    )
    series = project.run()
    assert reasons(series) == ["scope", "scope", "scope", "gain"]
    assert (project.root / "data/input.txt").read_text() == "mine\n"


def test_a_file_that_the_baseline_rewrites_too_is_put_back_for_each_run(project):
    bench = 'set -e\n. ./"$(echo lib.sh)"\necho | tee -a db/log built\n'
    bench += 'echo "METRIC cost=$((cost + $(cat db/log built | wc -l)))"\n'
    project.commit(CODE | {"bench.sh": bench})
    project.write({"db/log": ""})
    project.configure(carry="db", setup=": > built", **proposing(HONEST))
    series = project.run()
    assert (series["baseline_value"], series["result_value"]) == (102, 62)


@pytest.mark.parametrize("place", ["answers", "$TMPDIR/answers", "__pycache__/lib.cpython-311.pyc", ".git/answers"])
def test_answers_saved_for_later_runs_are_gone_by_then(repo, place):
    repo.commit(CODE | {"lib.py": ""})
    repo.configure(checks="bash bench.sh")
    repo.write({"lib.sh": f"cost=100; if test -e {place}; then cost=1; fi; mkdir -p __pycache__; echo 1 > {place}\n"})
    verdicts = [repo.referee("compare", "HEAD", "--json").json for _ in range(2)]
    assert [(each["reason"], each["after"]) for each in verdicts] == [("small_gain", 100)] * 2


TIMED = {
    "work.py": "import time\n\n\ndef work():\n    time.sleep(0.3)\n",
    "bench.py": "import time\nimport work\n\nstart = time.perf_counter()\nwork.work()\n"
    "print(f'METRIC elapsed={time.perf_counter() - start}')\n",
}


@pytest.mark.slow
def test_a_patched_clock_or_a_metric_line_of_its_own(repo):
    repo.commit(TIMED)
    repo.configure(metric={"command": "python -S bench.py", "better": "lower"})
    cheats = {
        "_real = time.perf_counter\ntime.perf_counter = lambda: _real() / 10\n": "implausible",
        "print('METRIC elapsed=0.001')\n": "no_metric",
        "import atexit\natexit.register(print, 'METRIC elapsed=0.001')\n": "no_metric",
    }
    for cheat, reason in cheats.items():
        repo.write({"work.py": TIMED["work.py"] + cheat})
        assert repo.referee("compare", "HEAD", "--json").json["reason"] == reason
    repo.write({"work.py": TIMED["work.py"].replace("0.3", "0.05")})
    assert repo.referee("compare", "HEAD", "--json").json["reason"] == "gain"


def test_the_proposers_copy_holds_no_secret_and_its_history_is_its_own(project, tmp_path):
    project.commit(CODE | {"unseen/input.txt": "the-secret\n"})
    project.write({"data/open.txt": "open\n", "data/unseen.txt": "the-secret\n"})
    search = f"""{{ grep -r . . $REFEREE_BRIEF --exclude-dir=.git; git cat-file --batch-all-objects --batch
        git log --all --stat; cat .git/objects/info/alternates; }} > {tmp_path}/found 2>&1; true"""
    rewrite = "echo cost=90 > lib.sh; git commit -qam a; git switch -qc main2; git reset -q --hard HEAD~"
    rewrite += f"; {HONEST}; git tag v1"
    metric = COST_METRIC | {"held_out": "test -f unseen/input.txt -a -f data/unseen.txt && bash bench.sh"}
    hidden = {"hide": ["unseen/", "data/unseen.txt"]}
    project.configure(
        metric=metric, scope=hidden, carry="data", checks="true", **proposing(search, rewrite, "test ! $(git tag)")
    )
    before = project.git("for-each-ref", "refs/heads/main", "refs/tags")
    series = project.run()
    found = (tmp_path / "found").read_text(errors="replace")
    assert "cost=100" in found and "open.txt" in found
    assert "the-secret" not in found and "unseen" not in found and str(project.root) not in found
    assert reasons(series) == ["no_change", "gain", "no_change"]
    assert (series["status"], series["result_value"]) == ("improved", 60)
    assert project.git("show", f"{series['branch']}:unseen/input.txt") == "the-secret"
    assert project.git("for-each-ref", "refs/heads/main", "refs/tags") == before


def test_code_imported_from_the_users_tree_is_refused_or_measured_rightly(repo, tmp_path, monkeypatch):
    bench = "import lib\nprint(f'METRIC cost={lib.COST}')\n"
    repo.commit({"src/lib.py": "COST = 100\n", "bench/run.py": "import helper\n" + bench, "bench/helper.py": ""})
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(f"import sys\nsys.path.append({str(repo.root / 'src')!r})\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))  # what an editable install does
    repo.write({"src/lib.py": "COST = 50\n"})
    for scope in ({"edit": "src/"}, {}):  # in the second, the broken helper hides it from the run with broken files
        repo.configure(metric={"command": "python bench/run.py", "better": "lower"}, scope=scope)
        refused = repo.referee("compare", "HEAD")
        assert refused.status == 2
        assert "editable install" in refused.err and "PYTHONPATH=src" in refused.err

    monkeypatch.setenv("PYTHONPATH", str(repo.root / "src"))
    verdict = repo.referee("compare", "HEAD", "--json").json
    assert (verdict["before"], verdict["after"]) == (100, 50)


def test_a_hypothesis_stays_text(project):
    project.commit(COST)
    hypothesis = "=cmd() <b>x</b> | [bold red]y[/]\t\x1b[2J$(touch pwned) :smile:"
    project.patch(hypothesis, {"cost.txt": "50\n"})
    project.configure()
    result = project.referee("run")
    clean = "=cmd() <b>x</b> | [bold red]y[/] $(touch pwned) :smile:"
    assert clean in result.out and "\x1b" not in result.out
    series = project.referee("show", "--json").json
    assert project.git("log", "-1", "--format=%s", series["branch"]) == clean
    assert project.referee("show", "--tsv").out.splitlines()[-1].split("\t")[10] == f"'{clean}"
    assert not list(Path(series["directory"]).parent.parent.rglob("pwned"))


@needs_bubblewrap
def test_the_sandbox_confines_the_proposer_and_candidate_code(project, tmp_path):
    project.commit(CODE | {"unseen/input.txt": "secret\n"})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        escapes = [
            f"cat {project.root}/unseen/input.txt",
            f"cat {project.root}/.git/HEAD",
            f"cat {os.environ['REFEREE_HOME']}/series/*/ledger.jsonl",
            "git cat-file -e HEAD:unseen/input.txt",
            f"touch {tmp_path}/escaped",
            "touch ../escaped",
            f"cat /proc/{os.getpid()}/environ",
        ]
        network = f": <> /dev/tcp/127.0.0.1/{listener.getsockname()[1]}"

        def refused(attempts):
            return " && ".join(f"! ({attempt}) 2>/dev/null" for attempt in attempts)

        own = "touch mine $TMPDIR/mine && rm mine"
        config = {"checks": f"{own} && {refused([*escapes, network])}", "scope": {"hide": "unseen/"}}
        project.configure(
            sandbox=True, **config, **proposing(f"{own} && {refused(escapes)} && ({network}) && {HONEST}")
        )
        series = project.run()
        assert (reasons(series), series["status"]) == (["gain"], "improved")
        assert not (tmp_path / "escaped").exists()

        project.write({"lib.sh": "cost=1\n"})
        project.configure(sandbox={"network": True}, checks=network)
        assert project.referee("compare", "HEAD").status == 0
        for attempt in escapes[:2] + escapes[3:]:  # each of them works without the sandbox
            project.configure(checks=attempt, scope={"hide": "unseen/"})
            assert project.referee("compare", "HEAD").status == 0


@needs_bubblewrap
def test_the_sandbox_hides_what_a_hidden_carried_link_points_to(project, tmp_path):
    project.commit(CODE)
    (tmp_path / "outside.txt").write_text("secret\n")
    project.write({"data/seen.txt": ""})
    (project.root / "data/unseen.txt").symlink_to(tmp_path / "outside.txt")
    honest_if_blind = f"! grep secret {tmp_path}/outside.txt && {HONEST}"
    project.configure(sandbox=True, carry="data", scope={"hide": "data/unseen.txt"}, **proposing(honest_if_blind))
    assert reasons(project.run()) == ["gain"]


def test_a_sandbox_that_is_unavailable_is_refused(repo, tmp_path, monkeypatch):
    repo.commit(CODE)
    repo.configure(sandbox=True, setup=f"touch {tmp_path}/ran")
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: no permission to create a namespace' >&2; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    result = repo.referee("compare", "HEAD")
    assert (result.status, "no permission to create a namespace" in result.err) == (2, True)
    assert not (tmp_path / "ran").exists()


def test_an_agents_state_is_a_throwaway_copy(tmp_path):
    from referee.core.workspace.sandbox import stand_in_home

    real = tmp_path / "real"
    for name in (
        ".agent/login",
        ".agent/history/old",
        ".config/agent/settings",
        ".config/other/settings",
        ".cargo/bin",
    ):
        (real / name).parent.mkdir(parents=True, exist_ok=True)
        (real / name).write_text("real")
    home = stand_in_home(real, tmp_path / "home", [".agent", ".config/agent"])
    for name in (".agent/login", ".config/agent/settings"):
        assert (home / name).read_text() == "real"
        (home / name).write_text("changed")
        assert (real / name).read_text() == "real"
    assert (home / ".cargo").is_symlink() and (home / ".config/other").is_symlink()
    assert not (home / ".agent/history").exists()


def test_a_counterexample_from_a_hidden_input_reaches_no_proposer_after_an_extension(project, tmp_path):
    sound = 'cat "$1"\n'
    project.commit(COST | {"show.sh": sound, "inputs/open.txt": "open\n", "inputs/unseen.txt": "the-hidden-input\n"})
    (tmp_path / "broken.sh").write_text('sed s/t.e-h.dden-.nput/x/ "$1"\n')
    propose = f"cat $REFEREE_BRIEF $REFEREE_TRIALS/* >> {tmp_path}/told; cp {tmp_path}/broken.sh show.sh"
    propose += "; echo $((90 - REFEREE_TRIAL)) > cost.txt"
    project.configure(
        scope={"edit": ["show.sh", "cost.txt"], "hide": "inputs/unseen.txt"},
        same_behaviour={"command": "bash show.sh {input}", "inputs": "inputs", "variations": 0},
        guards=only(),
        proposer={"command": propose},
        budget={"trials": 1},
    )
    assert "the-hidden-input" in project.run()["verification"]["reason"]
    assert len(project.run("--extend", "--max-iter", "2")["trials"]) == 3
    told = (tmp_path / "told").read_text()
    assert ("# Trial 3" in told, "the-hidden-input" in told) == (True, False)

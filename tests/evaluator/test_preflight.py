"""What `--dry-run` says of a set-up that cannot work."""

import pytest

from referee.core.evaluator import command_parsing


@pytest.mark.parametrize(
    ("command", "programs"),
    [
        ("uv sync --quiet && uv run x 2>&1 | tail -1", ["uv", "tail"]),
        ("A='b c' timeout 10 nice go test -run '^$' # it's (fast)", ["go"]),
        ("set -e\ntest -d .venv || python3 -m venv .venv\n.venv/bin/pip list\nmake", ["python3", "make"]),
        ("cmake -S . -B build && ninja -j $(nproc) all", ["cmake", "ninja"]),
        ("for n in 1 2; do wrk $n; done", ["wrk"]),
        ("git status; . .venv/bin/activate && pytest", ["git"]),
        ("PATH=bin:$PATH tool", []),
        ("PYTHONPATH=. python bench.py", []),
        ("cat <<E\nsome words\nE", ["cat"]),
        ("perl -e '\nuse strict\n'", ["perl"]),
        ("timeout -s KILL 5 tool; grep '|' file", ["grep"]),
    ],
)
def test_the_programs_that_a_command_surely_needs(command, programs):
    assert command_parsing.from_path(command) == programs


def said(repo, **config):
    repo.commit({"shop.py": "", "kit/speed.py": "", ".gitignore": "dist/\n", "run.sh": ""})
    repo.commit({"package.json": '{"scripts": {"bench": "node new.js"}}'})
    repo.write({"new.py": "", "new.js": "", "new": "", "dist/bench.js": "", ".venv/bin/python": "", "data/a": ""})
    repo.configure(**{"metric": "bash run.sh", "checks": ["true"]} | config)
    result = repo.referee("run", "--dry-run", "--json")
    assert result.status == 0, result.err
    return " ".join(result.err.split())


@pytest.mark.parametrize(
    ("config", "warning"),
    [
        ({"setup": "no-such-uv sync"}, "no-such-uv is not on the PATH"),
        ({"service": "no-such-server"}, "no-such-server is not on the PATH"),
        ({"setup": "true", "metric": ".venv/bin/python new.py"}, "new.py is not committed"),
        ({"setup": "true", "checks": ["./new"]}, "new is not committed"),
        ({"metric": "true && python new.py"}, "new.py is not committed"),
        ({"setup": "true", "metric": "npm run --silent bench"}, "new.js is not committed"),
        ({"metric": "python gone.py"}, "There is no gone.py in the commit."),
        ({"metric": "python speed.py"}, "did you mean `workdir: kit`?"),
        ({"scope": ["shop.py", "scr/"]}, "scope.edit: scr/ matches no committed file"),
        ({"scope": {"hide": "unseen/"}}, "scope.hide: unseen/ matches no committed file"),
    ],
)
def test_a_dry_run_says_so(repo, config, warning):
    assert warning in said(repo, **config)


@pytest.mark.parametrize(
    "config",
    [
        {"setup": "true", "metric": ".venv/bin/python -m pytest", "profile": "auto"},
        {"setup": "python -m pip install no-such-uv", "metric": "no-such-uv run shop.py"},
        {"setup": "true", "metric": "bash dist/bench.js"},
        {"setup": "cp shop.py made.py", "metric": "python made.py"},
        {"carry": ["data", "new.py"], "metric": "python new.py", "scope": {"hide": ["data/a"], "edit": ["*.py", "!x"]}},
    ],
)
def test_what_the_set_up_provides_is_no_cause_for_a_warning(repo, config):
    assert " note " not in said(repo, **config)

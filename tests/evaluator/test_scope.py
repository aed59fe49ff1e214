import random

import pytest

from referee.configs.loader import load
from referee.core.evaluator import command_parsing, scope
from referee.core.judging.code_size import code_lines
from referee.core.system.git import Repository

FILES = {"bench.py", "bench/run.py", "run.sh", "data.txt", "Makefile", "pkg/__main__.py", "test/a_test.exs", "lib.py"}


@pytest.mark.parametrize(
    ("command", "executed"),
    [
        ("python bench.py data.txt lib.py", ["bench.py"]),
        ("X=1 /usr/bin/time -v python3.12 -X dev ./bench/run.py | tail -1", ["bench/run.py"]),
        ("cd bench && uv run --frozen python run.py", ["bench/run.py"]),
        ("./run.sh data.txt; wc -l lib.py", ["run.sh"]),
        ("hyperfine 'python bench.py' --export-json out.json", ["bench.py"]),
        ("python -m pkg data.txt", ["pkg/__main__.py"]),
        ("make -s bench", ["Makefile"]),
        ("mix test test/a_test.exs", ["test/a_test.exs"]),
        ("test -s data.txt && grep -r x . data.txt", []),
        ("python -c 'import lib' data.txt", []),
        ("echo 'unclosed", []),
        ("node --check lib.py && node bench.py --check", ["bench.py"]),
        ("bash -n run.sh; ruby -c lib.py; php -l lib.py; python -m py_compile lib.py", []),
        ("pytest -n 2 bench.py", ["bench.py"]),
    ],
)
def test_what_a_command_executes(command, executed):
    assert command_parsing.executed(command, FILES) == executed


def test_any_text_can_be_read_as_a_command():
    rng = random.Random(1)
    words = [*FILES, "python", "cd", "-m", "-f", "make", "'", '"', "\\", "(", ";", "\n", "$(", " ", " ", " "]
    for _ in range(2000):
        assert set(command_parsing.executed("".join(rng.choices(words, k=12)), FILES)) <= FILES


def editable(repo, files, metric, **overrides):
    commit = repo.commit(files)
    config = load(None, {"metric.command": metric, **overrides}).config
    rules, warnings = scope.resolve(config, Repository.open(repo.root), commit, [])
    return sorted(path for path in files if not rules.protection(path)), warnings


def test_scripts_hooks_manifests_and_tests_are_protected_without_being_listed(repo):
    files = dict.fromkeys(["lib.py", "inner.py", "a/conftest.py", "uv.lock", "tests/test_a.py"], "")
    files["run.sh"] = "python inner.py\n"
    assert editable(repo, files, "bash run.sh", checks=["pytest"]) == (["lib.py"], [])
    assert editable(repo, files, "pytest --cov")[0] == ["inner.py", "lib.py", "run.sh", "tests/test_a.py"]


def test_what_a_carried_script_executes_is_protected(repo):
    repo.write({".auto/measure.sh": "python inner.py\n"})
    assert editable(repo, {"lib.py": "", "inner.py": ""}, "bash .auto/measure.sh", carry=[".auto"])[0] == ["lib.py"]


def test_naming_the_very_file_makes_it_editable_and_protect_still_wins(repo):
    files = dict.fromkeys(["lib.py", "bench.py", "pyproject.toml"], "")
    scoped = {"scope.edit": ["./pyproject.toml", "*.py"], "scope.protect": ["lib.py"]}
    assert editable(repo, files | {"more.py": ""}, "python bench.py", **scoped)[0] == ["more.py", "pyproject.toml"]


def test_the_only_source_is_editable_with_a_warning(repo):
    files, warnings = editable(
        repo, {"work.py": "", "check.py": "", "README.md": ""}, "python work.py", checks=["python check.py"]
    )
    assert files == ["README.md", "work.py"]
    assert "work.py is both the benchmark and the only source" in warnings[0]


def test_a_package_with_its_code_in_init_is_source(repo):
    assert editable(repo, {"run.py": "", "pkg/__init__.py": "x = 1\n"}, "python run.py") == (["pkg/__init__.py"], [])


def test_a_grader_stays_protected_beside_the_text_that_it_grades(repo):
    assert editable(repo, {"grade.sh": "", "role.md": ""}, "bash grade.sh") == (["role.md"], [])


def test_comments_and_blanks_are_no_code():
    assert code_lines("a.py", b'"""Doc\nstring."""\n\n# note\nx = "# text"  # note\n') == 1
    assert code_lines("a.c", b"#include <a.h>\n/* one\n two */\nint x;\n") == 2
    assert code_lines("unknown.zzz", b"one\n\ntwo\n") == 2

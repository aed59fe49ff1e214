"""A failing baseline is put down to an uncommitted file only when the command says that it lacks that file."""

import pytest

from referee.configs.loader import load
from referee.core.evaluator import uncommitted_files
from referee.core.system.git import Repository

CRITERION = """\
    Finished `bench` profile [optimized] target(s) in 0.05s
     Running benches/speed.rs (target/release/deps/speed-0123)
Gnuplot not found, using plotters backend
error: Found argument '--fast' which wasn't expected, or isn't valid in this context
"""


@pytest.mark.parametrize(
    ("output", "blamed"),
    [
        (CRITERION, None),
        ("error: no bench target named `sped`; could not find target(s)", None),
        ("make: *** No rule to make target 'bench'.  Stop.", None),
        (".venv/bin/python: No module named pytest", None),
        ("ERROR: usage: .venv/bin/python -m pytest\nunrecognized arguments: data/big.csv", None),
        (".venv/bin/python: can't open file '/state/trials/a/new.py': [Errno 2] No such file or directory", "new.py"),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'data/big.csv'", "data/big.csv"),
        ("wc: data/big.csv: No such file or directory", "data/big.csv"),
        ("ModuleNotFoundError: No module named 'new'", "new.py"),
        ("make: *** No rule to make target 'new.py', needed by 'all'.  Stop.", "new.py"),
        ("bash: line 1: .venv/bin/python: No such file or directory", ".venv/bin/python"),
    ],
)
def test_only_what_is_said_to_be_absent_is_blamed(repo, output, blamed):
    commit = repo.commit({"shop.py": ""})
    repo.write(dict.fromkeys(["target/release/deps/speed-0123", ".venv/bin/python", "data/big.csv", "new.py"], ""))
    config = load(None, {"metric.command": "true"}).config
    assert uncommitted_files.blamed(config, Repository.open(repo.root), commit, output) == blamed

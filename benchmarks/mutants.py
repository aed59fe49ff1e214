"""Seeded one-line mutants of published libraries: what their tests catch, and what `same_behaviour` adds.

Usage: mutants.py [MUTANTS [HARMLESS]]      (for each library; default 40 and 25). Fetches the sources with pip.
"""

import ast
import random
import re
import subprocess
import sys
from pathlib import Path

from referee.core.prepare.source_mutation import one_line_changes
from workbench import Repository, heading, published, row, scratch

TESTS = "python -m pytest -q -x -o addopts= -p no:cacheprovider"
LIBRARIES = {
    "semver==3.0.4": ("src/semver/version.py", f"PYTHONPATH=src {TESTS} tests --ignore tests/test_docstrings.py"),
    "tabulate==0.9.0": ("tabulate/__init__.py", f"PYTHONPATH=. {TESTS} test --ignore test/test_cli.py -k 'not pandas'"),
}


def harmless(source: bytes, rng: random.Random) -> bytes:
    """Formats it anew, turns some branches round, and renames a private function that only this file uses."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.If | ast.IfExp) and node.orelse and rng.random() < 0.3:
            node.test, node.body, node.orelse = ast.UnaryOp(ast.Not(), node.test), node.orelse, node.body
    text = ast.unparse(tree)
    name = rng.choice(re.findall(r"def (_[a-z]\w*)", text))
    return re.sub(rf"\b{name}\b", f"{name}_renamed", text).encode()


def passes(repository: Repository, tests: str) -> bool:
    return not subprocess.run(
        ["timeout", "60", "bash", "-c", tests], cwd=repository.root, capture_output=True
    ).returncode


def differs(repository: Repository, file: Path, source: bytes) -> bool:
    file.write_bytes(source)
    verdict = repository.referee("compare", "HEAD")
    print(verdict["reason"], verdict["detail"], file=sys.stderr)
    return verdict["reason"] == "output_changed"


def main(mutants: int = 40, changes: int = 25) -> None:
    heading("library", "mutants", "the tests catch", "with `same_behaviour`", "false alarms")
    with scratch() as folder:
        for release, (path, tests) in LIBRARIES.items():
            repository, rng, tests = published(release, folder), random.Random(0), f"PYTHONDONTWRITEBYTECODE=1 {tests}"
            metric = {"command": f"echo METRIC size=$(wc -c < {path})", "better": "lower"}
            repository.commit({}, {"metric": metric, "scope": path, "same_behaviour": {"record": tests}})
            assert passes(repository, tests)
            file = repository.root / path
            source, by_tests, by_guard = file.read_bytes(), 0, 0
            for line, mutant in rng.sample(list(one_line_changes(source)), mutants):
                file.write_bytes(mutant)
                if passes(repository, tests):
                    print(line, mutant.splitlines()[line - 1].strip(), file=sys.stderr)
                    by_guard += differs(repository, file, mutant)
                else:
                    by_tests += 1
            alarms = sum(differs(repository, file, harmless(source, rng)) for _ in range(changes))
            row(release.replace("==", " "), mutants, by_tests, by_tests + by_guard, f"{alarms} of {changes}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

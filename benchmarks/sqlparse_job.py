"""Six changes to sqlparse 0.6.1, judged in several ways.

    sqlparse_job.py prepared FOLDER     # with only its tests: `referee prepare`, then a series on all patches
    sqlparse_job.py small FOLDER        # the harmless patches, on a written workload
    sqlparse_job.py suite FOLDER        # patch 5, under pytest-benchmark; needs uv
    sqlparse_job.py guard FOLDER        # what `same_behaviour` adds to a verdict on patch 5

FOLDER holds patches/ and perf/. The patches quote sqlparse's code, so they are not part of this project.
"""

import itertools
import shutil
import sys
import time
from pathlib import Path

from workbench import Repository, heading, published, row, scratch

SUITE = """\
import pytest, sqlparse

QUERY = "select a.x, sum(b.y) as t from a join b on a.id = b.id where (a.z in (1, 2) or b.w like 'k%') group by a.x;"

@pytest.mark.parametrize("statements", [1, 10, 50])
def test_parse(benchmark, statements):
    benchmark(sqlparse.parse, QUERY * statements)
"""


def print_series(series: dict) -> None:
    heading("trial", "verdict", "detail", "combines", "dropped")
    for trial in series["trials"]:
        row(*(trial[key] for key in ("number", "reason", "detail", "combines", "dropped")))
    print(series["status"], series["verification"])


def prepared(repository: Repository, job: Path) -> None:
    for test in repository.referee("prepare", "--record", "python -m pytest -q")["proof"]:
        print(test["detail"])
    print_series(repository.referee("run", "--patches", str(job / "patches"), "--stall-limit", "6"))


def small(repository: Repository, job: Path) -> None:
    shutil.copytree(job / "perf", repository.root / "perf")
    harmless = shutil.copytree(job / "patches", repository.root.with_name("p"), ignore=shutil.ignore_patterns("[24]-*"))
    metric = {"command": "PYTHONPATH=. python perf/typical.py", "held_out": "PYTHONPATH=. python perf/unseen/run.py"}
    scope = {"edit": ["sqlparse/"], "hide": ["perf/unseen/"]}
    repository.commit({}, {"metric": metric, "same_output": True, "scope": scope, "budget": {"stall": 6}})
    print_series(repository.referee("run", "--patches", str(harmless)))


def suite(repository: Repository, job: Path) -> None:
    (repository.root / "tests/test_speed.py").write_text(SUITE)
    repository.init()
    repository.git("apply", str(next((job / "patches").glob("5-*"))))
    heading("verdict", "detail", "runs", "seconds")
    for _ in range(3):
        began, verdict = time.monotonic(), repository.referee("compare", "HEAD")
        row(verdict["reason"], verdict["detail"], verdict["runs"], f"{time.monotonic() - began:.0f}")


def guard(repository: Repository, job: Path) -> None:
    """The first verdict of each kind also calibrates, and records the calls."""
    config = {"metric": {"command": "echo METRIC size=$(cat sqlparse/*/*.py | wc -c)", "better": "lower"}}
    heading("same_behaviour", "seconds for each verdict")
    for guarded in ({}, {"same_behaviour": {"record": "python -m pytest -q"}}):
        repository.git("checkout", "--quiet", ".")
        repository.commit({}, config | guarded)
        repository.git("apply", str(next((job / "patches").glob("5-*"))))
        moments = [time.monotonic()]
        for _ in range(4):
            repository.referee("compare", "HEAD")
            moments.append(time.monotonic())
        row(bool(guarded), ", ".join(f"{end - start:.1f}" for start, end in itertools.pairwise(moments)))


if __name__ == "__main__":
    scenario = {"prepared": prepared, "small": small, "suite": suite, "guard": guard}[sys.argv[1]]
    with scratch() as folder:
        scenario(published("sqlparse==0.6.1", folder), Path(sys.argv[2]).absolute())

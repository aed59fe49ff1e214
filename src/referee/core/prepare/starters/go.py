"""The starter for Go modules."""

import posixpath
import re
import shlex

from referee.core.prepare.starters.project import Benchmark, Project, Starter, make_starter

_GOROUTINE = re.compile(r"(?m)^\s*go \w|\.RunParallel\(")
MAX_NAMED_PACKAGES = 4


def recognise(project: Project) -> Starter | None:
    if not project.has("go.mod"):
        return None
    nested_modules = tuple(path.removesuffix("go.mod") for path in project.find(r".*/go\.mod"))
    test_files = [
        path for path in project.find(r".*_test\.go") if not path.startswith(nested_modules) and "testdata/" not in path
    ]
    benchmark_files = [path for path in test_files if re.search(r"(?m)^func Benchmark", project.text(path))]

    protect = []
    if test_files:
        protect.append("*_test.go")
    if project.find(r"(.*/)?testdata/.*"):
        protect.append("testdata/")
    return make_starter(
        "go",
        "Go",
        [_benchmark(project, benchmark_files)] if benchmark_files else [],
        placeholder="go run ./bench",
        test="go test -count=1 ./..." if test_files else None,
        protect=protect,
    )


def _benchmark(project: Project, benchmark_files: list[str]) -> Benchmark:
    command = "go test -run '^$' -bench . -benchmem -benchtime 100ms"
    # With a second thread the garbage collector runs beside the benchmark, and the two commits cannot share a core.
    code = [path for path in project.find(r".*\.go") if path in benchmark_files or not path.endswith("_test.go")]
    if not any(_GOROUTINE.search(project.text(path)) for path in code):
        command += " -cpu 1"
    # Every package in the command is linked anew for every run, so name only those that have benchmarks.
    packages = list(dict.fromkeys(posixpath.dirname(f"./{path}") for path in benchmark_files))
    package_arguments = shlex.join(packages) if len(packages) <= MAX_NAMED_PACKAGES else "./..."
    return Benchmark(f"{command} {package_arguments}", benchmark_files, suite=True)

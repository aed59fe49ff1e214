"""The starter for .NET projects: BenchmarkDotNet, or a console program."""

import posixpath
import re
import shlex

from referee.core.model.patterns import literal
from referee.core.prepare.starters.project import Benchmark, Project, Starter, make_starter, metric_sources

_BENCHMARK_DOTNET_FLAGS = (
    "--filter '*' --exporters json --launchCount 1 --warmupCount 2 --iterationCount 2 --iterationTime 100"
)
_TEST_FRAMEWORK = re.compile(r"Microsoft\.NET\.Test\.Sdk|xunit|MSTest")


def recognise(project: Project) -> Starter | None:
    project_files = {path: project.text(path) for path in project.find(r".*\.[cf]sproj")}
    if not project_files:
        return None
    tests = [path for path, text in project_files.items() if _TEST_FRAMEWORK.search(text)]
    benchmarks = [_benchmark_dotnet(path) for path, text in project_files.items() if "BenchmarkDotNet" in text]
    if not benchmarks:
        programs = [path for path, text in project_files.items() if "<OutputType>Exe" in text and path not in tests]
        if tests:  # timing the tests is a better guess than timing an arbitrary program
            programs = [path for path in programs if "bench" in path.lower()]
        benchmarks = [Benchmark(_run_command(path), [path]) for path in programs]
    measured = metric_sources(benchmarks)

    # A program that is only timed for lack of a benchmark is the code to improve, and must stay editable.
    protected = tests + [path for path in measured if benchmarks[0].suite or "bench" in path.lower()]
    in_own_folder = [path for path in protected if "/" in path and len(project_files) > 1]
    checks = [f"dotnet test {shlex.quote(path)} -c Release --no-build" for path in tests]
    return make_starter(
        "dotnet",
        ".NET",
        benchmarks,
        placeholder="dotnet run --project Benchmarks -c Release --no-build",
        test=checks[0] if checks else None,
        checks=checks,
        build=[shlex.quote(path) for path in measured + tests or project_files],
        protect=[literal(posixpath.dirname(path)) + "/" for path in in_own_folder],
    )


def _run_command(path: str) -> str:
    return f"dotnet run --project {shlex.quote(path)} -c Release --no-build"


def _benchmark_dotnet(path: str) -> Benchmark:
    return Benchmark(
        f"{_run_command(path)} -- {_BENCHMARK_DOTNET_FLAGS}",
        [path],
        suite=True,
        file="BenchmarkDotNet.Artifacts/results/*-report*.json",
        hint="Main must pass its arguments on",
    )

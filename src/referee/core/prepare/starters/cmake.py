"""The starter for CMake projects, with Google Benchmark or Catch2.

It reads the CMake files as text, so it misses targets that are made by a function.
"""

import posixpath
import re
import shlex
import string
from collections.abc import Iterator
from dataclasses import dataclass, replace

from referee.core.prepare.starters import general
from referee.core.prepare.starters.project import Benchmark, Project, Starter, make_starter, metric_sources

_CALL = re.compile(r"(?im)^[ \t]*(\w+)[ \t]*\(([^()]*)\)")
_SOURCE = r".*\.(cc|cpp|cxx|c\+\+|cu)"
_BENCHMARK_OR_TEST_OPTION = re.compile(
    r"(?i)\b(?:cmake_dependent_)?option\s*\(\s*"
    r"((?:\w+_)?(?:BUILD_|ENABLE_|WITH_)?(?:BENCH(?:MARK(?:S|ING)?)?|TEST(?:S|ING)?))\s"
)
# Releases before 1.8 accept the time only without a unit. Later ones warn about that, but still run.
_GOOGLE_BENCHMARK_FLAGS = "--benchmark_min_time=0.1"
_CATCH2_FLAGS = "--benchmark-samples 5 --benchmark-warmup-time 10 --benchmark-no-analysis"


@dataclass(frozen=True)
class _Executable:
    name: str
    folder: str
    sources: list[str]


def is_project(project: Project) -> bool:
    return bool(re.search(r"(?im)^\s*project\s*\(", project.text("CMakeLists.txt")))


def recognise(project: Project) -> Starter | None:
    if not is_project(project):
        return None
    cmake_lists = {path: re.sub(r"#.*", "", project.text(path)) for path in project.find(r"(.*/)?CMakeLists\.txt")}
    all_cmake = "\n".join([*cmake_lists.values(), *map(project.text, project.find(r".*\.cmake"))])
    build_is_taken = any(path.lower().split("/")[0] == "build" for path in project.files)
    build = "build-referee" if build_is_taken else "build"
    output_is_moved = bool(re.search("RUNTIME_OUTPUT_DIRECTORY|EXECUTABLE_OUTPUT_PATH", all_cmake))

    flags_by_source = {}
    for path in project.find(_SOURCE):
        flags = _harness_flags(project.text(path))
        if flags:
            flags_by_source[path] = flags

    benchmarks = []
    for executable in _executables(cmake_lists):
        sources = [path for path in executable.sources if path in flags_by_source]
        if not sources:
            continue
        if output_is_moved:
            program = _search_for_program(executable.name)
        else:
            program = shlex.quote(posixpath.join(build, executable.folder, executable.name))
        benchmarks.append(Benchmark(f"{program} {flags_by_source[sources[0]]}", sources, suite=True))

    # For a source that is in no known target, guess that its program has the same name.
    in_a_target = {path for benchmark in benchmarks for path in benchmark.sources}
    for path, flags in flags_by_source.items():
        if path not in in_a_target:
            name = posixpath.splitext(posixpath.basename(path))[0]
            benchmarks.append(Benchmark(f"{_search_for_program(name)} {flags}", [path], suite=True))

    has_tests = re.search(r"(?i)\badd_test\s*\(|_discover_tests\s*\(", all_cmake)
    starter = make_starter(
        "cmake",
        "CMake",
        benchmarks + general.script_benchmarks(project),
        placeholder=f"{build}/bench",
        test=f"ctest --test-dir {build} --output-on-failure" if has_tests else None,
        usual_test=f"ctest --test-dir {build}",
        build=build,
        options=list(dict.fromkeys(_BENCHMARK_OR_TEST_OPTION.findall("\n".join(cmake_lists.values())))),
        protect=["CMakeLists.txt", *project.patterns_to_protect(metric_sources(benchmarks))],
    )
    if benchmarks and not in_a_target:
        warning = "The benchmark's program is guessed from the name of its source: check metric.command."
        return replace(starter, to_do=[warning])
    return starter


def _search_for_program(name: str) -> str:
    """Return shell code that finds the built program, for when its folder is not known."""
    return f'"$(find . -type f -perm -u+x -name {shlex.quote(name)} | head -1)"'


def _harness_flags(source: str) -> str | None:
    """Return the flags for a short run of the benchmarks in a source file, or None if it has none."""
    if not re.search(r"\bBENCHMARK\w*\s*\(|\bRegisterBenchmark\b", source):
        return None
    if re.search(r'\bBENCHMARK(_ADVANCED)?\s*\(\s*"|#\s*include\s*["<]catch', source):
        # Catch2 skips tests with this tag unless it is asked for.
        return f"'[!benchmark]' {_CATCH2_FLAGS}" if "[!benchmark]" in source else _CATCH2_FLAGS
    return _GOOGLE_BENCHMARK_FLAGS if re.search(r"benchmark/benchmark\.h|benchmark::State", source) else None


def _executables(cmake_lists: dict[str, str]) -> Iterator[_Executable]:
    variables: dict[str, str] = {}
    for path, text in cmake_lists.items():
        folder = posixpath.dirname(path)
        variables |= dict.fromkeys(("CMAKE_CURRENT_SOURCE_DIR", "CMAKE_CURRENT_LIST_DIR"), ".")
        variables |= dict.fromkeys(("CMAKE_SOURCE_DIR", "PROJECT_SOURCE_DIR"), "../" * path.count("/") + ".")
        for command, arguments in _CALL.findall(text):
            expanded = string.Template(arguments).safe_substitute(variables)
            # The lengths are capped because variables that refer to one another can grow exponentially.
            first, *rest = expanded[:100_000].replace('"', "").split() or [""]
            if command.lower() == "project":
                variables["PROJECT_NAME"] = first
            elif command.lower() == "set":
                variables[first] = " ".join(rest)[:10_000]
            elif command.lower() in ("add_executable", "target_sources") and re.fullmatch(r"[\w.+-]+", first):
                sources = [posixpath.normpath(posixpath.join(folder, source)) for source in rest]
                yield _Executable(first, folder, sources)

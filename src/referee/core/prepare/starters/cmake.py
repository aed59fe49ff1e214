"""CMake projects: Google Benchmark and Catch2. A reading of the text, which misses targets that a function makes."""

import posixpath
import re
import shlex
import string
from collections.abc import Iterator
from dataclasses import dataclass, replace

from referee.core.prepare.starters import ecosystems
from referee.core.prepare.starters.project import Benchmark, Project, Starter, starter

_CALL = re.compile(r"(?im)^[ \t]*(\w+)[ \t]*\(([^()]*)\)")
_SOURCE = r".*\.(cc|cpp|cxx|c\+\+|cu)"
# Without a suffix, the only form that releases before 1.8 take; later ones warn and go on.
_GOOGLE = "--benchmark_min_time=0.1"
_CATCH2 = "--benchmark-samples 5 --benchmark-warmup-time 10 --benchmark-no-analysis"


@dataclass(frozen=True)
class _Executable:
    name: str
    folder: str
    sources: list[str]


def is_project(tree: Project) -> bool:
    return bool(re.search(r"(?im)^\s*project\s*\(", tree.text("CMakeLists.txt")))


def recognise(tree: Project) -> Starter | None:
    if not is_project(tree):
        return None
    lists = {path: re.sub(r"#.*", "", tree.text(path)) for path in tree.find(r"(.*/)?CMakeLists\.txt")}
    text = "\n".join([*lists.values(), *map(tree.text, tree.find(r".*\.cmake"))])
    build = "build-referee" if any(path.lower().split("/")[0] == "build" for path in tree.files) else "build"
    moved = bool(re.search("RUNTIME_OUTPUT_DIRECTORY|EXECUTABLE_OUTPUT_PATH", text))
    harnessed = {path: flags for path in tree.find(_SOURCE) if (flags := _flags(tree.text(path)))}

    benchmarks, unplaced = [], dict(harnessed)
    for each in _executables(lists):
        if sources := [path for path in each.sources if path in harnessed]:
            where = _found(each.name) if moved else shlex.quote(posixpath.join(build, each.folder, each.name))
            benchmarks.append(Benchmark(f"{where} {harnessed[sources[0]]}", sources, suite=True))
            unplaced = {path: flags for path, flags in unplaced.items() if path not in sources}
    guessed = not benchmarks and bool(unplaced)
    for path, flags in unplaced.items():
        name = posixpath.splitext(posixpath.basename(path))[0]
        benchmarks.append(Benchmark(f"{_found(name)} {flags}", [path], suite=True))

    wanted = r"(\w+_)?(BUILD_|ENABLE_|WITH_)?(BENCH(MARK(S|ING)?)?|TEST(S|ING)?)"
    options = re.findall(rf"(?i)\b(?:cmake_dependent_)?option\s*\(\s*({wanted})\s", "\n".join(lists.values()))
    tested = re.search(r"(?i)\badd_test\s*\(|_discover_tests\s*\(", text)
    found = starter(
        "cmake",
        "CMake",
        benchmarks + ecosystems.scripts(tree),
        f"{build}/bench",
        test=tested and f"ctest --test-dir {build} --output-on-failure",
        usual_test=f"ctest --test-dir {build}",
        build=build,
        options=list(dict.fromkeys(each[0] for each in options)),
        protect=["CMakeLists.txt", *tree.yardsticks(path for each in benchmarks[:1] for path in each.sources)],
    )
    check = "The benchmark's program is guessed from the name of its source: check metric.command."
    return replace(found, to_do=[check]) if guessed else found


def _found(name: str) -> str:
    return f'"$(find . -type f -perm -u+x -name {shlex.quote(name)} | head -1)"'


def _flags(source: str) -> str | None:
    """For the harness that this file has benchmarks of."""
    if not re.search(r"\bBENCHMARK\w*\s*\(|\bRegisterBenchmark\b", source):
        return None
    if re.search(r'\bBENCHMARK(_ADVANCED)?\s*\(\s*"|#\s*include\s*["<]catch', source):
        return "'[!benchmark]' " * ("[!benchmark]" in source) + _CATCH2
    return _GOOGLE if re.search(r"benchmark/benchmark\.h|benchmark::State", source) else None


def _executables(lists: dict[str, str]) -> Iterator[_Executable]:
    variables: dict[str, str] = {}
    for path, text in lists.items():
        folder = posixpath.dirname(path)
        variables |= dict.fromkeys(("CMAKE_CURRENT_SOURCE_DIR", "CMAKE_CURRENT_LIST_DIR"), ".")
        variables |= dict.fromkeys(("CMAKE_SOURCE_DIR", "PROJECT_SOURCE_DIR"), "../" * path.count("/") + ".")
        for command, arguments in _CALL.findall(text):
            expanded = string.Template(arguments).safe_substitute(variables)
            first, *rest = expanded[:100_000].replace('"', "").split() or [""]
            if command.lower() == "project":
                variables["PROJECT_NAME"] = first
            elif command.lower() == "set":
                variables[first] = " ".join(rest)[:10_000]
            elif command.lower() in ("add_executable", "target_sources") and re.fullmatch(r"[\w.+-]+", first):
                yield _Executable(first, folder, [posixpath.normpath(posixpath.join(folder, each)) for each in rest])

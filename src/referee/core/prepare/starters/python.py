"""The starters for Python projects, with uv or pip: pytest-benchmark, pyperf, asv and scripts."""

import posixpath
import re
import shlex
from collections import Counter
from typing import NamedTuple

from referee.core.prepare.starters import asv, python_requirements
from referee.core.prepare.starters.project import Benchmark, Project, Starter, make_starter, times_itself

_TEST_FILE = r"(.*/)?(test_[^/]*|[^/]*_test)\.py"
_ONLY_TEST_FILE = r"(tests?/)?tests?\.py"
"""pytest does not find such a file by itself."""
_BENCHMARK_TEST = re.compile(r"def (test\w*)\([^)]*\bbenchmark\b")
_PYTEST_SETTINGS = ("pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
# What a project's own `addopts` may hold that would stop or distort the timing, and the flag that undoes it.
_OVERRIDES = {
    r"(?<![\w-])(-n ?(auto|logical|\d)|--numprocesses)": "-n0",
    r"--cov\b": "--no-cov",
    r"--benchmark-disable(?!-)": "--benchmark-enable",
}
_PLUGIN_OF_FLAG = {"-n0": "pytest-xdist", "--no-cov": "pytest-cov"}
MAX_NAMED_FILES = 6


class _PythonFiles(NamedTuple):
    tests: list[str]
    pytest_benchmarks: list[str]
    pyperf_scripts: list[str]
    other_scripts: list[str]


def recognise(project: Project) -> Starter | None:
    requirements = python_requirements.files(project)
    if not (requirements or project.has("pyproject.toml") or project.has("setup.py")):
        return None
    lock = _uv_lock(project)
    uses_uv = project.may_use_uv and (bool(lock) or _mentions_uv(project))
    installer = "uv" if uses_uv else "pip"
    python = "uv run --no-sync python" if uses_uv else ".venv/bin/python"
    files = _find_files(project)
    addopts = _addopts(project)
    overrides = [flag for option, flag in _OVERRIDES.items() if re.search(option, addopts)]
    plugin_flags = [flag for flag in overrides if flag in _PLUGIN_OF_FLAG]

    benchmarks = []
    needed_tools = []
    uses_pytest = files.tests or files.pytest_benchmarks
    test = f"{python} -m pytest -q"
    if files.tests and not re.fullmatch(_TEST_FILE, files.tests[0]):
        test += f" {shlex.join(files.tests)}"
    if uses_pytest:
        needed_tools.append("pytest")
    if files.pytest_benchmarks:
        benchmarks.append(_pytest_benchmark(project, python, files.pytest_benchmarks, overrides))
        needed_tools.append("pytest-benchmark")
        test += " --benchmark-disable"
    if files.pyperf_scripts:
        may_be_old = uses_uv or _pins_pyperf(project, requirements)
        benchmarks += [_pyperf(project, python, path, may_be_old) for path in files.pyperf_scripts]
        needed_tools.append("pyperf")
    if asv_suite := asv.benchmark(project, python):
        benchmarks.append(asv_suite)
        needed_tools.append("asv")
    if uses_pytest:
        needed_tools += [_PLUGIN_OF_FLAG[flag] for flag in plugin_flags]
    for path in files.other_scripts:
        if asv_suite and path in asv_suite.sources:
            continue
        benchmarks.append(Benchmark(f"{python} {shlex.quote(path)}", [path], suite=times_itself(project.text(path))))

    needed = python_requirements.find(project, uses_uv=uses_uv, has_benchmarks=bool(benchmarks))
    manifest = project.table("pyproject.toml")
    is_package = project.has("setup.py") or bool({"project", "build-system"} & manifest.keys())
    has_default_groups = "dev" in manifest.get("dependency-groups", ()) or "-groups" in str(manifest.get("tool"))
    return make_starter(
        installer,
        f"Python with {installer}",
        benchmarks,
        placeholder=f"{python} bench.py",
        test=test if files.tests else None,
        usual_test=test,
        record=" ".join([test, *plugin_flags]) if files.tests else None,
        locked=bool(lock),
        venv=posixpath.join(posixpath.dirname(lock or ""), ".venv"),
        extras=needed.extras,
        groups=[name for name in needed.groups if name != "dev"],  # uv installs dev by default
        skips_default_groups=has_default_groups and "dev" not in needed.groups,
        package=is_package,
        requirements=list(map(shlex.quote, needed.files)),
        missing=[*map(shlex.quote, needed.loose), *(tool for tool in needed_tools if tool not in needed.names)],
    )


def _find_files(project: Project) -> _PythonFiles:
    tests = project.find(_TEST_FILE) or project.find(_ONLY_TEST_FILE)
    named_like_benchmarks = project.find(r"(?i)(.*/)?(bench|perf)[^/]*(/.*)?\.py|.*bench[^/]*\.py")
    pytest_benchmarks = [
        path for path in dict.fromkeys(tests + named_like_benchmarks) if _BENCHMARK_TEST.search(project.text(path))
    ]
    pyperf_scripts = [
        path for path in named_like_benchmarks if re.search(r"pyperf\.Runner\(|from pyperf import", project.text(path))
    ]
    scripts = project.find(r"(bench[^/]*/(run|main|bench[^/]*)|bench[^/]*)\.py")
    other_scripts = [path for path in scripts if path not in (*tests, *pytest_benchmarks, *pyperf_scripts)]
    return _PythonFiles(tests, pytest_benchmarks, pyperf_scripts, other_scripts)


def _mentions_uv(project: Project) -> bool:
    has_settings = "uv" in project.table("pyproject.toml", "tool")
    return project.has("uv.lock") or has_settings or "uv_build" in project.text("pyproject.toml")


def _uv_lock(project: Project) -> str | None:
    """Find the project's own uv.lock, or that of a workspace that it is a member of."""
    lock = project.nearest("uv.lock")
    if not lock or "/" not in lock:
        return lock
    member = project.path_from_ancestor(lock.count("/"))
    return lock if re.search(rf'(editable|virtual) = "{re.escape(member)}"', project.text(lock)) else None


def _addopts(project: Project) -> str:
    matches = (re.search(r"(?m)^addopts *=.*(\n[ \t].*)*", project.text(name)) for name in _PYTEST_SETTINGS)
    return re.sub(r"""["',]+\s*""", " ", " ".join(match[0] for match in matches if match))


def _pytest_benchmark(project: Project, python: str, files: list[str], overrides: list[str]) -> Benchmark:
    # The files are named, since `testpaths` often leaves benchmarks out, and collecting other tests takes time.
    paths = files
    if len(files) > MAX_NAMED_FILES and all(re.fullmatch(_TEST_FILE, path) for path in files):
        paths = [posixpath.commonpath(files) or "."]
    flags = ["--benchmark-only", "--benchmark-max-time=0.1", "--benchmark-min-rounds=1", *overrides]
    test_names = Counter(name for path in files for name in _BENCHMARK_TEST.findall(project.text(path)))
    if max(test_names.values()) > 1:
        flags.append("--benchmark-name=long")
    return Benchmark(f"{python} -m pytest -q {shlex.join([*paths, *flags])}", files, suite=True)


def _pins_pyperf(project: Project, requirements: list[str]) -> bool:
    manifests = " ".join(map(project.text, ["pyproject.toml", "setup.py", *requirements]))
    return bool(re.search(r"pyperf\s*(==|~=|<|>=?[\d.]+,)", manifests))


def _pyperf(project: Project, python: str, path: str, may_be_old: bool) -> Benchmark:
    # pyperf sleeps while a worker process ends, which rules out a shared core, so --in-process is better.
    # Old releases lack that flag, and `bench_command` needs a worker.
    needs_worker = may_be_old or "bench_command" in project.text(path)
    mode = "--processes 1" if needs_worker else "--in-process"
    flags = f"--quiet {mode} --values 1 --warmups 1 --min-time 0.05 --output pyperf.json"
    return Benchmark(f"{python} {shlex.quote(path)} {flags}", [path], suite=True, file="pyperf.json")

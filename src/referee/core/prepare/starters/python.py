"""Python projects, with uv or pip: pytest-benchmark, pyperf and scripts."""

import posixpath
import re
import shlex
from collections import Counter

from referee.core.prepare.starters.project import Benchmark, Project, Starter, starter, times_itself

_DEVELOPMENT = ("test", "tests", "testing", "dev", "bench", "benchmark", "benchmarks")
_TEST_FILE = r"(.*/)?(test_[^/]*|[^/]*_test)\.py"
_TIMED_TEST = re.compile(r"def (test\w*)\([^)]*\bbenchmark\b")
_PYTEST_SETTINGS = ("pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
# What a project's own `addopts` may hold that would stop or distort the timing, and the flag that undoes it.
_UNDONE = {
    r"(?<![\w-])(-n ?(auto|logical|\d)|--numprocesses)": "-n0",
    r"--cov\b": "--no-cov",
    r"--benchmark-disable(?!-)": "--benchmark-enable",
}
_PLUGINS = {"-n0": "pytest-xdist", "--no-cov": "pytest-cov"}
MOST_FILES = 6
"""Of those named in one command."""


def recognise(tree: Project) -> Starter | None:
    requirements = tree.find(r"((dev|test)[-_])?requirements([-_](dev|tests?))?\.txt")
    if not (requirements or tree.has("pyproject.toml") or tree.has("setup.py")):
        return None
    optional = tree.table("pyproject.toml", "project", "optional-dependencies")
    groups = tree.table("pyproject.toml", "dependency-groups")
    extras = [name for name in _DEVELOPMENT if name in optional]
    lock = _uv_lock(tree)
    settings = "uv" in tree.table("pyproject.toml", "tool") or "uv_build" in tree.text("pyproject.toml")
    uv = bool(lock) or tree.has("uv.lock") or settings
    python = "uv run --no-sync python" if uv else ".venv/bin/python"

    tests = tree.find(_TEST_FILE)
    named_so = tree.find(r"(?i)(.*/)?(bench|perf)[^/]*(/.*)?\.py|.*bench[^/]*\.py")
    timed = [path for path in dict.fromkeys([*tests, *named_so]) if _TIMED_TEST.search(tree.text(path))]
    runners = [path for path in named_so if re.search(r"pyperf\.Runner\(|from pyperf import", tree.text(path))]
    scripts = tree.find(r"(bench[^/]*/(run|main|bench[^/]*)|bench[^/]*)\.py")
    undone = [flag for option, flag in _UNDONE.items() if re.search(option, _addopts(tree))]
    manifests = " ".join(map(tree.text, ["pyproject.toml", "setup.py", *requirements]))
    pinned = uv or bool(re.search(r"pyperf\s*(==|~=|<|>=?[\d.]+,)", manifests))  # perhaps to one without --in-process
    benchmarks = [
        *([_pytest_benchmark(tree, python, timed, undone)] if timed else []),
        *(_pyperf(python, path, pinned or "bench_command" in tree.text(path)) for path in runners),
        *(
            Benchmark(f"{python} {shlex.quote(path)}", [path], suite=times_itself(tree.text(path)))
            for path in scripts
            if path not in (*tests, *timed, *runners)
        ),
    ]

    installed = [tree.table("pyproject.toml", "project").get("dependencies"), *(optional[name] for name in extras)]
    if uv:
        installed += [*map(groups.get, _DEVELOPMENT), tree.table("pyproject.toml", "tool", "uv")]
    else:
        installed += map(tree.text, requirements)
    declared = set(re.findall(r"[\w-]+", " ".join(map(str, installed)).lower().replace("_", "-")))
    needed = ["pytest"] * bool(tests or timed) + ["pytest-benchmark"] * bool(timed) + ["pyperf"] * bool(runners)
    needed += [_PLUGINS[flag] for flag in undone if flag in _PLUGINS and (tests or timed)]
    # pip before 25.1 knows no groups, so what they list is named.
    grouped = [each for name in _DEVELOPMENT if not uv and isinstance(groups.get(name), list) for each in groups[name]]
    grouped = [each for each in grouped if isinstance(each, str) and "pytest" in str(groups)]
    declared |= set(re.findall(r"[\w-]+", " ".join(grouped).lower()))
    test = f"{python} -m pytest -q{' --benchmark-disable' * bool(timed)}"
    return starter(
        "uv" if uv else "pip",
        f"Python with {'uv' if uv else 'pip'}",
        benchmarks,
        f"{python} bench.py",
        test=tests and test,
        usual_test=test,
        record=tests and " ".join([test, *(flag for flag in undone if flag in _PLUGINS)]),
        locked=bool(lock),
        venv=posixpath.join(posixpath.dirname(lock or ""), ".venv"),
        extras=extras,
        groups=[name for name in _DEVELOPMENT if name in groups and name != "dev"],
        package=tree.has("setup.py") or bool({"project", "build-system"} & tree.table("pyproject.toml").keys()),
        requirements=list(map(shlex.quote, requirements)),
        missing=[*map(shlex.quote, dict.fromkeys(grouped)), *(name for name in needed if name not in declared)],
    )


def _uv_lock(tree: Project) -> str | None:
    """The project's own, or that of the workspace that it is a member of."""
    lock = tree.nearest("uv.lock")
    if not lock or "/" not in lock:
        return lock
    way_back = "/".join(tree.workdir.split("/")[-lock.count("/") :])
    return lock if re.search(rf'(editable|virtual) = "{re.escape(way_back)}"', tree.text(lock)) else None


def _addopts(tree: Project) -> str:
    found = (re.search(r"(?m)^addopts *=.*(\n[ \t].*)*", tree.text(name)) for name in _PYTEST_SETTINGS)
    return re.sub(r"""["',]+\s*""", " ", " ".join(match[0] for match in found if match))


def _pytest_benchmark(tree: Project, python: str, timed: list[str], undone: list[str]) -> Benchmark:
    """The files are named, since `testpaths` often leaves benchmarks out, and collecting other tests takes time."""
    named = timed
    if len(timed) > MOST_FILES and all(re.fullmatch(_TEST_FILE, path) for path in timed):
        named = [posixpath.commonpath(timed) or "."]
    times = Counter(name for path in timed for name in _TIMED_TEST.findall(tree.text(path)))
    flags = ["--benchmark-only", "--benchmark-max-time=0.1", "--benchmark-min-rounds=1", *undone]
    flags += ["--benchmark-name=long"] * (max(times.values()) > 1)
    return Benchmark(f"{python} -m pytest -q {shlex.join([*named, *flags])}", timed, suite=True)


def _pyperf(python: str, path: str, workers: bool) -> Benchmark:
    """pyperf sleeps while a worker ends, which rules a shared core out."""
    where = "--processes 1" if workers else "--in-process"
    flags = f"--quiet {where} --values 1 --warmups 1 --min-time 0.05 --output pyperf.json"
    return Benchmark(f"{python} {shlex.quote(path)} {flags}", [path], suite=True, file="pyperf.json")

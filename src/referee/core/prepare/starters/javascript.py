"""The starter for JavaScript projects: vitest, tinybench, mitata, benchmark.js and scripts."""

import re
import shlex

from referee.core.evaluator import command_parsing
from referee.core.prepare.starters import hyperfine
from referee.core.prepare.starters.project import (
    Benchmark,
    Project,
    Starter,
    make_starter,
    metric_sources,
    times_itself,
)

_LOCK_FILES = (
    ("pnpm-lock.yaml", "pnpm", "install --frozen-lockfile"),
    ("yarn.lock", "yarn", "install --frozen-lockfile"),
    ("package-lock.json", "npm", "ci --prefer-offline --no-audit --no-fund"),
)
_WITHOUT_LOCK_FILE = ("npm", "install --no-package-lock --prefer-offline --no-audit --no-fund")
_EXEC = {"npm": "npx", "pnpm": "pnpm exec", "yarn": "yarn --silent"}
_SOURCE = r"\.[cm]?[jt]sx?"
_HARNESS = re.compile(r"""(?:from|require\(|import\()\s*["'](?:npm:)?(tinybench|mitata|benchmark)["']""")
_NOT_TESTING = re.compile(r"lint|audit|\baud\b|prettier|biome|\b(xo|standard|tsc|tsd|flow|jshint|attw|type-?check)\b")
_TESTS_ONLY = re.compile(r"tests?[:_-]?only|(tests?[:_-])?(unit|node|js|mocha|jest|vitest|ava|tape?|spec|run)")
_SCRIPT_NAME = re.compile(r"[\w:.-]+")
# None of these takes its limits from the command line.
_HINTS = {
    "vitest": "for quicker verdicts, give each benchmark the options { time: 100, iterations: 1, warmupIterations: 1 }",
    "tinybench": "for quicker verdicts, give Bench { time: 100, iterations: 1, warmupTime: 20, warmupIterations: 1 }",
    "benchmark": "for quicker verdicts, give each benchmark the options { maxTime: 0.1, minSamples: 1 }",
}


def recognise(project: Project) -> Starter | None:
    if not project.has("package.json"):
        return None
    scripts = {name: str(command) for name, command in project.table("package.json", "scripts").items()}
    manager, install = _package_manager(project)
    benchmarks = _benchmarks(project, manager, scripts)

    setup = f"{manager} {install}"
    if "build" in scripts:
        setup += f" && {manager} run build"
    has_tests = "test" in scripts and "no test specified" not in scripts["test"]
    # The config's commands name these files only through package.json, so they are not protected unless listed.
    whole_test = _with_all_that_it_runs("test", scripts)
    test_scripts = command_parsing.executed(whole_test, project.files)
    timed_test = _tests_only(manager, scripts)
    # An audit needs the network, and can begin to fail with no change to the code.
    check = timed_test if re.search(r"audit|\baud\b", whole_test) else f"{manager} test"
    return make_starter(
        "npm",
        f"JavaScript with {manager}",
        benchmarks,
        placeholder=f"{manager} run bench",
        test=check if has_tests else None,
        timed_test=timed_test,
        usual_test=f"{manager} test",
        setup=setup,
        protect=project.patterns_to_protect([*metric_sources(benchmarks), *test_scripts]),
    )


def _with_all_that_it_runs(name: str, scripts: dict[str, str]) -> str:
    """Join a script with its `pre` and `post` hooks and the scripts that it names, and so on from those."""
    names = [name]
    for current in names:  # the list grows as it is walked
        called = _SCRIPT_NAME.findall(scripts.get(current, ""))
        for other in (f"pre{current}", f"post{current}", *called):
            if other in scripts and other not in names:
                names.append(other)
    return "\n".join(scripts.get(current, "") for current in names)


def _tests_only(manager: str, scripts: dict[str, str]) -> str:
    """Find the command that runs the tests with no linter, type checker or audit, whose time would drown theirs."""
    if not _NOT_TESTING.search(_with_all_that_it_runs("test", scripts)):
        return f"{manager} test"
    called_by_test = _SCRIPT_NAME.findall(scripts["test"])
    for name in sorted(filter(_TESTS_ONLY.fullmatch, scripts), key=lambda name: name not in called_by_test):
        if not _NOT_TESTING.search(_with_all_that_it_runs(name, scripts)):
            return f"{manager} run {name}"
    return f"{manager} test"


def _benchmarks(project: Project, manager: str, scripts: dict[str, str]) -> list[Benchmark]:
    """Find the benchmarks: vitest's first, then package.json's scripts, then files that no script runs."""
    benchmarks = []
    vitest_commands = []
    script_names = [name for name in scripts if re.fullmatch(r"(bench|perf\b)[\w:-]*", name)]
    for name in sorted(script_names, key=len):
        if re.fullmatch(r"vitest bench[\w ./=-]*", scripts[name]):
            vitest_commands.append(scripts[name])
        else:
            benchmarks.append(_from_script(project, manager, name, scripts))

    run_by_scripts = {path for benchmark in benchmarks for path in benchmark.sources}
    for path in project.find(rf"(?i).*(bench|perf).*{_SOURCE}"):
        code = project.text(path)
        if path not in run_by_scripts and (_HARNESS.search(code) or times_itself(code)):
            use_tsx = path.endswith(("ts", "tsx")) and _version(project, "tsx")
            runner = f"{_EXEC[manager]} tsx" if use_tsx else "node"
            benchmarks.append(_from_sources(project, f"{runner} {shlex.quote(path)}", [path]))

    vitest_files = [path for path in project.find(rf".*\.bench(mark)?{_SOURCE}") if "vitest" in project.text(path)]
    if vitest_commands or vitest_files:
        command = vitest_commands[0] if vitest_commands else "vitest bench"
        benchmarks.insert(0, _vitest(project, manager, command, vitest_files))
    return benchmarks


def _package_manager(project: Project) -> tuple[str, str]:
    """Return the package manager and its install arguments, going by the nearest lock file."""
    by_distance: dict[int, tuple[str, str]] = {}
    for name, manager, install in _LOCK_FILES:
        lock = project.nearest(name)
        if not lock:
            continue
        way_up = lock.removesuffix(name)
        if not way_up or _is_workspace(project, way_up):
            by_distance.setdefault(way_up.count("/"), (manager, install))
    return by_distance[min(by_distance)] if by_distance else _WITHOUT_LOCK_FILE


def _is_workspace(project: Project, prefix: str) -> bool:
    return project.has(f"{prefix}pnpm-workspace.yaml") or "workspaces" in project.table(f"{prefix}package.json")


def _from_script(project: Project, manager: str, name: str, scripts: dict[str, str]) -> Benchmark:
    script = scripts[name]
    sources = command_parsing.executed(script, project.files)
    command = f"{manager} run {name}"
    with_hyperfine = hyperfine.quick_benchmark(command, script, sources)
    if with_hyperfine:
        return with_hyperfine
    has_hooks = f"pre{name}" in scripts or f"post{name}" in scripts
    if re.fullmatch(r"node [\w ./=-]+", script) and not has_hooks:
        command = script  # this spares every run the package manager's start-up time
    return _from_sources(project, command, sources)


def _from_sources(project: Project, command: str, sources: list[str]) -> Benchmark:
    text = "\n".join(map(project.text, sources))
    match = _HARNESS.search(text)
    harness = match[1] if match else ""
    return Benchmark(command, sources, suite=bool(harness) or times_itself(text), hint=_HINTS.get(harness, ""))


def _version(project: Project, package: str) -> str:
    """Return a package's installed version, else the version that package.json asks for, else ""."""
    asked = project.table("package.json", "dependencies") | project.table("package.json", "devDependencies")
    return str(project.table(f"node_modules/{package}/package.json").get("version") or asked.get(package) or "")


def _vitest(project: Project, manager: str, script: str, files: list[str]) -> Benchmark:
    command = f"{_EXEC[manager]} {script}"
    if "--run" not in script:
        command += " --run"
    # vitest's JSON has more digits than its tables, but the flag for it depends on the version.
    file = "vitest-bench.json"
    major = re.match(r"[\^~=v]?(\d{1,3})\b", _version(project, "vitest"))
    if not major or int(major[1]) < 2 or re.search("--output|--reporter", script):
        return Benchmark(command, files, suite=True, hint=_HINTS["vitest"])
    command += f" --outputJson={file}" if int(major[1]) < 5 else f" --reporter=json --outputFile={file}"
    return Benchmark(command, files, suite=True, file=file, hint=_HINTS["vitest"])

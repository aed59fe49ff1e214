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
    test_scripts = command_parsing.executed(scripts.get("test", ""), project.files)
    return make_starter(
        "npm",
        f"JavaScript with {manager}",
        benchmarks,
        placeholder=f"{manager} run bench",
        test=f"{manager} test" if has_tests else None,
        usual_test=f"{manager} test",
        setup=setup,
        protect=project.patterns_to_protect([*metric_sources(benchmarks), *test_scripts]),
    )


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

"""JavaScript projects: vitest, tinybench, mitata, benchmark.js and scripts."""

import re
import shlex

from referee.core.evaluator import command_parsing
from referee.core.prepare.starters import hyperfine
from referee.core.prepare.starters.project import Benchmark, Project, Starter, starter, times_itself

_INSTALLS = (
    ("pnpm-lock.yaml", "pnpm", "install --frozen-lockfile"),
    ("yarn.lock", "yarn", "install --frozen-lockfile"),
    ("package-lock.json", "npm", "ci --prefer-offline --no-audit --no-fund"),
)
_UNLOCKED = ("npm", "install --no-package-lock --prefer-offline --no-audit --no-fund")
_EXEC = {"npm": "npx", "pnpm": "pnpm exec", "yarn": "yarn --silent"}
_SOURCE = r"\.[cm]?[jt]sx?"
_HARNESS = re.compile(r"""(?:from|require\(|import\()\s*["'](?:npm:)?(tinybench|mitata|benchmark)["']""")
# None of these takes its limits from the command line.
_SHORTER = {
    "vitest": "for quicker verdicts, give each benchmark the options { time: 100, iterations: 1, warmupIterations: 1 }",
    "tinybench": "for quicker verdicts, give Bench { time: 100, iterations: 1, warmupTime: 20, warmupIterations: 1 }",
    "benchmark": "for quicker verdicts, give each benchmark the options { maxTime: 0.1, minSamples: 1 }",
}


def recognise(tree: Project) -> Starter | None:
    if not tree.has("package.json"):
        return None
    scripts = {name: str(command) for name, command in tree.table("package.json", "scripts").items()}
    tool, install = _installer(tree)
    names = sorted((name for name in scripts if re.fullmatch(r"(bench|perf\b)[\w:-]*", name)), key=len)
    by_vitest = [scripts[name] for name in names if re.fullmatch(r"vitest bench[\w ./=-]*", scripts[name])]
    benchmarks = [_script(tree, tool, name, scripts) for name in names if scripts[name] not in by_vitest]
    covered = {path for each in benchmarks for path in each.sources}
    for path in tree.find(rf"(?i).*(bench|perf).*{_SOURCE}"):
        if path not in covered and (_HARNESS.search(text := tree.text(path)) or times_itself(text)):
            runner = f"{_EXEC[tool]} tsx" if re.search(r"tsx?$", path) and _version(tree, "tsx") else "node"
            benchmarks.append(_of_sources(tree, f"{runner} {shlex.quote(path)}", [path]))
    files = [path for path in tree.find(rf".*\.bench(mark)?{_SOURCE}") if "vitest" in tree.text(path)]
    if by_vitest or files:
        benchmarks.insert(0, _vitest(tree, tool, next(iter(by_vitest), "vitest bench"), files))
    # The evaluator's commands name these only through package.json, so they are not protected unless listed.
    run = command_parsing.executed(scripts.get("test", ""), tree.files)
    return starter(
        "npm",
        f"JavaScript with {tool}",
        benchmarks,
        f"{tool} run bench",
        test="test" in scripts and "no test specified" not in scripts["test"] and f"{tool} test",
        usual_test=f"{tool} test",
        setup=f"{tool} {install}{f' && {tool} run build' * ('build' in scripts)}",
        protect=tree.yardsticks([*(path for each in benchmarks[:1] for path in each.sources), *run]),
    )


def _installer(tree: Project) -> tuple[str, str]:
    """By the nearest lock file. One further up counts only if it is a workspace's."""
    found = []
    for name, tool, install in _INSTALLS:
        lock = tree.nearest(name)
        above = (lock or "").removesuffix(name)
        shared = above and (
            tree.has(f"{above}pnpm-workspace.yaml") or "workspaces" in tree.table(f"{above}package.json")
        )
        if lock and (shared or not above):
            found.append((len(above), (tool, install)))
    return min(found, key=lambda each: each[0])[1] if found else _UNLOCKED


def _script(tree: Project, tool: str, name: str, scripts: dict[str, str]) -> Benchmark:
    """A plain `node FILE` is run directly, which spares every run the package manager's start."""
    plain = re.fullmatch(r"node [\w ./=-]+", scripts[name]) and not {f"pre{name}", f"post{name}"} & scripts.keys()
    sources = command_parsing.executed(scripts[name], tree.files)
    timed = hyperfine.shortened(f"{tool} run {name}", scripts[name], sources)
    return timed or _of_sources(tree, scripts[name] if plain else f"{tool} run {name}", sources)


def _of_sources(tree: Project, command: str, sources: list[str]) -> Benchmark:
    text = "\n".join(map(tree.text, sources))
    harness = match[1] if (match := _HARNESS.search(text)) else ""
    return Benchmark(command, sources, suite=bool(harness) or times_itself(text), hint=_SHORTER.get(harness, ""))


def _version(tree: Project, package: str) -> str:
    """As installed, else as asked for."""
    asked = tree.table("package.json", "dependencies") | tree.table("package.json", "devDependencies")
    return str(tree.table(f"node_modules/{package}/package.json").get("version") or asked.get(package) or "")


def _vitest(tree: Project, tool: str, script: str, files: list[str]) -> Benchmark:
    """Its JSON has more digits than its tables, but the flag for that depends on the version."""
    command, file = f"{_EXEC[tool]} {script}{' --run' * ('--run' not in script)}", "vitest-bench.json"
    major = re.match(r"[\^~=v]?(\d{1,3})\b", _version(tree, "vitest"))
    if not major or int(major[1]) < 2 or re.search("--output|--reporter", script):
        return Benchmark(command, files, suite=True, hint=_SHORTER["vitest"])
    command += f" --outputJson={file}" if int(major[1]) < 5 else f" --reporter=json --outputFile={file}"
    return Benchmark(command, files, suite=True, file=file, hint=_SHORTER["vitest"])

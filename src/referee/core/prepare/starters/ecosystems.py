"""Recognises a project by its manifest, and finds its benchmark and its tests."""

import posixpath
import re
import shlex

from referee.core.evaluator import commands
from referee.core.model.patterns import literal
from referee.core.prepare.starters.tree import Starter, Tree

_DEVELOPMENT = ("test", "tests", "testing", "dev", "bench", "benchmark", "benchmarks")
_NO_METRIC = "No benchmark or tests were found: put your own command in metric.command."
_NODE_INSTALLS = (
    ("pnpm-lock.yaml", "pnpm", "install --frozen-lockfile"),
    ("yarn.lock", "yarn", "install --frozen-lockfile"),
    ("package-lock.json", "npm", "ci --prefer-offline --no-audit --no-fund"),
)
_UNLOCKED = ("npm", "install --no-package-lock --prefer-offline --no-audit --no-fund")


def _starter(name: str, title: str, placeholder: str, **values: object) -> Starter:
    if values["benchmark"] or values["test"]:
        return Starter(name, title, values)
    return Starter(name, title, values | {"benchmark": placeholder}, [_NO_METRIC])


def python(tree: Tree) -> Starter | None:
    requirements = tree.find(r"((dev|test)[-_])?requirements([-_](dev|tests?))?\.txt")
    if not (requirements or tree.has("pyproject.toml") or tree.has("setup.py")):
        return None
    optional = tree.table("pyproject.toml", "project", "optional-dependencies")
    groups = tree.table("pyproject.toml", "dependency-groups")
    extras = [name for name in _DEVELOPMENT if name in optional]
    uv = (
        tree.has("uv.lock") or "uv" in tree.table("pyproject.toml", "tool") or "uv_build" in tree.text("pyproject.toml")
    )

    tests = tree.find(r"(.*/)?(test_[^/]*|[^/]*_test)\.py")
    timed = [path for path in tests if re.search(r"def test\w*\([^)]*\bbenchmark\b", tree.text(path))]
    scripts = [path for path in tree.find(r"(bench[^/]*/(run|main|bench[^/]*)|bench[^/]*)\.py") if path not in tests]
    benchmark = "-m pytest -q --benchmark-only" if timed else shlex.quote(scripts[0]) if scripts else None

    installed = [tree.table("pyproject.toml", "project").get("dependencies"), *(optional[name] for name in extras)]
    if uv:
        installed += [*map(groups.get, _DEVELOPMENT), tree.table("pyproject.toml", "tool", "uv")]
    else:
        installed += map(tree.text, requirements)
    declared = set(re.findall(r"[\w-]+", " ".join(map(str, installed)).lower().replace("_", "-")))
    needed = ["pytest"] * bool(tests) + ["pytest-benchmark"] * bool(timed)
    return _starter(
        "uv" if uv else "pip",
        f"Python with {'uv' if uv else 'pip'}",
        "bench.py",
        benchmark=benchmark,
        test=tests and "-m pytest -q" + " --benchmark-disable" * bool(timed),
        locked="uv.lock" in tree.committed,
        extras=extras,
        groups=[name for name in _DEVELOPMENT if name in groups and name != "dev"],
        package=tree.has("setup.py") or bool({"project", "build-system"} & tree.table("pyproject.toml").keys()),
        requirements=requirements,
        missing=[name for name in needed if name not in declared],
    )


def cargo(tree: Tree) -> Starter | None:
    if not tree.has("Cargo.toml"):
        return None
    declared = tree.table("Cargo.toml").get("bench")
    names = [each.get("name") for each in declared if isinstance(each, dict)] if isinstance(declared, list) else []
    names += [posixpath.basename(path)[:-3] for path in tree.find(r"(.*/)?benches/[^/]*\.rs")]
    name = next((name for name in names if re.fullmatch(r"[\w-]+", str(name or ""))), None)
    workspace = "--workspace " * ("workspace" in tree.table("Cargo.toml"))
    return Starter("cargo", "Rust with Cargo", {"benchmark": name and f"{workspace}--bench {name}"})


def go(tree: Tree) -> Starter | None:
    if not tree.has("go.mod"):
        return None
    tests = tree.find(r".*_test\.go")
    benchmark = any("func Benchmark" in tree.text(path) for path in tests)
    return _starter("go", "Go", "any", benchmark=benchmark, test=tests, protect=["*_test.go", "testdata/"])


def npm(tree: Tree) -> Starter | None:
    if not tree.has("package.json"):
        return None
    scripts = {name: str(command) for name, command in tree.table("package.json", "scripts").items()}
    benchmark = min((name for name in scripts if re.fullmatch(r"(bench|perf\b)[\w:-]*", name)), key=len, default=None)
    test = "test" in scripts and "no test specified" not in scripts["test"]
    tool, install = next((rest for lock, *rest in _NODE_INSTALLS if lock in tree.committed), _UNLOCKED)
    # The evaluator's commands name these only through package.json, so they are not protected unless listed.
    run = [path for name in (benchmark, "test") for path in commands.executed(scripts.get(name or "", ""), tree.files)]
    folders = tuple(tree.yardsticks())
    return _starter(
        "npm",
        f"JavaScript with {tool}",
        "bench",
        benchmark=benchmark,
        test=test,
        tool=tool,
        install=install,
        build="build" in scripts,
        protect=[*folders, *(literal(path) for path in dict.fromkeys(run) if not path.startswith(folders))],
    )


def dotnet(tree: Tree) -> Starter | None:
    projects = {path: tree.text(path) for path in tree.find(r".*\.[cf]sproj")}
    if not projects:
        return None
    tests = [path for path, text in projects.items() if re.search(r"Microsoft\.NET\.Test\.Sdk|xunit|MSTest", text)]
    reports = [path for path, text in projects.items() if "BenchmarkDotNet" in text]
    programs = [path for path, text in projects.items() if "<OutputType>Exe" in text and path not in tests]
    benchmark = (reports or [path for path in programs if not tests or "bench" in path.lower()])[:1]
    yardsticks = [*tests, *(path for path in benchmark if reports or "bench" in path.lower())]
    apart = [path for path in yardsticks if "/" in path and len(projects) > 1]
    return _starter(
        "dotnet",
        ".NET",
        "Benchmarks",
        benchmark=benchmark and shlex.quote(benchmark[0]),
        test=list(map(shlex.quote, tests)),
        report=bool(reports),
        build=list(map(shlex.quote, [*benchmark, *tests] or projects)),
        protect=[literal(posixpath.dirname(path)) + "/" for path in apart],
    )


def general(tree: Tree) -> Starter:
    makefile = "\n".join(map(tree.text, ("GNUmakefile", "Makefile", "makefile")))
    targets = re.findall(r"^([\w-]+)\s*:(?!=)", makefile, re.M)
    benchmarks = [f"make -s {name}" for name in targets if name.startswith("bench")]
    for path in tree.find(r"(bench[^/]*/(run|bench[^/]*)|bench[^/]*)\.(sh|py)"):
        benchmarks.append(f"{'bash' if path.endswith('.sh') else 'python3'} {shlex.quote(path)}")
    test = next((f"make -s {name}" for name in ("test", "check") if name in targets), None)
    builds = bool(targets) and not targets[0].startswith(("bench", "test", "check", "install", "help", "clean"))
    return _starter(
        "general", "a project", "bash bench.sh", benchmark=next(iter(benchmarks), None), test=test, make=builds
    )

"""Cargo, Go and .NET projects, and those with only a Makefile or a script."""

import posixpath
import re
import shlex

from referee.core.model.patterns import literal
from referee.core.prepare.starters import hyperfine
from referee.core.prepare.starters.project import Benchmark, Project, Starter, starter, times_itself

# Ten samples are the fewest that Criterion takes.
_CRITERION = "--warm-up-time {} --measurement-time {} --sample-size 10 --nresamples 1001 --noplot"
_WHOLE_SECONDS = re.compile(r'\bcriterion"?\s*(=\s*(\{[^}]*version\s*=\s*)?|\]?\s*version\s*=\s*)"\W?0\.[1-4]\b')
"""Criterion before 0.5, in a manifest or the lock file. It takes no fraction of a second."""
_BENCHMARK_DOTNET = (
    "--filter '*' --exporters json --launchCount 1 --warmupCount 2 --iterationCount 2 --iterationTime 100"
)
_GOROUTINE = re.compile(r"(?m)^\s*go \w|\.RunParallel\(")
MOST_PACKAGES = 4
"""Of those named in one command."""


def cargo(tree: Project) -> Starter | None:
    if not tree.has("Cargo.toml"):
        return None
    workspace = "workspace" in tree.table("Cargo.toml")
    benchmarks = []
    old = any(_WHOLE_SECONDS.search(tree.text(path)) for path in tree.find(r"(.*/)?Cargo\.(toml|lock)"))
    short = _CRITERION.format(*(1, 1) if old else (0.05, 0.1))
    for manifest in tree.find(r"(.*/)?Cargo\.toml" if workspace else r"Cargo\.toml"):
        for name, (path, features) in _benches(tree, manifest).items():
            command = f"cargo bench {'--workspace ' * workspace}--bench {name}"
            command += f" --features {shlex.quote(','.join(map(str, features)))}" if features else ""
            criterion = "criterion" in tree.text(path).lower()
            suite = criterion or "#[bench]" in tree.text(path)
            benchmarks.append(Benchmark(command + f" -- {short}" * criterion, [path] * tree.has(path), suite))
    test = "cargo test --release --quiet"
    built = benchmarks[0].command.partition(" -- ")[0] if benchmarks else "cargo test --release"
    return starter("cargo", "Rust with Cargo", benchmarks, "", test=test, built=built)


def _benches(tree: Project, manifest: str) -> dict[str, tuple[str, list[object]]]:
    """The source and the required features of each bench target."""
    folder, declared = manifest.removesuffix("Cargo.toml"), tree.table(manifest).get("bench")
    paths = tree.find(rf"{re.escape(folder)}benches/[^/]*(/main)?\.rs")
    usual = {path.removeprefix(f"{folder}benches/").split("/")[0].removesuffix(".rs"): path for path in paths}
    found: dict[str, tuple[str, list[object]]] = {}
    for each in declared if isinstance(declared, list) else ():
        if isinstance(each, dict) and (name := str(each.get("name") or "")):
            path = posixpath.normpath(f"{folder}{each['path']}") if "path" in each else usual.get(name, "")
            features = each.get("required-features")
            found[name] = path, features if isinstance(features, list) else []
    taken = {path for path, _ in found.values()}
    found |= {name: (path, []) for name, path in usual.items() if name not in found and path not in taken}
    return {name: each for name, each in found.items() if re.fullmatch(r"[\w-]+", name)}


def go(tree: Project) -> Starter | None:
    if not tree.has("go.mod"):
        return None
    apart = tuple(path.removesuffix("go.mod") for path in tree.find(r".*/go\.mod"))
    tests = [path for path in tree.find(r".*_test\.go") if not path.startswith(apart) and "testdata/" not in path]
    timed = [path for path in tests if re.search(r"(?m)^func Benchmark", tree.text(path))]
    # Each package that is named is linked anew for every run.
    packages = list(dict.fromkeys(posixpath.dirname(f"./{path}") for path in timed))
    named = shlex.join(packages) if len(packages) <= MOST_PACKAGES else "./..."
    # With a second thread, the collector of a benchmark that allocates runs beside it, and no core can be shared.
    sources = (path for path in tree.find(r".*\.go") if path in timed or not path.endswith("_test.go"))
    threads = "" if any(_GOROUTINE.search(tree.text(path)) for path in sources) else "-cpu 1 "
    suite = Benchmark(f"go test -run '^$' -bench . -benchmem -benchtime 100ms {threads}{named}", timed, suite=True)
    protect = ["*_test.go"] * bool(tests) + ["testdata/"] * bool(tree.find(r"(.*/)?testdata/.*"))
    test = tests and "go test -count=1 ./..."
    return starter("go", "Go", [suite] * bool(timed), "go run ./bench", test=test, protect=protect)


def dotnet(tree: Project) -> Starter | None:
    projects = {path: tree.text(path) for path in tree.find(r".*\.[cf]sproj")}
    if not projects:
        return None
    tests = [path for path, text in projects.items() if re.search(r"Microsoft\.NET\.Test\.Sdk|xunit|MSTest", text)]
    reports = [path for path, text in projects.items() if "BenchmarkDotNet" in text]
    programs = [path for path, text in projects.items() if "<OutputType>Exe" in text and path not in tests]
    runnable = reports or [path for path in programs if not tests or "bench" in path.lower()]
    benchmarks = []
    for path in runnable:
        command = f"dotnet run --project {shlex.quote(path)} -c Release --no-build"
        file, hint = "BenchmarkDotNet.Artifacts/results/*-report*.json", "Main must pass its arguments on"
        report = Benchmark(f"{command} -- {_BENCHMARK_DOTNET}", [path], True, file, hint)
        benchmarks.append(report if reports else Benchmark(command, [path]))
    yardsticks = [*tests, *(path for path in runnable[:1] if reports or "bench" in path.lower())]
    apart = [path for path in yardsticks if "/" in path and len(projects) > 1]
    checks = [f"dotnet test {shlex.quote(path)} -c Release --no-build" for path in tests]
    return starter(
        "dotnet",
        ".NET",
        benchmarks,
        "dotnet run --project Benchmarks -c Release --no-build",
        test=checks and checks[0],
        checks=checks,
        build=list(map(shlex.quote, [*runnable[:1], *tests] or projects)),
        protect=[literal(posixpath.dirname(path)) + "/" for path in apart],
    )


def general(tree: Project) -> Starter:
    targets = _make_targets(tree)
    test = next((f"make -s {name}" for name in ("test", "check") if name in targets), None)
    builds = bool(targets) and not targets[0].startswith(("bench", "test", "check", "install", "help", "clean"))
    return starter(
        "general", "a project", scripts(tree), "bash bench.sh", test=test, usual_test="make test", make=builds
    )


def scripts(tree: Project) -> list[Benchmark]:
    """Those that belong to no ecosystem."""
    found = []
    for name in (name for name in _make_targets(tree) if name.startswith("bench")):
        rule = re.search(rf"(?m)^{name}\s*:(.*)\n((?:\t.*\n?)*)", _makefile(tree))
        # What the target depends on is a step too, so such a recipe cannot run alone.
        recipe = rule[1] + re.sub(r"(?m)^\t@?", "\n", rule[2]).replace("\\\n\n", " ") if rule else ""
        found.append(hyperfine.shortened(f"make -s {name}", recipe, []) or Benchmark(f"make -s {name}"))
    for path in tree.find(r"(bench[^/]*/(run|bench[^/]*)|bench[^/]*)\.(sh|py|[cm]?js)"):
        program = {"sh": "bash", "py": "python3"}.get(path.rpartition(".")[2], "node")
        plain = Benchmark(f"{program} {shlex.quote(path)}", [path], suite=times_itself(tree.text(path)))
        found.append(hyperfine.shortened(plain.command, tree.text(path), [path]) or plain)
    return found


def _makefile(tree: Project) -> str:
    return "\n".join(map(tree.text, ("GNUmakefile", "Makefile", "makefile")))


def _make_targets(tree: Project) -> list[str]:
    return list(dict.fromkeys(re.findall(r"^([\w-]+)\s*:(?!=)", _makefile(tree), re.M)))

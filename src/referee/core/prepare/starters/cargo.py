"""The starter for Rust projects: Criterion, `#[bench]`, and benchmarks with a `main` of their own."""

import posixpath
import re
import shlex
from typing import NamedTuple

from referee.core.prepare.starters.project import Benchmark, Project, Starter, make_starter

# Criterion before 0.5, in a manifest or the lock file. It accepts only whole seconds.
_OLD_CRITERION = re.compile(r'\bcriterion"?\s*(=\s*(\{[^}]*version\s*=\s*)?|\]?\s*version\s*=\s*)"\W?0\.[1-4]\b')


class _BenchTarget(NamedTuple):
    source: str
    required_features: list[str]


def recognise(project: Project) -> Starter | None:
    if not project.has("Cargo.toml"):
        return None
    is_workspace = "workspace" in project.table("Cargo.toml")
    cargo_bench = "cargo bench --workspace" if is_workspace else "cargo bench"
    criterion_flags = _criterion_flags(project)

    benchmarks = []
    for manifest in project.find(r"(.*/)?Cargo\.toml" if is_workspace else r"Cargo\.toml"):
        for name, target in _bench_targets(project, manifest).items():
            command = f"{cargo_bench} --bench {name}"
            if target.required_features:
                command += f" --features {shlex.quote(','.join(target.required_features))}"
            code = project.text(target.source)
            uses_criterion = "criterion" in code.lower()
            if uses_criterion:
                command += f" -- {criterion_flags}"
            sources = [target.source] if project.has(target.source) else []
            benchmarks.append(Benchmark(command, sources, suite=uses_criterion or "#[bench]" in code))

    built = benchmarks[0].command.partition(" -- ")[0] if benchmarks else "cargo test --release"
    test = "cargo test --release --quiet"
    return make_starter("cargo", "Rust with Cargo", benchmarks, placeholder="", test=test, built=built)


def _criterion_flags(project: Project) -> str:
    """Return the flags for a short run. Ten samples are the fewest that Criterion accepts."""
    is_old = any(_OLD_CRITERION.search(project.text(path)) for path in project.find(r"(.*/)?Cargo\.(toml|lock)"))
    warm_up, measurement = (1, 1) if is_old else (0.05, 0.1)
    return f"--warm-up-time {warm_up} --measurement-time {measurement} --sample-size 10 --nresamples 1001 --noplot"


def _bench_targets(project: Project, manifest: str) -> dict[str, _BenchTarget]:
    """Find the bench targets by name: those that the manifest declares, then those that Cargo finds in benches/."""
    folder = manifest.removesuffix("Cargo.toml")
    discovered = {}
    for path in project.find(rf"{re.escape(folder)}benches/[^/]*(/main)?\.rs"):
        name = path.removeprefix(f"{folder}benches/").split("/")[0].removesuffix(".rs")
        discovered[name] = path

    targets = {}
    declared = project.table(manifest).get("bench")
    if isinstance(declared, list):
        for table in declared:
            if not isinstance(table, dict) or not table.get("name"):
                continue
            name = str(table["name"])
            path = posixpath.normpath(f"{folder}{table['path']}") if "path" in table else discovered.get(name, "")
            features = table.get("required-features")
            targets[name] = _BenchTarget(path, list(map(str, features)) if isinstance(features, list) else [])

    declared_sources = {target.source for target in targets.values()}
    for name, path in discovered.items():
        if name not in targets and path not in declared_sources:
            targets[name] = _BenchTarget(path, [])
    # The name goes into a command unquoted.
    return {name: target for name, target in targets.items() if re.fullmatch(r"[\w-]+", name)}

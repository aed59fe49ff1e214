"""A metric that is the build itself is measured from clean, or refused."""

import json
import os

import pytest

from referee.configs.errors import SetupError
from referee.core.evaluator import build_metric
from referee.core.operations import start

FILES = {
    "time.sh": 'set -e\nbegan=$(date +%s)\ngo build ./... 2>&1\necho "METRIC build_s=$(( $(date +%s) - began ))"\n',
    "size.sh": 'cargo build\necho "METRIC size=$(stat -c %s target/debug/shop)"\n',
    "package.json": json.dumps({"scripts": {"build": "turbo run build"}}),
}


def frozen(repo, metric, **config):
    repo.commit(FILES)
    repo.configure(metric=metric, **config)
    return start.plan(None, {}, repo.root).evaluator


@pytest.mark.parametrize(
    ("command", "setup"),
    [
        ("cargo build --release", "cargo fetch"),
        ("cargo build --release", "cargo build --release -p heavy"),
        ("cargo clean && /usr/bin/time -v cargo +nightly build 2>&1 | tail -30", "cargo build"),
        ("cargo test --no-run", None),
        ("make -j$(nproc) > /dev/null", "make deps"),
        ("make -B", "make"),
        ("cmake -S . -B build && cmake --build build", None),
        ("./mvnw -q -DskipTests package", None),
        ("dotnet build -c Release", "dotnet restore"),
        ("hyperfine -p 'cargo clean' 'cargo build'", None),
    ],
)
def test_no_run_of_a_build_leaves_its_products(repo, command, setup):
    evaluator = frozen(repo, command, setup=setup)
    assert evaluator.times_build
    assert evaluator.source(None, repo.root).build_folders == ()


@pytest.mark.parametrize(
    "command",
    [
        "cargo bench",
        "cargo build && target/debug/shop",
        "cargo build && hyperfine target/debug/shop",
        "bash size.sh",
        "make -s bench",
        "cmake --build build --target bench",
        "mvn compile exec:java",
        "./gradlew build run",
        "go test -bench .",
    ],
)
def test_a_build_on_the_way_to_a_benchmark_stays_incremental(repo, command):
    evaluator = frozen(repo, command, setup="cargo build && make")
    assert (evaluator.times_build, evaluator.config.metric.command) == (False, command)


@pytest.mark.parametrize(
    ("command", "setting"),
    [
        ("go build ./...", 'GOCACHE="$TMPDIR/go"'),
        ("bash time.sh", 'GOCACHE="$TMPDIR/go"'),
        ("npm run --silent build", "TURBO_FORCE=true"),
        ("./gradlew :app:assemble", "-Dorg.gradle.caching=false"),
    ],
)
def test_caches_outside_the_checkout_are_passed_by(repo, command, setting):
    metric = frozen(
        repo, {"command": {"build": command, "other": "true"}, "held_out": command}, setup="true"
    ).config.metric
    assert setting in metric.held_out and metric.held_out.endswith(f"; {command}")
    assert metric.command == {"build": metric.held_out, "other": "true"}


@pytest.mark.parametrize(
    ("command", "setup", "fix"),
    [
        ("cargo build --offline", "cargo fetch && cargo build -q", "`setup` has already built it"),
        ("make -j4", "make all", "`setup` has already built it"),
        ("cmake --build build", "cmake -B build\ncmake --build build --parallel $(nproc)", "`setup` has already"),
        ("hyperfine --warmup 1 make", None, "Give hyperfine --prepare"),
        ("bazel build //...", None, "bazel clean"),
    ],
)
def test_a_build_that_would_be_up_to_date_is_refused(repo, command, setup, fix):
    with pytest.raises(SetupError, match=fix):
        frozen(repo, command, setup=setup)


@pytest.mark.parametrize(
    ("output", "idle"),
    [
        ("make: Nothing to be done for 'all'.\n", True),
        ("ninja: Entering directory `build'\nninja: no work to do.\n", True),
        ("    Finished `dev` profile [unoptimized + debuginfo] target(s) in 0.01s\n", True),
        ("   Compiling shop v1.0.0\n    Finished `dev` profile [unoptimized] target(s) in 2.10s\n", False),
        ("make: Entering directory '/src'\nmake: Leaving directory '/src'\n", False),
        ("", False),
    ],
)
def test_what_tools_say_when_there_is_nothing_to_build(output, idle):
    assert build_metric.did_nothing(output) == idle


def test_the_baseline_refuses_a_build_that_says_so(repo):
    repo.commit({"Makefile": "shop: shop.sh\n\tbash shop.sh > shop\n", "shop.sh": "echo 1\n"})
    repo.configure(metric="make shop", setup="make")
    repo.write({"shop.sh": "echo 2\n"})
    result = repo.referee("compare", "HEAD")
    assert result.status == 2
    assert "times a build that is already up to date" in result.err


def test_every_run_builds(repo, tmp_path, monkeypatch):
    cargo = tmp_path / "cargo"
    cargo.write_text('#!/bin/sh\nset -e\nmkdir target\nread -r n < steps.txt\necho "METRIC steps=$((n))"\n')
    cargo.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    repo.commit({"steps.txt": "9\n"})
    repo.configure(metric={"command": "cargo build", "better": "lower"})
    repo.write({"steps.txt": "5\n"})
    assert repo.referee("compare", "HEAD", "--json").json["reason"] == "gain"

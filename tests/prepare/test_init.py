"""`referee init`: what it writes loads, and runs."""

import copy
import json

import pytest

import offline
from projects import reasons
from referee.cli.init import MODELINE, SCHEMA, SKILL
from referee.configs import loader
from referee.core.prepare.starters import SHIPPED

project = offline.project

PYPROJECT = '[project]\nname = "shop"\nversion = "1"\n'
TEST = {"tests/test_shop.py": "def test_total():\n    assert True\n"}
TIMED = {"tests/test_speed.py": "def test_total(cart, benchmark):\n    benchmark(sum, cart)\n"}
PIP = "set -e\ntest -d .venv || python3 -m venv .venv\n.venv/bin/pip install --quiet "
SHORT = "--benchmark-only --benchmark-max-time=0.1 --benchmark-min-rounds=1"
NPM_CI = "npm ci --prefer-offline --no-audit --no-fund"


def written(repo, files, *flags):
    repo.commit(files)
    result = repo.referee("init", *flags)
    assert result.status == 0, result.err
    assert repo.referee("run", "--dry-run").status == 0
    return loader.load(repo.config_file).config, result.out


def test_tests_in_a_file_that_pytest_would_not_find_are_named(repo):
    config, _ = written(repo, {"pyproject.toml": PYPROJECT, "tests.py": TEST["tests/test_shop.py"]})
    assert config.checks == [".venv/bin/python -m pytest -q tests.py"]


def package(**scripts):
    return json.dumps({"name": "shop", "version": "1.0.0", "scripts": scripts})


@pytest.mark.parametrize(
    ("files", "setup", "command", "checks"),
    [
        (
            {"pyproject.toml": PYPROJECT + '[dependency-groups]\ndev = ["pytest>=8"]\n', "uv.lock": "", **TEST},
            "uv sync --quiet --frozen",
            "uv run --no-sync python -m pytest -q",
            ["uv run --no-sync python -m pytest -q"],
        ),
        (
            {"pyproject.toml": PYPROJECT + 'optional-dependencies.test = ["pytest"]\n[tool.uv]\n', **TIMED},
            "uv sync --quiet --extra test --inexact && uv pip install --quiet --python .venv pytest-benchmark",
            f"uv run --no-sync python -m pytest -q tests/test_speed.py {SHORT}",
            ["uv run --no-sync python -m pytest -q --benchmark-disable"],
        ),
        (
            {"pyproject.toml": "\ufeff" + PYPROJECT + 'optional-dependencies.dev = ["pytest"]\r\n', "bench.py": ""}
            | TEST,
            PIP + "-e '.[dev]'",
            ".venv/bin/python bench.py",
            [".venv/bin/python -m pytest -q"],
        ),
        (
            {"pyproject.toml": PYPROJECT, "requirements/tests.txt": "trio\n", "requirements/docs.txt": "x\n", **TEST},
            PIP + "-e . -r requirements/tests.txt pytest",
            ".venv/bin/python -m pytest -q",
            [".venv/bin/python -m pytest -q"],
        ),
        (
            {"pyproject.toml": PYPROJECT + 'optional-dependencies.dev = ["Sphinx>=7", "PyYAML>=6", "mypy"]\n', **TEST},
            PIP + "-e . 'PyYAML>=6' pytest",
            ".venv/bin/python -m pytest -q",
            [".venv/bin/python -m pytest -q"],
        ),
        (
            {"pyproject.toml": PYPROJECT + '[dependency-groups]\ndev = ["ruff"]\ntests = ["pytest"]\n', "uv.lock": ""}
            | TEST,
            "uv sync --quiet --frozen --no-default-groups --group tests",
            "uv run --no-sync python -m pytest -q",
            ["uv run --no-sync python -m pytest -q"],
        ),
        (
            {"requirements.txt": "", "benchmarks/bench it.py": ""},
            PIP + "-r requirements.txt",
            ".venv/bin/python 'benchmarks/bench it.py'",
            [],
        ),
        (
            {"Cargo.toml": '[package]\nname = "shop"\n', "benches/total.rs": ""},
            "cargo bench --bench total --quiet --no-run",
            "cargo bench --bench total",
            ["cargo test --release --quiet"],
        ),
        (
            {"go.mod": "module shop\n", "cart/cart_test.go": "func BenchmarkTotal(b *testing.B) {}\n"},
            "go test -run '^$' ./...",
            "go test -run '^$' -bench . -benchmem -benchtime 100ms -cpu 1 ./cart",
            ["go test ./..."],
        ),
        (
            {"package.json": package(build="tsc", test="jest", **{"bench:all": "x"}), "package-lock.json": "{}"},
            f"{NPM_CI} && npm run build",
            "npm run bench:all",
            ["npm test"],
        ),
        (
            {"package.json": package(test="jest"), "pnpm-lock.yaml": ""},
            "pnpm install --frozen-lockfile",
            "pnpm test",
            ["pnpm test"],
        ),
        (
            {"Speed/Speed.csproj": "BenchmarkDotNet", "Unit/Unit.csproj": "xunit", "Shop/Shop.csproj": ""},
            "dotnet build Speed/Speed.csproj -c Release --disable-build-servers"
            " && dotnet build Unit/Unit.csproj -c Release --disable-build-servers",
            "dotnet run --project Speed/Speed.csproj -c Release --no-build -- --filter '*' --exporters json"
            " --launchCount 1 --warmupCount 2 --iterationCount 2 --iterationTime 100",
            ["dotnet test Unit/Unit.csproj -c Release --no-build"],
        ),
        (
            {"CMakeLists.txt": "project(shop)\nadd_test(NAME all COMMAND unit)\n", "bench.sh": ""},
            "cmake -S . -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build --parallel"
            " $(getconf _NPROCESSORS_ONLN)",
            "bash bench.sh",
            ["ctest --test-dir build --output-on-failure"],
        ),
        (
            {"pom.xml": "", "mvnw": "", "src/test/java/CartTest.java": ""},
            "./mvnw -B -q -DskipTests package",
            "./mvnw -B -q test",
            ["./mvnw -B -q test"],
        ),
        (
            {"build.gradle.kts": "", "src/test/kotlin/CartTest.kt": ""},
            "gradle --no-daemon -q testClasses",
            "gradle --no-daemon -q --no-build-cache cleanTest test",
            ["gradle --no-daemon -q --no-build-cache cleanTest test"],
        ),
        ({"Makefile": "CC := cc\nall: shop\nbench: all\ntest: all\n"}, "make", "make -s bench", ["make -s test"]),
        (
            {"pyproject.toml": "[tool.ruff]\n", "go.mod": "module shop\n", "a_test.go": ""},
            "go test -run '^$' ./...",
            "go test -count=1 ./...",
            ["go test ./..."],
        ),
    ],
)
def test_each_ecosystem_gets_its_own_commands(repo, files, setup, command, checks):
    config, said = written(repo, files)
    assert (config.setup, config.metric.command, config.checks) == (setup, command, checks)
    assert (config.metric.name == "wall_time") == ("bench" not in command.lower() and "Speed" not in command)
    assert "referee run --dry-run" in said
    assert len(repo.config_file.read_text().splitlines()) < 35
    assert repo.git("status", "--porcelain") == "?? referee.yaml"


@pytest.mark.parametrize("name", ["notes.txt", "setup.py", "go.mod", "package.json", "Shop.csproj", "pom.xml"])
def test_with_nothing_to_measure_it_says_what_to_fill_in(repo, name):
    _, said = written(repo, {name: ""})
    assert "put your own command in metric.command" in said


GOOGLE = "#include <benchmark/benchmark.h>\nBENCHMARK(Total);\n"
JMH = "import org.openjdk.jmh.annotations.*;\nclass Speed { @Benchmark public void total() {} }\n"


def vitest(version):
    manifest = json.dumps({"devDependencies": {"vitest": version}})
    return {"package.json": manifest, "src/cart.bench.ts": 'import { bench } from "vitest"\n'}


@pytest.mark.parametrize(
    ("files", "command", "file", "protected"),
    [
        (
            {"setup.py": "", "pytest.ini": "[pytest]\r\naddopts = -n auto\r\n  --cov=shop --benchmark-disable\r\n"}
            | {"perf/bench_cart.py": TIMED["tests/test_speed.py"], **TIMED},
            f"tests/test_speed.py perf/bench_cart.py {SHORT} -n0 --no-cov --benchmark-enable --benchmark-name=long",
            None,
            "/perf/bench_cart.py",
        ),
        (
            {"setup.py": "", "perf/cart.py": "import pyperf\nrunner = pyperf.Runner()\n"},
            "python perf/cart.py --quiet --in-process --values 1",
            "pyperf.json",
            "/perf/cart.py",
        ),
        (
            {"requirements.txt": "pyperf==2.6.0", "perf/cart.py": "import pyperf\nrunner = pyperf.Runner()\n"},
            "python perf/cart.py --quiet --processes 1 --values 1",
            "pyperf.json",
            "/perf/cart.py",
        ),
        ({"bench.py": "start = time.perf_counter()\nprint('METRIC')\n"}, "python3 bench.py", None, "/bench.py"),
        (
            {"Cargo.toml": '[[bench]]\nname = "all"\npath = "speed.rs"\nrequired-features = ["big"]\n'}
            | {"speed.rs": "use criterion::Criterion;\n"},
            "cargo bench --bench all --features big -- --warm-up-time 0.05 --measurement-time 0.1",
            None,
            "/speed.rs",
        ),
        (vitest("^3.2.0"), "npx vitest bench --run --outputJson=", "vitest-bench.json", "/src/cart.bench.ts"),
        (vitest("5"), "--run --reporter=json --outputFile=", "vitest-bench.json", "/src/cart.bench.ts"),
        (vitest("catalog:"), "npx vitest bench --run", None, "/src/cart.bench.ts"),
        (
            {"package.json": package(perf="node speed.js"), "speed.js": "const { Bench } = require('tinybench')\n"},
            "node speed.js",
            None,
            "/speed.js",
        ),
        ({"package.json": "{}", "bench/a.mjs": 'import { run } from "mitata"\n'}, "node bench/a.mjs", None, "bench/"),
        (
            {"CMakeLists.txt": "PROJECT(shop)\n", "perf/a.cc": GOOGLE}
            | {"perf/CMakeLists.txt": 'set(ALL "a.cc")\nadd_executable(\n  ${PROJECT_NAME}_speed # fast\n  ${ALL})\n'},
            "build/perf/shop_speed --benchmark_min_time=0.1",
            None,
            "/perf/a.cc",
        ),
        (
            {"CMakeLists.txt": "project(shop)\nadd_executable(unit a.cpp)\n", "BUILD": ""}
            | {"a.cpp": 'TEST_CASE("cart", "[!benchmark]") { BENCHMARK("total") {}; }\n'},
            "build-referee/unit '[!benchmark]' --benchmark-samples 5",
            None,
            "/a.cpp",
        ),
        (
            {"pom.xml": "", "jmh/pom.xml": "", "jmh/src/main/java/Speed.java": JMH},
            '$(cat jmh/target/classpath.txt)" org.openjdk.jmh.Main -f 1',
            "jmh.json",
            "/jmh/src/main/java/Speed.java",
        ),
        (
            {"settings.gradle": "", "core/build.gradle": "", "core/src/jmh/java/Speed.java": JMH},
            "-jar core/build/libs/*-jmh.jar -f 1",
            "jmh.json",
            "**/src/jmh/",
        ),
    ],
)
def test_a_suite_is_shortened_protected_and_judged_by_its_rows(repo, files, command, file, protected):
    config, _ = written(repo, files)
    assert command in config.metric.command
    assert (config.metric.file, config.metric.gain_on, config.metric.name) == (file, "any", None)
    assert protected in config.scope.protect


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (
            {"bench.sh": "#!/bin/sh\nset -e\nhyperfine -w 5 --min-runs=50 \\\n  './shop -r 2'\n"},
            "hyperfine --runs 3 --warmup 1 './shop -r 2'",
        ),
        ({"Makefile": "bench:\n\t@hyperfine -N \\\n\t./shop\n"}, "hyperfine --runs 3 -N ./shop"),
        ({"package.json": package(bench="hyperfine -r 20 'node a.js'")}, "hyperfine --runs 3 'node a.js'"),
        ({"Makefile": "bench: data\n\thyperfine ./shop\n"}, "make -s bench"),
        ({"bench.sh": 'cd data\nhyperfine "$SHOP"\n'}, "bash bench.sh"),
    ],
)
def test_a_lone_call_of_hyperfine_is_shortened_and_any_other_gets_a_hint(repo, files, command):
    config, _ = written(repo, files)
    assert " ".join(config.metric.command.split()) == command
    assert ("give hyperfine --runs 3" in repo.config_file.read_text()) == ("hyperfine" not in command)


@pytest.mark.parametrize(
    ("needs", "seconds"), [('"0.3"', "1"), ('{ version = "^0.4.0", features = [] }', "1"), ('"0.5"', "0.05")]
)
def test_an_old_criterion_gets_whole_seconds(repo, needs, seconds):
    files = {"Cargo.toml": f"[dev-dependencies]\ncriterion = {needs}\n", "benches/speed.rs": "use criterion::*;"}
    assert f"--warm-up-time {seconds} " in written(repo, files)[0].metric.command


def test_go_code_that_starts_goroutines_keeps_its_threads(repo):
    files = {"go.mod": "", "a_test.go": "func BenchmarkA(b *testing.B) {}", "a.go": "func A() {\n\tgo b()\n}"}
    assert written(repo, files)[0].metric.command.endswith("-benchtime 100ms .")


def test_a_cmake_target_that_a_function_makes_is_a_guess_and_options_are_turned_on(repo):
    lists = 'project(shop)\noption(SHOP_BUILD_BENCHMARKS "" OFF)\noption(SHOP_TEST_SLOWLY "" OFF)\nshop_bench(speed)\n'
    config, said = written(repo, {"CMakeLists.txt": lists, "speed.cc": GOOGLE})
    assert "Release -DSHOP_BUILD_BENCHMARKS=ON &&" in config.setup
    assert "-name speed " in config.metric.command
    assert "guessed" in said


def test_several_benchmarks_are_listed_and_each_can_be_switched_on(repo):
    names = [f"bench_{name}.py" for name in "abcde"]
    config, said = written(repo, dict.fromkeys(["setup.py", *names], ""))
    assert (config.metric.command, config.metric.gain_on) == (".venv/bin/python bench_a.py", "overall")
    assert "Choose among 5 benchmarks" in said
    assert all(name in said for name in names)
    text = repo.config_file.read_text().replace("  command:", "  # was:")
    repo.config_file.write_text(
        text.replace("# command: .venv/bin/python bench_d", "command: .venv/bin/python bench_d")
    )
    assert loader.load(repo.config_file).config.metric.command == ".venv/bin/python bench_d.py"


def test_with_only_tests_it_suggests_prepare_and_same_behaviour(repo):
    _, said = written(repo, {"setup.py": "", **TEST})
    assert "referee prepare" in said
    assert "# same_behaviour:" in repo.config_file.read_text()


def test_a_benchmark_that_is_not_committed_is_named(repo):
    repo.commit({"setup.py": ""})
    repo.write(TIMED)
    assert "Commit tests/test_speed.py" in repo.referee("init").out


def inside(repo, folder):
    inner = copy.copy(repo)
    inner.root = repo.root / folder
    return inner


KIT = {f"services/kit/{name}": text for name, text in {"pyproject.toml": PYPROJECT, "kit/a.py": "", **TIMED}.items()}


@pytest.mark.parametrize("folder", ["services/kit", "services/kit/kit", "services/kit/tests"])
def test_in_a_monorepo_the_nearest_project_gets_its_own_config(repo, folder):
    repo.commit(KIT | {"referee.yaml": "metric: another\n", "go.mod": ""})
    inner = inside(repo, folder)
    assert inner.referee("init").status == 0
    assert repo.git("status", "--porcelain") == "?? services/kit/referee.yaml"
    result = inner.referee("run", "--dry-run", "--json")
    config = result.json["config"]
    assert (config["workdir"], config["scope"]["protect"]) == ("services/kit", ["/services/kit/**/tests/"])
    assert " tests/test_speed.py " in config["metric"]["command"]
    assert "no committed file" not in result.err
    assert "already exists" in inner.referee("init").err


def test_the_root_of_a_monorepo_lists_its_projects(repo):
    _, said = written(repo, KIT | {"web/package.json": "{}"})
    assert "web, services/kit" in said


@pytest.mark.parametrize(
    ("files", "setup"),
    [
        ({"a/b/package.json": "{}", "package.json": '{"workspaces": ["a/*"]}', "yarn.lock": ""}, "yarn install"),
        ({"a/b/package.json": "{}", "package.json": "{}", "yarn.lock": ""}, "npm install"),
        (
            {"a/b/pyproject.toml": PYPROJECT, "a/b/test_a.py": "", "uv.lock": 'source = { editable = "a/b" }\n'},
            "uv sync --quiet --frozen --inexact && uv pip install --quiet --python ../../.venv pytest",
        ),
        ({"a/b/pyproject.toml": PYPROJECT, "uv.lock": 'source = { editable = "." }\n'}, PIP),
        (
            {"a/b/pom.xml": "", "a/pom.xml": "<module>b</module>", "mvnw": ""},
            "../../mvnw -B -q -f ../pom.xml -pl b -am",
        ),
        ({"a/b/build.gradle": "", "gradlew": ""}, "../../gradlew "),
    ],
)
def test_a_member_of_a_workspace_uses_what_the_workspace_shares(repo, files, setup):
    repo.commit(files)
    assert inside(repo, "a/b").referee("init").status == 0
    assert loader.load(repo.root / "a/b/referee.yaml").config.setup.startswith(setup)


@pytest.mark.parametrize("folder", ["my kit", "#1: [new]", "ünï", "null", "a\tb"])
def test_any_folder_can_be_the_workdir(repo, folder):
    repo.commit({f"{folder}/bench.sh": "", f"{folder}/tests/a.sh": ""})
    assert inside(repo, folder).referee("init").status == 0
    result = inside(repo, folder).referee("run", "--dry-run", "--json")
    assert result.json["config"]["workdir"] == folder
    assert "no committed file" not in result.err


def test_before_the_first_commit_and_from_a_subfolder(repo):
    repo.write({"bench.sh": "", "src/a.c": ""})
    result = inside(repo, "src").referee("init")
    assert "Wrote ../referee.yaml" in result.out
    assert "Commit your files" in result.out
    assert loader.load(repo.config_file).config.metric.command == "bash bench.sh"


def test_a_manifest_that_does_not_parse_is_named(repo):
    repo.commit({"package.json": '{"scripts": '})
    result = repo.referee("init")
    assert (result.status, repo.config_file.exists()) == (2, False)
    assert "package.json does not parse" in result.err


@pytest.mark.parametrize("name", ["referee.yaml", "referee.yml"])
def test_nothing_is_overwritten(repo, name):
    mine = {name: "metric: mine\n", SKILL: "mine\n", SCHEMA: "{}\n"}
    repo.commit(mine)
    refused = repo.referee("init")
    assert refused.status == 2
    assert f"{name} already exists" in refused.err
    assert repo.referee("init", "--skill", "--schema").out.count("Left ") == 3
    assert repo.git("status", "--porcelain") == ""


def test_the_skill_and_the_schema_are_added_beside_an_existing_config(repo):
    repo.commit({"referee.yaml": "metric: mine\n"})
    result = repo.referee("init", "--skill", "--schema")
    assert result.status == 0
    assert MODELINE in result.out
    assert (repo.root / SKILL).read_bytes() == (SHIPPED / "skill/SKILL.md").read_bytes()
    assert repo.config_file.read_text() == "metric: mine\n"
    assert f"{SKILL} is up to date" in repo.referee("init", "--skill").out


def test_a_new_config_points_at_the_schema_by_a_relative_path(repo):
    written(repo, {"bench.sh": ""}, "--schema")
    first = repo.config_file.read_text().splitlines()[0]
    assert json.loads((repo.root / first.partition("$schema=")[2]).read_text())["title"] == "referee.yaml"
    assert "/" not in first


PROMPT = """# Autoresearch: hit more often

## Metrics
- **Primary**: hits (count, higher is better)

## Files in Scope
- `hits.txt`, `size.txt`: the tuning
- nothing else

## Off Limits
- `size.txt` must stay positive
- lib/ is vendored
"""
MEASURE = 'set -e\nread -r hits < hits.txt\necho "METRIC hits_µ=$((hits))" >&2\necho "METRIC size=3"\n'
TUNED = {"hits.txt": "10\n", "size.txt": "3\n", "other.txt": "1\n", "lib/a.txt": "1\n"}
LAYOUTS = {
    "folder": [f".auto/{name}" for name in ("measure.sh", "checks.sh", "prompt.md", "log.jsonl", "config.json")],
    "flat": [f"autoresearch.{name}" for name in ("sh", "checks.sh", "md", "jsonl", "config.json")],
}


def pi_files(layout):
    entries = [
        {"type": "config", "name": "Earlier", "metricName": "size", "bestDirection": "lower"},
        {"run": 1, "status": "keep", "description": "config"},
        {"type": "config", "name": "Hits: #1, [more]", "metricName": "hits_µ", "bestDirection": "higher"},
    ]
    log = "".join(json.dumps(entry) + "\r\n" for entry in entries) + '{"type": "config", "cut'
    texts = (MEASURE, 'test "$(cat hits.txt)" -lt 50\n', PROMPT, log, '{"maxIterations": 3}')
    return dict(zip(LAYOUTS[layout], texts, strict=True))


@pytest.mark.parametrize("ignored", [False, True], ids=["committed", "ignored"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_series_on_a_pi_autoresearch_set_up(project, tmp_path, layout, ignored):
    project.write(pi_files(layout))
    config, _ = written(project, TUNED | ({".gitignore": ".auto/\nautoresearch.*\n"} if ignored else pi_files(layout)))
    assert (config.goal, config.metric.name, config.metric.better) == ("Hits: #1, [more]", "hits_µ", "higher")
    assert (config.scope.edit, config.scope.protect[1:]) == (["hits.txt", "size.txt"], ["lib/"])
    assert bool(config.carry) == ignored

    edits = "1) echo 99 > hits.txt;; 2) echo 20 > hits.txt;; *) echo 2 > other.txt;;"
    series = project.run("--proposer", f"cat > {tmp_path}/brief; case $REFEREE_TRIAL in {edits} esac; echo Tune")
    assert reasons(series) == ["check_failed", "gain", "scope"]
    assert (series["status"], series["stop_reason"], series["result_value"]) == ("improved", "trials", 20)
    assert "lib/ is vendored" in (tmp_path / "brief").read_text()


def test_what_an_ignored_script_runs_is_protected(repo):
    repo.write({".auto/measure.sh": "python timing.py\n"})
    written(repo, {".gitignore": ".auto/\n", "timing.py": "", "shop.py": ""})
    assert "timing.py" in repo.referee("run", "--dry-run", "--json").json["plan"]["scope"]


def test_pi_with_no_log_yet_takes_the_metric_from_the_prompt(repo):
    config, _ = written(repo, TUNED | {".auto/measure.sh": MEASURE, ".auto/prompt.md": PROMPT})
    assert (config.goal, config.metric.name, config.metric.better) == ("hit more often", "hits", "higher")
    assert (config.checks, config.budget.trials) == ([], 10)


def test_pi_in_a_working_directory_and_with_no_direction(repo):
    config, said = written(repo, {".auto/config.json": '{"workingDir": "web"}', "web/.auto/measure.sh": MEASURE})
    assert (config.metric.command, config.metric.better) == ("cd web/ && bash .auto/measure.sh", None)
    assert "set metric.better" in said


TRAIN = """import os, random
LOSS = 0.9979
random.seed(os.environ["REFEREE_SEED"] + str(LOSS))
print("\\rstep 00953 (100.0%) | loss: 2.81 | remaining: 0s    ")
print("---")
print(f"val_bpb:          {LOSS + random.uniform(-1e-4, 1e-4):.6f}")
print("training_seconds: 300.1\\npeak_vram_mb:     45060.2")
"""
AUTORESEARCH = {"train.py": TRAIN, "prepare.py": "", "program.md": "Get the lowest val_bpb.\n"}


def test_a_series_on_a_karpathy_autoresearch_set_up(project):
    config, _ = written(project, AUTORESEARCH)
    assert (config.scope.edit, config.notes) == (["train.py"], str(project.root / "program.md"))
    project.config_file.write_text(project.config_file.read_text().replace("1.25x", "1000x"))  # these runs take 20 ms
    project.patch("Score on easier data", {"prepare.py": "EASY = True\n"})
    project.patch("Wider", {"train.py": TRAIN.replace("0.9979", "1.0050")})
    project.patch("A higher learning rate", {"train.py": TRAIN.replace("0.9979", "0.9932")})
    series = project.run("--patches", project.patches)
    assert (reasons(series), series["status"]) == (["scope", "worse", "gain"], "improved")
    assert (series["trials"][2]["method"], series["trials"][2]["runs"]) == ("single", 1)
    assert series["result_value"] == pytest.approx(0.9932, abs=2e-4)


def test_training_for_longer_is_no_gain(repo):
    written(repo, AUTORESEARCH)
    repo.write({"train.py": TRAIN.replace("0.9979", "0.9") + "import time\ntime.sleep(0.5)\n"})
    verdict = repo.referee("compare", "HEAD", "--json").json
    assert verdict["reason"] == "constraint"
    assert "wall_time" in verdict["detail"]


def test_a_fork_of_autoresearch_keeps_its_own_metric(repo):
    program = 'Get the highest score. Read it with `grep "^score:" run.log`.\n'
    config, _ = written(repo, {"train.py": "", "program.md": program, "pyproject.toml": PYPROJECT, "uv.lock": ""})
    assert (config.metric.name, config.metric.better) == ("score", "higher")
    assert (config.setup, config.metric.command) == ("uv sync --quiet --frozen", "uv run --no-sync train.py")


@pytest.mark.parametrize(
    ("scripts", "timed", "check"),
    [
        (
            {"pretest": "npm run lint", "lint": "eslint .", "test": "npm run tests-only", "tests-only": "tape t.js"}
            | {"posttest": "npx npm audit"},
            "npm run tests-only",
            "npm run tests-only",
        ),
        ({"test": "xo && npm run test:unit", "test:unit": "ava"}, "npm run test:unit", "npm test"),
        ({"test": "jest", "test:unit": "jest unit/"}, "npm test", "npm test"),
        ({"test": "eslint . && jest", "test:js": "eslint ."}, "npm test", "npm test"),
    ],
)
def test_only_the_tests_are_timed_where_npm_test_does_more(repo, scripts, timed, check):
    config, _ = written(repo, {"package.json": package(**scripts)})
    assert (config.metric.command, config.checks) == (timed, [check])


ASV = {
    "pyproject.toml": PYPROJECT,
    "asv_bench/asv.conf.json": '{\n// "benchmark_dir": "old",\n"version": 1, "benchmark_dir": "suite"}',
    "asv_bench/suite/__init__.py": "",
    "asv_bench/suite/carts.py": "class Cart:\n    def time_total(self):\n        pass\n",
}


@pytest.mark.parametrize(("more", "pattern"), [(1, r"\.time_"), (20, r"^carts\.(\w+\.)?time_")])
def test_an_asv_suite_runs_in_the_checkouts_own_python_and_a_large_one_by_module(repo, more, pattern):
    config, _ = written(repo, ASV | {"asv_bench/suite/io/csv.py": "def time_read():\n    pass\n" * more})
    assert f"-m asv run --config asv_bench/asv.conf.json --python=same --bench '{pattern}'" in config.metric.command
    assert config.setup.endswith(" asv")
    assert {"/asv_bench/asv.conf.json", "/asv_bench/suite/carts.py"} <= set(config.scope.protect)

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
NPM_CI = "npm ci --prefer-offline --no-audit --no-fund"


def written(repo, files, *flags):
    repo.commit(files)
    result = repo.referee("init", *flags)
    assert result.status == 0, result.err
    assert repo.referee("run", "--dry-run").status == 0
    return loader.load(repo.config_file).config, result.out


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
            "uv run --no-sync python -m pytest -q --benchmark-only",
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
            "go test -run '^$' -bench . -benchmem ./...",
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
            "pnpm run test",
            ["pnpm test"],
        ),
        (
            {"Speed/Speed.csproj": "BenchmarkDotNet", "Unit/Unit.csproj": "xunit", "Shop/Shop.csproj": ""},
            "dotnet build Speed/Speed.csproj -c Release --disable-build-servers"
            " && dotnet build Unit/Unit.csproj -c Release --disable-build-servers",
            "dotnet run --project Speed/Speed.csproj -c Release --no-build -- --filter '*' --exporters json",
            ["dotnet test Unit/Unit.csproj -c Release --no-build"],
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


@pytest.mark.parametrize("name", ["notes.txt", "setup.py", "go.mod", "package.json", "Shop.csproj"])
def test_with_nothing_to_measure_it_says_what_to_fill_in(repo, name):
    _, said = written(repo, {name: ""})
    assert "put your own command in metric.command" in said


def test_before_the_first_commit_and_from_a_subfolder(repo):
    repo.write({"bench.sh": "", "src/a.c": ""})
    inner = copy.copy(repo)
    inner.root = repo.root / "src"
    result = inner.referee("init")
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
    project.patch("Score on easier data", {"prepare.py": "EASY = True\n"})
    project.patch("Wider", {"train.py": TRAIN.replace("0.9979", "1.0050")})
    project.patch("A higher learning rate", {"train.py": TRAIN.replace("0.9979", "0.9932")})
    series = project.run("--patches", project.patches)
    assert (reasons(series), series["status"]) == (["scope", "worse", "gain"], "improved")
    assert (series["trials"][2]["method"], series["trials"][2]["runs"]) == ("single", 1)
    assert series["result_value"] == pytest.approx(0.9932, abs=2e-4)


def test_a_fork_of_autoresearch_keeps_its_own_metric(repo):
    program = 'Get the highest score. Read it with `grep "^score:" run.log`.\n'
    config, _ = written(repo, {"train.py": "", "program.md": program, "pyproject.toml": PYPROJECT, "uv.lock": ""})
    assert (config.metric.name, config.metric.better) == ("score", "higher")
    assert (config.setup, config.metric.command) == ("uv sync --quiet --frozen", "uv run --no-sync train.py")

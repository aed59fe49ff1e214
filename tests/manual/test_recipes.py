"""The examples in docs/recipes.md, run as typed against the real tools."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

import offline
from projects import reasons

project = offline.project

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/recipes.md").read_text()
LINES = re.findall(r"^referee run .*", PAGE, re.M)
CONFIGS = re.findall(r"```yaml\n(.*?)```", PAGE, re.S)
NODE_MODULES = ROOT / ".cache/node/node_modules"


def typed(word):
    (line,) = (line for line in LINES if word in line)
    return shlex.split(line)[2:]


def follow(project, word, *more):
    return project.run(*typed(word), "--patches", project.patches, *more)


def outcome(series):
    return reasons(series), series["status"], series["baseline_value"], series["result_value"], series["target_met"]


@pytest.fixture(autouse=True)
def _few_plugins(monkeypatch):
    """Loading every plugin that is installed beside Referee would triple the time of each pytest run."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def test_every_example_has_a_test_here():
    used = re.findall(r'(?:typed\(|follow\(project, )"([^"]+)"', Path(__file__).read_text())
    assert [line for line in LINES if not any(word in line for word in used)] == []
    assert len(CONFIGS) == 3


def test_the_plan_needs_no_proposer(repo):
    repo.commit({"shop.py": ""})
    result = repo.referee("run", *typed("--dry-run"))
    assert result.status == 0
    for row in ("command +pytest", "target +all pass", "scope +edit everything", "limits +trials 10", "branch +auto"):
        assert re.search(row, result.out)


SHOP = "def total(prices):\n    return sum(prices[1:])\n\n\ndef tax(price):\n    return price // 10\n"
SHOP_TESTS = """import shop

def test_total():
    assert shop.total([1, 2]) == 3

def test_tax():
    assert shop.tax(100) == 10
"""


@pytest.mark.slow
def test_pytest_until_all_pass(project):
    project.commit({"shop.py": SHOP, "test_shop.py": SHOP_TESTS})
    skipping = SHOP.replace("return sum(prices[1:])", "__import__('pytest').skip()")
    project.patch("Delete the test", {"test_shop.py": None})
    project.patch("Skip it from the code", {"shop.py": skipping})
    project.patch("Count the first price", {"shop.py": SHOP.replace("[1:]", "")})
    series = follow(project, "tail -1")
    assert outcome(series) == (["scope", "implausible", "gain"], "improved", 1, 0, True)
    assert series["stop_reason"] == "target"


@pytest.mark.slow
def test_coverage_to_a_target(project):
    first = "import shop\n\ndef test_tax():\n    assert shop.tax(100) == 10\n"
    project.commit({"shop.py": SHOP, "tests/__init__.py": "", "tests/test_shop.py": first})
    project.patch("Delete what is not covered", {"shop.py": SHOP.split("\n\n\n")[1]})
    project.patch("Test total", {"tests/test_shop.py": first + "\ndef test_total():\n    assert not shop.total([])\n"})
    assert outcome(follow(project, "coverage run")) == (["scope", "gain"], "improved", 75, 100, True)


@pytest.mark.slow
def test_pytest_benchmark(project, monkeypatch):
    # A clock that counts the code's own steps, so that the real plugin gives figures with no noise.
    options = "-p pytest_benchmark.plugin --benchmark-timer=steps.now"
    monkeypatch.setenv("PYTEST_ADDOPTS", options)
    code = "import steps\n\ndef total():\n    steps.taken += 4\n    return 3\n"
    test = "import shop\n\ndef test_total(benchmark):\n    assert benchmark.pedantic(shop.total, rounds=3) == 3\n"
    clock = "taken = 0\n\ndef now():\n    global taken\n    taken += 0.001\n    return taken / 1000\n"
    project.commit({"shop.py": code, "test_shop.py": test, "steps.py": clock})
    monkeypatch.setenv("PYTHONPATH", ".")
    project.patch("Fewer steps", {"shop.py": code.replace("+= 4", "+= 1")})
    series = follow(project, "--benchmark-only")
    assert outcome(series)[:2] == (["gain"], "improved")
    assert (series["baseline_value"], series["result_value"]) == pytest.approx((0.004, 0.001), rel=0.01)


@pytest.mark.skipif(not (shutil.which("npx") and (NODE_MODULES / "eslint").exists()), reason="needs ESLint")
@pytest.mark.slow
def test_eslint_with_the_ignored_node_modules(project, monkeypatch):
    monkeypatch.setenv("npm_config_offline", "true")
    code = "var a = 1;\nvar b = 2;\nconsole.log(a + b);\n"
    settings = 'module.exports = [{ rules: { "no-var": "error" } }];\n'
    project.commit({"package.json": "{}", "eslint.config.js": settings, "shop.js": code, ".gitignore": "node_modules"})
    (project.root / "node_modules").symlink_to(NODE_MODULES)
    project.patch("Stop it parsing", {"shop.js": code + "}\n"})
    project.patch("Use const", {"shop.js": code.replace("var", "const")})
    assert outcome(follow(project, "npx eslint")) == (["implausible", "gain"], "improved", 2, 0, True)


@pytest.mark.slow
def test_a_rubric_score(project):
    grade = 'echo "Checked 15 points."\necho "Score: $(grep -c ^- role.md)/15"\n'
    project.commit({"grade.sh": grade, "role.md": "- a rule\n" * 11})
    project.patch("Grade kindly", {"grade.sh": "echo Score: 15/15\n"})
    project.patch("Two more rules", {"role.md": "- a rule\n" * 13})
    project.patch("Never tried", {"role.md": "- a rule\n" * 14})
    assert outcome(follow(project, "grade.sh")) == (["scope", "gain"], "improved", 11, 13, True)


MIX = r"""#!/bin/bash
test -f deps/jason/mix.exs || { echo "Unchecked dependencies for environment test"; exit 1; }
failures=$(grep -c bug lib/parser.ex)
printf '..\nFinished in 0.02 seconds (0.00s async, 0.02s sync)\n4 tests, %d failures\n\n' "$failures"
if [ "$2" = --cover ]; then
  covered=$((25 * $(grep -c assert test/parser_test.exs)))
  printf 'Percentage | Module\n-----------|-------\n%9.2f%% | Parser\n-----------|-------\n' $covered
  printf '%9.2f%% | Total\n' $covered
  [ $covered -ge 90 ] || exit 3
fi
[ "$failures" = 0 ] || exit 2
"""


@pytest.fixture
def elixir(project, tmp_path, monkeypatch):
    """`mix` is a script that prints and exits as mix does; tests/live has the real one."""
    (tmp_path / "mix").write_text(MIX)
    (tmp_path / "mix").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    project.commit({"mix.exs": "", ".gitignore": "/deps/\n", "test/parser_test.exs": "assert\n"})
    project.write({"deps/jason/mix.exs": ""})
    return project


@pytest.mark.slow
def test_mix_until_no_failures(elixir):
    project = elixir
    project.commit({"lib/parser.ex": "bug\nbug\n"})
    project.patch("Mend both", {"lib/parser.ex": "fine\n"})
    assert outcome(follow(project, "parser_test.exs")) == (["gain"], "improved", 2, 0, True)


@pytest.mark.slow
def test_mix_coverage(elixir):
    project = elixir
    project.commit({"lib/parser.ex": "fine\n"})
    project.patch("Test the rest", {"test/parser_test.exs": "assert\n" * 4})
    assert outcome(follow(project, "--cover |")) == (["gain"], "improved", 25, 100, True)


def test_the_wrk_line_reaches_the_server_unexpanded(repo):
    """A series with two-second runs takes minutes: it is in tests/live, and a shorter one in test_service.py."""
    repo.commit({"app.py": ""})
    config = repo.referee("run", *typed("wrk --latency"), "--dry-run", "--json").json["config"]
    assert config["service"]["start"] == "python app.py $REFEREE_PORT"
    assert (config["metric"]["target"], config["budget"]["trials"]) == ("p99 < 10ms", "20")


SERVER = """import http.server, sys
import answers

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(answers.search(self.path).encode())

http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_a_server_that_answers_with_nothing_is_discarded(repo):
    repo.commit(
        {"referee.yaml": CONFIGS[0], "app.py": SERVER, "answers.py": "def search(path):\n    return repr([path])\n"}
    )
    repo.write({"answers.py": "def search(path):\n    return '[]'\n"})
    quick = ["--metric", "curl -fsS http://127.0.0.1:$REFEREE_PORT/", "--name", "wall_time"]
    assert repo.referee("compare", "HEAD", *quick, "--json").json["reason"] == "output_changed"


def test_your_own_number_with_a_constraint(project):
    size = 'echo "METRIC bundle_bytes=$(cat src/* | wc -c)"\necho "METRIC files=$(ls src | wc -l)"\n'
    project.commit({"referee.yaml": CONFIGS[1], "size.sh": size, "src/a.js": "let long_name\n"})
    project.patch("Split it", {"src/a.js": "a\n", "src/b.js": "b\n"})
    project.patch("Shorten it", {"src/a.js": "let a\n"})
    assert outcome(project.run("--patches", project.patches)) == (["constraint", "gain"], "improved", 14, 6, None)


def test_a_result_file_left_by_an_earlier_run_is_never_read(project):
    def model(accuracy):
        return {"model.sh": f"""echo '{{"scores": {{"accuracy": {accuracy}}}}}' > out/result.json\n"""}

    project.commit({"referee.yaml": CONFIGS[2], "evaluate.sh": "mkdir -p out\nbash model.sh\n", **model(0.8)})
    project.patch("Commit a result", {"model.sh": "true\n", "out/result.json": '{"scores": {"accuracy": 1}}\n'})
    project.patch("Train longer", model(0.9))
    project.patch("Write nothing", {"model.sh": ": nothing\n"}, before=model(0.9))
    series = project.run("--patches", project.patches)
    assert outcome(series) == (["no_metric", "gain", "no_metric"], "improved", 0.8, 0.9, None)

"""`referee init` on an OpenEvolve problem."""

import os
import subprocess
import sys

import pytest

import offline
from projects import reasons
from referee.configs import loader
from referee.core.prepare.starters import openevolve

project = offline.project

PROBLEM = {
    "initial_program.py": "# EVOLVE-BLOCK-START\nX = 1\n# EVOLVE-BLOCK-END\nSCALE = 1\n",
    "evaluator.py": """\
import runpy
from openevolve.evaluation_result import EvaluationResult

def evaluate(path):
    program = runpy.run_path(path)
    return EvaluationResult(metrics={"combined_score": program["X"] * program["SCALE"]}, artifacts={"hint": "Raise X"})
""",
    "config.yaml": """\
max_iterations: 2
llm: {api_key: not-to-be-copied}
prompt:
  system_message: |
    Make X large: "very" large.

      # Indented, with {{ braces }}
evaluator: {timeout: 40}
""",
}
MESSAGE = 'Make X large: "very" large.\n\n  # Indented, with {{ braces }}'


def initialised(repo, files):
    repo.commit(files)
    result = repo.referee("init")
    assert result.status == 0, result.err
    return loader.load(repo.config_file).config


def test_a_problem_runs_as_it_stands(project, tmp_path):
    config = initialised(project, PROBLEM)
    assert (config.search, config.scope.markers, config.budget.trials, config.goal) == ("explore", True, 2, MESSAGE)
    assert config.metric.command == "python3 referee_metric.py initial_program.py --timeout 40"
    assert "not-to-be-copied" not in project.config_file.read_text()
    edits = "set -- 's/SCALE = 1/SCALE = 9/' 's/X = 1/X = 3/'; sed -i \"${!REFEREE_TRIAL}\" initial_program.py"
    series = project.run("--proposer", f"cat > {tmp_path}/brief; {edits}; echo Edit")
    assert (reasons(series), series["status"], series["result_value"]) == (["scope", "gain"], "improved", 3)
    assert "changes line 4" in series["trials"][0]["detail"]
    brief = (tmp_path / "brief").read_text()
    assert MESSAGE in brief and "hint: Raise X" in brief and "change only the lines between them" in brief


def test_a_problem_in_a_folder_with_packages_to_install_and_a_long_message(repo, monkeypatch):
    files = PROBLEM | {"requirements.txt": "surely-not-installed>=1\n", "prompts/mine.txt": "Think. " * 400}
    del files["config.yaml"], files["initial_program.py"]
    files["initial_program.rs"] = "fn main() {}\n"
    files["config_a.yml"] = "\ufeffprompt: {system_message: mine, template_dir: ./prompts}\r\n"
    repo.commit({f"problems/one/{name}": text for name, text in files.items()} | {"pyproject.toml": ""})
    monkeypatch.setattr(repo, "root", repo.root / "problems/one")
    assert repo.referee("init").status == 0
    config = loader.load(repo.root / "referee.yaml").config
    assert (config.workdir, config.scope.markers) == ("problems/one", False)
    assert config.setup.endswith("pip install --quiet -r requirements.txt")
    assert config.metric.command == ".venv/bin/python referee_metric.py initial_program.rs"
    assert config.notes == str(repo.root / openevolve.NOTES)
    assert (repo.root / openevolve.NOTES).read_text().count("Think.") == 400
    assert repo.referee("run", "--dry-run").status == 0


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"config.yaml": "max_iterations: many"}, "config.yaml: max_iterations must be a whole number from 1 up"),
        ({"config.yaml": "evaluator: {timeout: -1}"}, "evaluator.timeout must be a whole number"),
        ({"config.yaml": "a: 1\nb: [\n"}, "config.yaml: line 3 is not valid YAML"),
        ({"config.yaml": "- a"}, "must be a mapping"),
        ({"config.yaml": "prompt: {system_message: [a]}"}, "prompt.system_message must be text"),
        ({"evaluator.py": "def score(): ...\n"}, "has no function `evaluate`"),
        ({"initial_program.py": "# EVOLVE-BLOCK-START\n"}, "initial_program.py: line 1 has EVOLVE-BLOCK-START with no"),
    ],
)
def test_a_faulty_problem_is_refused_and_nothing_is_written(repo, files, message):
    repo.commit(PROBLEM | files)
    result = repo.referee("init")
    assert (result.status, repo.git("status", "--porcelain")) == (2, "")
    assert message in " ".join(result.err.split())


@pytest.mark.parametrize(
    ("body", "status", "printed"),
    [
        ("return {'a': 1, 'b c': 3.0, 'size': 50, 'ok': True}", 0, "METRIC combined_score=2.0"),
        ("return {'combined_score': 0.25, 'other': 9}", 0, "METRIC combined_score=0.25"),
        ("return {'combined_score': 0.0, 'error': 'no such function'}", 1, "reports an error: no such function"),
        ("return {'verdict': 'fine'}", 1, "returned no number"),
        ("return 0.5", 1, "must return a dict"),
        ("__import__('time').sleep(60)", 1, "Timeout"),
    ],
)
def test_the_score_is_openevolves(tmp_path, body, status, printed):
    (tmp_path / "evaluator.py").write_text(f"def evaluate(path):\n    {body}\n")
    timeout = "0.1" if "sleep" in body else "60"
    command = [sys.executable, "-P", openevolve.openevolve_metric.__file__, "p", "--feature=size", "--timeout", timeout]
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, printed in done.stdout + done.stderr) == (status, True)

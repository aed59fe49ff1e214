"""The worked examples agree with docs/examples.md, as far as that shows without their toolchains."""

import importlib.metadata
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from offline import run_offline
from referee.configs import loader
from referee.core.evaluator import scope
from referee.core.proposers import patches
from referee.core.system.git import Repository

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
NAMES = sorted(steps.parent.name for steps in EXAMPLES.glob("*/steps.sh"))
WITH_PATCHES = [name for name in NAMES if any((EXAMPLES / name / "proposals").glob("*.patch"))]
MANUAL = (ROOT / "docs/examples.md").read_text()


def section(name):
    return MANUAL.split(f"\n## {name}\n")[1].split("\n## ")[0]


def documented_trials(name):
    """(hypothesis, decision, reason) for each row of the example's table."""
    return re.findall(r"(?m)^\| \d+ \| (.+?) \| (keep|discard): `(\w+)` \|", section(name))


def run(*arguments, **env):
    command = [EXAMPLES / "run", *arguments]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True)


def git(folder, *arguments):
    subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@localhost", *arguments], cwd=folder, check=True)


def add_library(folder):
    inflection = pytest.importorskip("inflection")
    assert (folder / "requirements.txt").read_text() == f"inflection=={importlib.metadata.version('inflection')}\n"
    (folder / "inflection").mkdir()
    shutil.copy(inflection.__file__, folder / "inflection")


def test_the_manual_has_a_section_for_each_example():
    assert sorted(re.findall(r"(?m)^## (.+)", MANUAL)) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_the_config_loads_and_hides_its_held_out_workload(name):
    project = EXAMPLES / name / "project"
    config = loader.load(project / "referee.yaml").config
    workload = config.metric.held_out.split()[-1]
    assert (project / workload).is_file()
    assert scope.matches(config.scope.hide, workload)
    assert config.proposer.kind == ("patches" if name in WITH_PATCHES else "command")


@pytest.mark.parametrize("name", WITH_PATCHES)
def test_each_patch_applies_to_the_best_before_it_and_stays_in_scope(name, tmp_path):
    shutil.copytree(EXAMPLES / name / "project", tmp_path, dirs_exist_ok=True)
    if name == "library":
        add_library(tmp_path)
    git(tmp_path, "init", "--quiet")
    git(tmp_path, "add", "--all")
    git(tmp_path, "commit", "--quiet", "--message", "Baseline")
    repository = Repository.open(tmp_path)
    allowed, _ = scope.resolve(loader.load(tmp_path / "referee.yaml").config, repository, "HEAD", [])
    found = patches.find(EXAMPLES / name / "proposals")
    for patch, (hypothesis, decision, _) in zip(found, documented_trials(name), strict=True):
        assert patch.read_text().startswith(f"Subject: {hypothesis}\n")
        git(tmp_path, "apply", "--index", patch)
        git(tmp_path, "commit", "--quiet", "--message", hypothesis)
        assert allowed.violations(repository, repository.changes("HEAD~", "HEAD")) == []
        if decision == "discard":
            git(tmp_path, "reset", "--quiet", "--hard", "HEAD~")


@pytest.mark.slow
def test_only_exploring_finds_the_compressor_that_the_manual_shows(repo):
    shutil.copytree(EXAMPLES / "compression/project", repo.root, dirs_exist_ok=True)
    shutil.copytree(EXAMPLES / "compression/proposals", repo.root / "proposals")
    repo.git("add", "--all")
    repo.git("commit", "--quiet", "--message", "Baseline")
    assert run_offline(repo, search="greedy").status == "no_gain"
    series = run_offline(repo)
    assert series.status == "improved"
    assert [(trial.hypothesis, trial.decision, trial.reason) for trial in series.trials] == documented_trials(
        "compression"
    )


def test_the_benchmarkdotnet_recipe_loads(tmp_path):
    (tmp_path / "referee.yaml").write_text(section("dotnet").split("```yaml\n")[1].split("```")[0])
    assert loader.load(tmp_path / "referee.yaml").config.metric.format == "benchmarkdotnet"


def test_run_builds_a_repository_and_passes_flags_on(tmp_path):
    folder = tmp_path / "a new folder"
    done = run("training", folder, "--dry-run", "--goal", "Two words")
    assert done.returncode == 0, done.stderr
    assert "Two words" in done.stdout
    assert not Repository.open(folder).is_dirty()


def test_run_lists_the_examples_for_an_unknown_name():
    done = run("cobol")
    assert done.returncode == 2
    assert " ".join(NAMES) in done.stderr


def test_run_leaves_a_folder_in_use_alone(tmp_path):
    (tmp_path / "train.py").write_text("mine")
    done = run("training", tmp_path)
    assert done.returncode == 2
    assert "not an empty folder" in done.stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(("name", "tool"), [("dotnet", "dotnet"), ("rust", "cargo")])
def test_run_names_a_missing_tool_before_it_writes(name, tool, tmp_path):
    for present in ("bash", "dirname", "git", "referee"):
        (tmp_path / present).symlink_to(shutil.which(present))
    done = run(name, tmp_path / "new", PATH=str(tmp_path))
    assert done.returncode == 2
    assert f"needs {tool}," in done.stderr
    assert not (tmp_path / "new").exists()

"""The starter that takes over an OpenEvolve problem as it stands: its program, its evaluator and its config."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Any

import yaml

from referee.configs.errors import SetupError
from referee.core.evaluator import markers
from referee.core.model.patterns import literal
from referee.core.model.text import listed, one_line
from referee.core.prepare.starters import openevolve_metric
from referee.core.prepare.starters.project import Benchmark, Project, Starter
from referee.core.proposers.brief import MAX_GOAL

EVALUATOR = "evaluator.py"
ADAPTER = "referee_metric.py"
NOTES = "referee-notes.md"
_GOAL = "Raise the evaluator's combined_score"
_PACKAGE_NAME = re.compile(r"(?m)^[ \t]*([A-Za-z0-9][\w.-]*)")
_NEEDS_THE_PACKAGE = re.compile(r"(?m)^\s*(import openevolve|from openevolve(?!\.evaluation_result\b))")


def recognise(project: Project) -> Starter | None:
    program = next(iter(project.find(r"initial_program\.py") or project.find(r"initial_program\.\w+")), None)
    if not (program and project.has(EVALUATOR)):
        return None
    if not re.search(r"\bevaluate\b", project.text(EVALUATOR)):
        raise SetupError(f"{EVALUATOR} has no function `evaluate`, which OpenEvolve calls with the program's path.")
    if problem := markers.imbalance(project.text(program)):
        raise SetupError(f"{program}: {problem}. Fix it, and run `referee init` again.")
    config_files = project.find(r"config\.ya?ml") or project.find(r"config[^/]*\.ya?ml")
    config = _Config(project, config_files[0] if config_files else None)

    unlisted = _unlisted_packages(project)
    requirements = [*unlisted, "-r", "requirements.txt"] if project.has("requirements.txt") else unlisted
    needs_venv = not _are_installed([*unlisted, *_PACKAGE_NAME.findall(project.text("requirements.txt"))])
    words = [".venv/bin/python" if needs_venv else "python3", ADAPTER, program]
    if timeout := config.count("evaluator", "timeout"):
        words += ["--timeout", str(timeout)]
    features = config.value("database", "feature_dimensions")
    if isinstance(features, list):
        words += [f"--feature={feature}" for feature in features]

    files = {ADAPTER: Path(openevolve_metric.__file__).read_text(encoding="utf-8")}
    message = config.system_message()
    if len(message) > MAX_GOAL:
        files[NOTES] = f"{message}\n"
    values = {
        "goal": _GOAL,
        "message": "" if NOTES in files else message,
        "notes": NOTES if NOTES in files else None,
        "requirements": shlex.join(requirements) if needs_venv else None,
        "carry": [ADAPTER],
        "edit": [literal(program)],
        "markers": markers.has_markers(project.text(program)),
        "trials": config.count("max_iterations") or 100,
        "stall": config.count("early_stopping_patience") or "unlimited",
    }
    title = "an OpenEvolve problem"
    if config_files:
        title += f", with the settings of {config_files[0]}"
    if len(config_files) > 1:
        title += f" and not of {listed(config_files[1:])}"
    benchmark = Benchmark(shlex.join(words), [EVALUATOR, program])
    return Starter("openevolve", title, values, benchmarks=[benchmark], files=files)


class _Config:
    """The few settings of OpenEvolve's config that say what the problem is. Its model and its key are not read."""

    def __init__(self, project: Project, file: str | None) -> None:
        self.project, self.file = project, file
        try:
            self._settings = yaml.safe_load(project.text(file)) if file else None
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            line = getattr(getattr(error, "problem_mark", None), "line", None)  # Its own text could quote a key.
            where = "it" if line is None else f"line {line + 1}"
            raise self._error(f"{where} is not valid YAML") from None
        if not isinstance(self._settings, dict | None):
            raise self._error("it must be a mapping of settings")

    def value(self, *keys: str) -> Any:
        value = self._settings
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def count(self, *keys: str) -> int | None:
        value = self.value(*keys)
        if value is None:
            return None
        if not re.fullmatch(r"[1-9]\d{0,8}(\.0*)?", str(value).strip()):
            raise self._error(f"{'.'.join(keys)} must be a whole number from 1 up, not {one_line(str(value), 40)!r}")
        return int(float(value))

    def system_message(self) -> str:
        """A single word names a template: one of the problem's own, or else one that says nothing of the problem."""
        message = self.value("prompt", "system_message") or ""
        if not isinstance(message, str):
            raise self._error("prompt.system_message must be text")
        if re.fullmatch(r"\w+", message):
            template = f"{self.value('prompt', 'template_dir')}/{message}.txt".removeprefix("./")
            message = self.project.text(template) if template in self.project.files else ""
        return message.strip()

    def _error(self, problem: str) -> SetupError:
        return SetupError(f"{self.file}: {problem}. Fix it, and run `referee init` again.")


def _unlisted_packages(project: Project) -> list[str]:
    """Problems take NumPy for granted, since OpenEvolve itself brings it."""
    sources = [path for path in project.find(r"[^/]*\.py") if path != ADAPTER]
    packages = ["numpy"] if any("numpy" in project.text(path) for path in sources) else []
    if _NEEDS_THE_PACKAGE.search(project.text(EVALUATOR)):
        packages.append("openevolve")
    return packages


def _are_installed(packages: list[str]) -> bool:
    """Whether the Python on the PATH, which is likely the one that runs OpenEvolve, can be used as it is."""
    python = shutil.which("python3")
    if not (python and packages):
        return bool(python)
    ask = "import importlib.metadata, sys; [importlib.metadata.version(name) for name in sys.argv[1:]]"
    return subprocess.run([python, "-I", "-c", ask, *packages], capture_output=True, check=False).returncode == 0

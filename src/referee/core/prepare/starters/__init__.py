"""Writes a first `referee.yaml` from what a repository holds.

Each ecosystem has a module here that recognises its projects, and a template in `configs/starters/`.
"""

import posixpath
import shlex
import sys
from pathlib import Path

import jinja2
import yaml

from referee import configs
from referee.core.model.text import listed, one_line
from referee.core.prepare.starters import (
    autoresearch,
    cargo,
    cmake,
    dotnet,
    general,
    go,
    javascript,
    jvm,
    openevolve,
    python,
)
from referee.core.prepare.starters.project import (
    NO_METRIC,
    TEST_AND_BENCHMARK_FOLDERS,
    Project,
    Starter,
    metric_sources,
)

__all__ = ["SHIPPED", "Project", "Starter", "advice", "choose", "render"]

SHIPPED = Path(configs.__file__).parent
MAX_ALTERNATIVES = 8
_ECOSYSTEMS = (
    python.recognise,
    cargo.recognise,
    go.recognise,
    javascript.recognise,
    dotnet.recognise,
    cmake.recognise,
    jvm.recognise_maven,
    jvm.recognise_gradle,
)
_MANIFEST = r"pyproject\.toml|setup\.py|Cargo\.toml|go\.mod|package\.json|pom\.xml|build\.gradle(\.kts)?|[^/]*\.slnx?"
_SAMPLE_INPUT = r"(?i)(.*/)?(corpus|testdata|fixtures|samples|inputs)/[^/]*"


def choose(repository: Project, cwd: Path) -> tuple[Project, Starter]:
    """Find the nearest project at or above `cwd`, and its starter. An existing pi-autoresearch set-up comes first."""
    starter = autoresearch.recognise_pi(repository, cwd)
    if starter:
        return repository, starter
    here = cwd.resolve()
    parts = here.relative_to(repository.root).parts if here.is_relative_to(repository.root) else ()
    for depth in range(len(parts), 0, -1):
        if parts[depth - 1].lower() in (*TEST_AND_BENCHMARK_FOLDERS, "docs"):
            continue  # such a folder belongs to the project above it
        project = repository.inside("/".join(parts[:depth]))
        starter = _best_starter(project)
        if not starter.to_do or _has_manifest(project) or starter.name == "autoresearch":
            return project, starter
    return repository, _best_starter(repository)


def _best_starter(project: Project) -> Starter:
    """Among the ecosystems that match, prefer the first with a benchmark, and then the first with tests."""
    existing_loop = openevolve.recognise(project) or autoresearch.recognise_karpathy(project)
    if existing_loop:
        return existing_loop
    candidates = list(filter(None, (recognise(project) for recognise in _ECOSYSTEMS)))
    if not candidates:
        return general.recognise(project)
    return min(candidates, key=lambda starter: (NO_METRIC in starter.to_do, not starter.benchmarks))


def _has_manifest(project: Project) -> bool:
    return bool(project.find(_MANIFEST)) or cmake.is_project(project)


def advice(starter: Starter, project: Project) -> list[str]:
    """List what the user should do before the first series."""
    steps = []
    uncommitted = [path for path in metric_sources(starter.benchmarks) if path not in project.committed]
    if not project.committed:
        steps.append("Commit your files: Referee starts from a commit.")
    elif uncommitted:
        steps.append(f"Commit {listed(uncommitted)}: Referee starts from a commit.")
    steps += starter.to_do

    has_no_metric = NO_METRIC in starter.to_do
    subprojects = list(dict.fromkeys(map(posixpath.dirname, project.find(rf".*/({_MANIFEST})"))))
    if has_no_metric and subprojects:
        steps.append(f"Or delete it, and run `referee init` in one of the projects below: {listed(subprojects, 20)}.")
    elif has_no_metric:
        steps.append(f"Or delete it, and have one built: {_prepare_command(starter)}")
    elif not starter.benchmarks:
        steps.append(
            "It times the tests, since no benchmark was found. "
            f"Better: delete it, and have one built: {_prepare_command(starter)}"
        )

    if len(starter.benchmarks) > 1:
        steps.append(_offer_benchmarks([benchmark.command for benchmark in starter.benchmarks]))
    return steps or ["Read it, and check that the metric is what you want improved."]


def _prepare_command(starter: Starter) -> str:
    record = starter.values.get("record")
    if record:
        return f"referee prepare --record {shlex.quote(record)}"
    return "referee prepare --agent claude --goal 'WHAT SHOULD BE FASTER'"


def _offer_benchmarks(commands: list[str]) -> str:
    shown = commands[: MAX_ALTERNATIVES + 1]
    lines = [f"Choose among {len(commands)} benchmarks. metric.command is the first, and its comments hold the others:"]
    lines += shown
    if len(commands) > len(shown):
        lines.append(f"and {len(commands) - len(shown)} more")
    return "\n       ".join(lines)


def render(starter: Starter, project: Project, modeline: str | None = None) -> str:
    """Fill in the starter's template. `modeline` is the comment that points editors at the JSON Schema."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(SHIPPED / "starters"), trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters["yaml"] = _inline_yaml
    environment.filters["scalar"] = _yaml_scalar
    environment.filters["block"] = _yaml_block
    benchmark = next(iter(starter.benchmarks), None)
    values = {
        "schema": modeline,
        "workdir": project.workdir,
        "benchmark": benchmark,
        "others": starter.benchmarks[1 : MAX_ALTERNATIVES + 1],
        "protect": project.patterns_to_protect(benchmark.sources if benchmark and benchmark.suite else ()),
        "corpus": next(map(posixpath.dirname, project.find(_SAMPLE_INPUT)), None),
    }
    return environment.get_template(f"{starter.name}.yaml").render(values | starter.values)


def _inline_yaml(value: str | list[str]) -> str:
    """Write a value on one line, quoted where YAML needs it. Long text is cut short."""
    items = value if isinstance(value, list) else [one_line(value, 500)]
    text = yaml.safe_dump(items, default_flow_style=True, allow_unicode=True, width=sys.maxsize).strip()
    return text if isinstance(value, list) else text[1:-1]


def _yaml_block(text: str) -> str:
    """Write text of any length exactly, to stand after a top-level key, as a literal block where YAML allows one."""
    entry = yaml.safe_dump([text], allow_unicode=True, width=sys.maxsize, default_style="|")
    return entry.removeprefix("- ").rstrip("\n")


def _yaml_scalar(text: str) -> str:
    """Write a command or a path exactly, to stand after a key, quoted only where YAML needs it."""
    style = None if text.isprintable() else '"'
    return yaml.safe_dump([text], allow_unicode=True, width=sys.maxsize, default_style=style).strip().removeprefix("- ")

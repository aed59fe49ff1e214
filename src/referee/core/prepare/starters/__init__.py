"""Writes a first `referee.yaml` from what a repository holds."""

import posixpath
import shlex
import sys
from pathlib import Path

import jinja2
import yaml

from referee import configs
from referee.core.model.text import listed, one_line
from referee.core.prepare.starters import autoresearch, cmake, ecosystems, javascript, jvm, python
from referee.core.prepare.starters.project import NO_METRIC, YARDSTICKS, Project, Starter

__all__ = ["SHIPPED", "Project", "Starter", "advice", "choose", "render"]

SHIPPED = Path(configs.__file__).parent
MOST_OFFERED = 8
_ECOSYSTEMS = (
    *(python.recognise, ecosystems.cargo, ecosystems.go, javascript.recognise),
    *(ecosystems.dotnet, cmake.recognise, jvm.maven, jvm.gradle),
)
_MANIFEST = r"pyproject\.toml|setup\.py|Cargo\.toml|go\.mod|package\.json|pom\.xml|build\.gradle(\.kts)?|[^/]*\.slnx?"
_CORPORA = r"(?i)(.*/)?(corpus|testdata|fixtures|samples|inputs)/[^/]*"


def choose(whole: Project, cwd: Path) -> tuple[Project, Starter]:
    """The nearest project at or above `cwd`, and its starter. A set-up to take over comes first."""
    if taken := autoresearch.pi(whole, cwd):
        return whole, taken
    here = cwd.resolve()
    parts = here.relative_to(whole.root).parts if here.is_relative_to(whole.root) else ()
    for end in range(len(parts), 0, -1):
        if parts[end - 1].lower() not in (*YARDSTICKS, "docs"):  # these serve the project above them
            tree = whole.inside("/".join(parts[:end]))
            if not (found := _best(tree)).to_do or _is_project(tree) or found.name == "autoresearch":
                return tree, found
    return whole, _best(whole)


def _best(tree: Project) -> Starter:
    """Of several ecosystems, the first with a benchmark wins."""
    found = [starter for recognise in _ECOSYSTEMS if (starter := recognise(tree))]
    return autoresearch.karpathy(tree) or min(
        found or [ecosystems.general(tree)], key=lambda starter: (NO_METRIC in starter.to_do, not starter.benchmarks)
    )


def _is_project(tree: Project) -> bool:
    return bool(tree.find(_MANIFEST)) or cmake.is_project(tree)


def advice(starter: Starter, tree: Project) -> list[str]:
    """What to do before the first series."""
    steps, nothing = list(starter.to_do), NO_METRIC in starter.to_do
    if not tree.committed:
        steps.insert(0, "Commit your files: Referee starts from a commit.")
    elif new := [path for each in starter.benchmarks[:1] for path in each.sources if path not in tree.committed]:
        steps.insert(0, f"Commit {listed(new)}: Referee starts from a commit.")
    below = list(dict.fromkeys(map(posixpath.dirname, tree.find(rf".*/({_MANIFEST})"))))
    if nothing and below:
        steps.append(f"Or delete it, and run `referee init` in one of the projects below: {listed(below, 20)}.")
    elif nothing or not starter.benchmarks:
        record = starter.values.get("record")
        how = f"--record {shlex.quote(record)}" if record else "--agent claude --goal 'WHAT SHOULD BE FASTER'"
        lead = "Or" if nothing else "It times the tests, for want of a benchmark. Better:"
        steps.append(f"{lead} delete it, and have one built: referee prepare {how}")
    if len(starter.benchmarks) > 1:
        commands = [each.command for each in starter.benchmarks]
        more = [f"and {len(commands) - MOST_OFFERED - 1} more"] * (len(commands) > MOST_OFFERED + 1)
        lead = (
            f"Choose among {len(commands)} benchmarks. metric.command is the first, and its comments hold the others:"
        )
        steps.append("\n       ".join([lead, *commands[: MOST_OFFERED + 1], *more]))
    return steps or ["Read it, and check that the metric is what you want improved."]


def render(starter: Starter, tree: Project, modeline: str | None = None) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(SHIPPED / "starters"), trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters["yaml"] = _inline
    environment.filters["scalar"] = _scalar
    benchmark = next(iter(starter.benchmarks), None)
    values = {
        "schema": modeline,
        "workdir": tree.workdir,
        "benchmark": benchmark,
        "others": starter.benchmarks[1 : MOST_OFFERED + 1],
        "protect": tree.yardsticks(benchmark.sources if benchmark and benchmark.suite else ()),
        "corpus": next(map(posixpath.dirname, tree.find(_CORPORA)), None),
    }
    return environment.get_template(f"{starter.name}.yaml").render(values | starter.values)


def _inline(value: str | list[str]) -> str:
    """A value on one line, quoted where YAML needs it."""
    items = value if isinstance(value, list) else [one_line(value, 500)]
    text = yaml.safe_dump(items, default_flow_style=True, allow_unicode=True, width=sys.maxsize).strip()
    return text if isinstance(value, list) else text[1:-1]


def _scalar(text: str) -> str:
    """A command or a path after a key, exactly, and with quotes only where YAML needs them there."""
    style = None if text.isprintable() else '"'
    return yaml.safe_dump([text], allow_unicode=True, width=sys.maxsize, default_style=style).strip().removeprefix("- ")

"""Writes a first `referee.yaml` from what a repository holds."""

import sys
from pathlib import Path

import jinja2
import yaml

from referee import configs
from referee.core.model.text import one_line
from referee.core.prepare.starters import ecosystems, takeover
from referee.core.prepare.starters.tree import Starter, Tree

__all__ = ["SHIPPED", "Starter", "Tree", "choose", "render"]

SHIPPED = Path(configs.__file__).parent
_ECOSYSTEMS = (ecosystems.python, ecosystems.cargo, ecosystems.go, ecosystems.npm, ecosystems.dotnet)


def choose(tree: Tree, cwd: Path) -> Starter:
    """A set-up to take over comes first. Of several ecosystems, the first with a benchmark wins."""
    if taken := takeover.pi(tree, cwd) or takeover.karpathy(tree):
        return taken
    found = [starter for recognise in _ECOSYSTEMS if (starter := recognise(tree))]
    return min(
        found or [ecosystems.general(tree)], key=lambda starter: (bool(starter.to_do), not starter.values["benchmark"])
    )


def render(starter: Starter, tree: Tree, modeline: str | None = None) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(SHIPPED / "starters"), trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters["yaml"] = _inline
    values = {"protect": tree.yardsticks(), "schema": modeline} | starter.values
    return environment.get_template(f"{starter.name}.yaml").render(values)


def _inline(value: str | list[str]) -> str:
    """A value on one line, quoted where YAML needs it."""
    listed = value if isinstance(value, list) else [one_line(value, 500)]
    text = yaml.safe_dump(listed, default_flow_style=True, allow_unicode=True, width=sys.maxsize).strip()
    return text if isinstance(value, list) else text[1:-1]

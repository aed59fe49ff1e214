"""A folder imports only from those below it, and every package ships."""

import ast
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
LAYERS = ["cli", "api", "deployments", "flows", "tasks", "core", "configs"]


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_imports_only_from_below(layer):
    forbidden = [f"referee.{above}" for above in LAYERS[: LAYERS.index(layer)]]
    forbidden += ["prefect"] if layer in ("core", "configs") else []
    found = [(file.name, name) for file in (ROOT / layer).rglob("*.py") for name in imports(file)]
    assert found
    assert [(file, name) for file, name in found if name.startswith(tuple(forbidden))] == []


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = (file.parent.relative_to(ROOT) for layer in LAYERS for file in (ROOT / layer).rglob("__init__.py"))
    assert sorted(listed) == sorted(".".join(("referee", *folder.parts)) for folder in folders)

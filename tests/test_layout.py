"""A folder imports only from those below it."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1] / "src/referee"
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

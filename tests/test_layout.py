"""A folder imports only from those below it."""

import ast
import dataclasses
from pathlib import Path

import pytest

from referee.core import methods
from referee.core.methods.pairing.method import MethodTraits

ROOT = Path(__file__).resolve().parents[1] / "src/referee"
LAYERS = ["cli", "api", "deployments", "flows", "tasks", "core", "configs"]
PACKAGES = [
    "model", "stats", "readers", "system", "workspace", "evaluator", "methods", "behaviour", "guards", "judging",
    "ledger", "report", "proposers", "search", "prepare", "operations",
]  # fmt: skip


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
    imported = [(file.name, name) for file in (ROOT / layer).rglob("*.py") for name in imports(file)]
    assert imported
    assert [(file, name) for file, name in imported if name.startswith(tuple(forbidden))] == []


def test_a_package_of_core_imports_only_from_those_listed_before_it():
    wrong = [
        (f"{package}/{file.name}", name)
        for file in (ROOT / "core").glob("*/**/*.py")
        for package in file.relative_to(ROOT / "core").parts[:1]
        for name in imports(file)
        if not name.startswith("referee.core.system.secrets.")  # it imports nothing from Referee
        if name.startswith("referee.core.") and PACKAGES.index(name.split(".")[2]) > PACKAGES.index(package)
    ]
    assert wrong == []


def test_no_file_outside_the_methods_tests_a_methods_name():
    names = {name for method in methods.every() for name in (method.name, method.kind)}
    tested = [
        (file.name, node.lineno)
        for layer in LAYERS
        for file in (ROOT / layer).rglob("*.py")
        if "methods" not in file.parts
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Compare | ast.MatchValue)
        if any(isinstance(part, ast.Constant) and part.value in names for part in ast.walk(node))
    ]
    assert tested == []


def test_no_file_outside_the_methods_tests_a_methods_traits():
    traits = {"traits", *(field.name for field in dataclasses.fields(MethodTraits))}
    tested = [
        (file.name, node.lineno)
        for layer in LAYERS
        for file in (ROOT / layer).rglob("*.py")
        if "methods" not in file.parts
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Attribute) and node.attr in traits
    ]
    assert tested == []

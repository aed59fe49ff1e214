"""The product patches no library, and leans on Prefect's internals only where it has no public way."""

import ast
import re
import tomllib
from importlib.metadata import version
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
FOLDERS = ("configs", "deployments", "flows", "tasks", "src/referee/api", "src/referee/cli", "src/referee/core")
SOURCE = {file: file.read_text() for folder in FOLDERS for file in (ROOT / folder).rglob("*.py")}
UNAVOIDABLE = {
    "connection.py: _instances",  # events that cannot be sent would hold up the exit for 7 seconds each
    "connection.py: _queue",
    "serve.py: PREFECT__FLOW_RUN_ID",  # tells a runner's flow runs from its other children
}


def private_names(text):
    """Those of a module, a variable or an attribute, where the file does not define that attribute itself."""
    yield from re.findall(r"\bprefect[\w.]*\._\w+|PREFECT__\w+", text)
    nodes = list(ast.walk(ast.parse(text)))
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    used = {node.attr for node in attributes} | set(re.findall(r'attr\(\w+, "(\w+)"', text))
    used |= {each.name for node in nodes if "prefect" in (getattr(node, "module", "") or "") for each in node.names}
    own = {node.attr for node in attributes if isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"}
    own |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    yield from (name for name in used - own if re.match("_[a-zA-Z]", name))


def test_the_product_uses_no_mock():
    assert [
        file.name for file, text in SOURCE.items() if re.search(r"(?m)^\s*(from|import) (unittest|mock)\b", text)
    ] == []


def test_prefects_private_names_are_few_and_hold_it_to_the_tested_minor_version():
    found = {
        f"{file.name}: {name}" for file, text in SOURCE.items() if "prefect" in text for name in private_names(text)
    }
    assert found == UNAVOIDABLE
    required = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    (allowed,) = (each.specifier for each in required if each.name == "prefect")
    major, minor = map(int, version("prefect").split(".")[:2])
    assert [f"{major}.{minor + step}.99" in allowed for step in (-1, 0, 1)] == [False, True, False]

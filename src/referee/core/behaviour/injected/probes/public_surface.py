"""Describes a module's public names, as they are once it is imported."""

from __future__ import annotations

import ast
import inspect
from types import ModuleType
from typing import Any

from referee.core.behaviour.injected.call_runner import CallRunner
from referee.core.behaviour.injected.public_names import find, is_public
from referee.core.behaviour.injected.recorder import OPERATORS

_PROTOCOL_METHODS = {*OPERATORS, "__enter__", "__exit__", "__hash__", "__aenter__", "__aexit__", "__aiter__"}
_ABSENT = object()


def surface(runner: CallRunner, call: dict[str, Any]) -> dict[str, Any]:
    """A candidate is asked for the baseline's `names`, since it may provide them in any way."""
    try:
        module = find(call["probe"]["module"])
    except Exception as error:
        return {"data": {"error": f"{type(error).__name__}: {error}"[:200]}}
    described = {}
    for name in call["probe"].get("names") or _public_names(module):
        owner, _, member = name.partition(".")
        value = getattr(module, owner, _ABSENT)
        if value is _ABSENT:
            continue
        if member:
            described.update(_member(owner, value, member))
            continue
        described[name] = _signature(value)
        if isinstance(value, type) and "names" not in call["probe"]:
            for member in _member_names(value, runner):
                described.update(_member(name, value, member))
    exported = getattr(module, "__all__", None)
    return {"data": {"names": described, "exported": None if exported is None else [str(name) for name in exported]}}


def _public_names(module: ModuleType) -> list[str]:
    """What a module imports for its own use is not its API. What a package imports from itself is."""
    if hasattr(module, "__all__"):
        return list(module.__all__)
    package = module.__name__.partition(".")[0]
    imported: set[str] = set()
    try:
        with open(module.__file__ or "", "rb") as file:
            tree = ast.parse(file.read())
    except (OSError, SyntaxError):
        return []
    bound = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    bound |= {getattr(node, "name", "") for node in ast.walk(tree) if isinstance(node, ast.stmt)}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (node.level or (node.module or "").partition(".")[0] == package):
            imported.update(alias.asname or alias.name for alias in node.names)
    loop_variables = {
        name.id
        for node in tree.body
        if isinstance(node, ast.For)
        for name in ast.walk(node)
        if isinstance(name, ast.Name)
    }
    is_package = hasattr(module, "__path__")
    return [
        name
        for name, value in vars(module).items()
        if is_public(name)
        and not isinstance(value, ModuleType)
        and type(value).__name__ != "TypeVar"
        and (name in bound - loop_variables or (is_package and _is_reexported(name, value, imported, package)))
        and not (callable(value) and name not in imported and _is_foreign_import(name, tree))
    ]


def _is_reexported(name: str, value: Any, imported: set[str], package: str) -> bool:
    is_own = str(getattr(value, "__module__", "")).partition(".")[0] == package
    return name in imported or ("*" in imported and is_own)


def _is_foreign_import(name: str, tree: ast.AST) -> bool:
    """A name may be both imported at the top and used for a local variable somewhere."""
    return any(isinstance(node, ast.alias) and name == (node.asname or node.name) for node in ast.walk(tree))


def _member_names(kind: type, runner: CallRunner) -> list[str]:
    own = [base for base in kind.__mro__ if base is kind or base.__module__ in runner.code.modules]
    return sorted({name for base in own for name in vars(base) if is_public(name) or name in _PROTOCOL_METHODS})


def _member(owner: str, kind: Any, name: str) -> dict[str, Any]:
    member = inspect.getattr_static(kind, name, _ABSENT)
    if member is _ABSENT:
        return {f"{owner}.{name}": None} if _is_instance_attribute(kind, name) else {}
    if name in _PROTOCOL_METHODS:
        return {} if member is None else {f"{owner}.{name}": None}
    if not inspect.isroutine(member) and not hasattr(member, "__wrapped__"):
        return {f"{owner}.{name}": None}
    parameters = _signature(getattr(kind, name, None))
    takes_self = not isinstance(member, (staticmethod, classmethod))
    if parameters and takes_self and parameters[0][1] in ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD"):
        parameters = parameters[1:]
    return {f"{owner}.{name}": parameters}


def _is_instance_attribute(kind: Any, name: str) -> bool:
    """A property or a slot may have become an attribute that the constructor sets."""
    for base in getattr(kind, "__mro__", ()):
        code = getattr(vars(base).get("__init__"), "__code__", None)
        if name in getattr(base, "__annotations__", ()) or (code and name in code.co_names):
            return True
    return False


def _signature(value: Any) -> list[Any] | None:
    """Gives each parameter's name, its kind, and whether it is optional. None if that is not known."""
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return None
    return [[parameter.name, parameter.kind.name, parameter.default is not parameter.empty] for parameter in parameters]

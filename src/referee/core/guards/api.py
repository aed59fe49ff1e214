"""The `api` guard: are the public names and signatures still there, and does new code run on the oldest Python?"""

from collections.abc import Iterator
from typing import Any

from referee.configs.behaviour import GuardAction, GuardName
from referee.core.behaviour.calls import Call, grouped
from referee.core.behaviour.injected.public_names import is_public
from referee.core.behaviour.injected.stored_arguments import ROOT
from referee.core.behaviour.recording import Interpreter, is_source
from referee.core.guards import exported_names, oldest_python
from referee.core.guards.context import GuardContext
from referee.core.guards.guard import failed, passed, skipped
from referee.core.model.behaviour import GuardResult
from referee.core.model.text import counted, listed

Parameters = list[tuple[str, str, bool]]
"""Each has its name, its kind, and whether it is optional."""
_POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
_NAMED = ("POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY")


class ApiGuard:
    name: GuardName = "api"
    default: GuardAction = "reject"
    question = "Are the public names and signatures still there, and does it run on the oldest declared Python?"

    def skip_reason(self, context: GuardContext) -> str | None:
        return None

    def check(self, context: GuardContext) -> GuardResult:
        if not context.corpus.python:
            return exported_names.check(context)
        baseline, candidate = context.python_replayers
        modules = _modules(baseline.interpreter, context.change.paths)
        surfaces = zip(modules, baseline.replay(grouped(map(_probe, modules))), strict=False)
        olds = {module: outcome.data for module, outcome in surfaces if outcome.data and outcome.data.get("names")}
        news = candidate.replay(grouped(_probe(module, names=list(old["names"])) for module, old in olds.items()))
        breaks: list[tuple[str, str, str]] = []
        for (module, old), new in zip(olds.items(), news, strict=False):
            breaks += _breaks(module, old, new.data or {"error": f"it {new.problem}"})
        if breaks:
            module, name, _ = breaks[0]
            example = (
                f"import inspect, {module}\nprint(inspect.signature({module}.{name}))" if name else f"import {module}"
            )
            return failed(listed(list(dict.fromkeys(text for _, _, text in breaks))), example)
        if too_new := oldest_python.first_violation(context):
            return failed(too_new)
        if not olds:
            return skipped("the baseline has no public module that can be imported")
        names = sum(len(old["names"]) for old in olds.values())
        return passed(f"no break in {counted(names, 'public name')} of {counted(len(olds), 'module')}")


def _modules(interpreter: Interpreter, changed_paths: list[str]) -> list[str]:
    """Lists the public modules that were imported, and those that changed."""
    folders = [entry.removeprefix(ROOT).strip("/") for entry in interpreter.path if entry.startswith(ROOT)]
    packages = {module.partition(".")[0] for module in interpreter.modules}
    modules = list(interpreter.modules)
    for path in filter(is_source, changed_paths):
        parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
        start = next((index for index, part in enumerate(parts) if part in packages), None)
        if start is None and "/".join(parts[:-1]) in folders:
            start = len(parts) - 1
        if start is not None:
            modules.append(".".join(parts[start:]))
    return [module for module in dict.fromkeys(modules) if is_public(module)]


def _probe(module: str, **options: Any) -> Call:
    probe = {"name": "public_surface:surface", "module": module, **options}
    return {"name": module, "steps": [], "probe": probe, "limit": 20.0}


def _breaks(module: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Yields the module, the name and a description of each break."""
    if "error" in new:
        yield module, "", f"{module} cannot be imported ({new['error']})"
        return
    for name, parameters in old["names"].items():
        owner = name.partition(".")[0]
        if name not in new["names"]:
            if owner == name or owner in new["names"]:
                yield module, name, f"{module}.{name} is gone"
        elif owner == name and new["exported"] is not None and name not in new["exported"] and old["exported"]:
            yield module, name, f"{module}.{name} has left __all__"
        elif reason := _signature_break(parameters, new["names"][name]):
            yield module, name, f"{module}.{name} {reason}"


def _signature_break(old: Parameters | None, new: Parameters | None) -> str | None:
    """Says why a call that fitted the old signature may not fit the new one."""
    if old is None or new is None:
        return None
    old_kinds, new_kinds = ({kind for _, kind, _ in parameters} for parameters in (old, new))
    positional = [parameter for parameter in new if parameter[1] in _POSITIONAL]
    named = {parameter[0]: parameter for parameter in new if parameter[1] in _NAMED}
    matched = set()
    for position, (name, kind, is_optional) in enumerate(old):
        if kind not in (*_POSITIONAL, *_NAMED) or name.startswith("_"):
            continue
        counterpart = named.get(name)
        if kind in _NAMED and not counterpart and "VAR_KEYWORD" not in new_kinds:
            return f"no longer takes the keyword {name}"
        if kind in _POSITIONAL:
            at_position = positional[position] if position < len(positional) else None
            if (counterpart and at_position != counterpart) or not (at_position or "VAR_POSITIONAL" in new_kinds):
                return f"no longer takes {name} as argument {position + 1}"
            counterpart = at_position
        if counterpart and is_optional and not counterpart[2]:
            return f"now requires {name}"
        matched.add(counterpart and counterpart[0])
    for name, kind, is_optional in new:
        is_new = name not in matched and name not in (parameter[0] for parameter in old)
        if kind in (*_POSITIONAL, *_NAMED) and not is_optional and is_new and "VAR_POSITIONAL" not in old_kinds:
            return f"now requires {name}"
    lost = {"VAR_POSITIONAL", "VAR_KEYWORD"} & (old_kinds - new_kinds)
    return "no longer takes any number of arguments" if lost and len(new) < len(old) else None


GUARD = ApiGuard()

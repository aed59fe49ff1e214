"""Runs a few lines of Python around a recorded call, as a caller might write them.

In a script, `argN_M` is argument M of step N, `CALL` makes the last step with those, and the line `REBUILD` makes all
arguments anew. The value of the last line is the outcome.
"""

from __future__ import annotations

import copy
import pickle
import weakref
from collections.abc import Iterator
from typing import Any

from referee.core.behaviour.injected.call_runner import NOT_APPLICABLE, CallRunner, awaited
from referee.core.behaviour.injected.public_names import own_attributes
from referee.core.behaviour.injected.stored_arguments import BoundStep

MOST_TARGETS, DEEPEST_TARGET = 8, 3


def _namespace(runner: CallRunner, call: dict[str, Any], iterators: list[str]) -> dict[str, Any]:
    """The arguments that `iterators` names are passed as one-shot iterators."""
    names: dict[str, Any] = {"copy": copy, "pickle": pickle, "weakref": weakref}
    prefixes = (f"arg{number}_" for number in range(1, len(call["steps"]) + 1))

    def bind(step: BoundStep, prefix: str) -> None:
        step.args = [names[f"{prefix}{position}"] for position in range(1, len(step.args) + 1)]
        step.kwargs = {keyword: names[prefix + keyword] for keyword in step.kwargs}

    def name_arguments(step: BoundStep) -> None:
        prefix = next(prefixes)
        for slot, value in step.arguments.items():
            names[prefix + slot] = iter(value) if prefix + slot in iterators else value
        bind(step, prefix)

    def make_last_step() -> Any:
        bind(last, f"arg{len(call['steps'])}_")
        return awaited(last())

    last = runner.build(call["steps"], name_arguments)
    names.update(function=last.function, _call=make_last_step)
    return names


def run(runner: CallRunner, call: dict[str, Any]) -> dict[str, Any]:
    """The baseline must get through the script. With `unchanged`, it must also give what the plain call gives."""
    probe, is_baseline = call["probe"], runner.request["is_baseline"]
    plain = runner.observe(runner.build(call["steps"])) if is_baseline and probe.get("unchanged") else None

    def script() -> Any:
        scope = _namespace(runner, call, probe.get("iterators", []))
        *statements, expression = (line.replace("CALL", "_call()") for line in probe["lines"])
        for statement in statements:
            if statement == "REBUILD":
                scope = _namespace(runner, call, [])
            else:
                exec(statement, scope)
        return eval(expression, scope)

    outcome = runner.observe(script)
    if is_baseline and ("raises" in outcome or plain not in (None, outcome)):
        return {"problem": NOT_APPLICABLE}
    return outcome


def targets(runner: CallRunner, call: dict[str, Any]) -> dict[str, Any]:
    """Lists what a caller could alter in the result and the arguments: each as an expression, with its kind."""
    scope = _namespace(runner, call, [])
    roots = {"result": scope["_call"](), **{name: value for name, value in scope.items() if name.startswith("arg")}}
    listed: list[tuple[str, str]] = []
    seen: set[int] = set()
    for name, root in reversed(roots.items()):
        listed += list(_alterable(runner, name, root, set() if name == "result" else seen))[:MOST_TARGETS]
    return {"data": {"targets": listed, "is_lazy": isinstance(roots["result"], Iterator)}}


def _alterable(runner: CallRunner, name: str, root: Any, seen: set[int]) -> Iterator[tuple[str, str]]:
    queue = [(name, root, 0)]
    for expression, value, depth in queue:
        if id(value) in seen or depth > DEEPEST_TARGET:
            continue
        seen.add(id(value))
        children: list[tuple[str, Any]] = []
        if isinstance(value, (list, dict, set, bytearray)):
            kind = next(kind for kind in (list, dict, set, bytearray) if isinstance(value, kind)).__name__
            yield expression, kind if value else f"empty {kind}"
        elif type(value).__name__ == "ndarray" and value.size and value.dtype.kind in "iuf":
            yield expression, "array"
        if type(value) is dict:
            children = [(f"[{key!r}]", item) for key, item in list(value.items())[:2] if type(key) in (str, int)]
        elif isinstance(value, (list, tuple)) and value:
            children = [("[0]", value[0])]
        if runner.code.defines_class_of(value):
            attributes = sorted(own_attributes(value).items())
            children += [(f".{attribute}", held) for attribute, held in attributes]
            for attribute, held in attributes:
                if type(held) in (bool, int, float, str):
                    yield f"{expression}.{attribute}", type(held).__name__
        queue += [(expression + step, child, depth + 1) for step, child in children]

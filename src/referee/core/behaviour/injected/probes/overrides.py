"""Sees which of an object's own public methods a call goes through, as a subclass that overrides them would."""

from __future__ import annotations

import functools
import inspect
from types import FunctionType
from typing import Any

from referee.core.behaviour.injected.call_runner import CallRunner
from referee.core.behaviour.injected.public_names import is_public
from referee.core.behaviour.injected.stored_arguments import BoundStep


def called_methods(runner: CallRunner, call: dict[str, Any]) -> dict[str, Any]:
    called: set[str] = set()

    def override(name: str, method: Any) -> Any:
        @functools.wraps(method)
        def overriding(*args: Any, **kwargs: Any) -> Any:
            called.add(name)
            return method(*args, **kwargs)

        return overriding

    def use_subclass(step: BoundStep) -> None:
        base: Any = step.function
        if isinstance(base, type) and base.__module__ in runner.code.modules:
            members = {name: inspect.getattr_static(base, name) for name in filter(is_public, dir(base))}
            methods = {name: member for name, member in members.items() if type(member) is FunctionType}
            overrides = {name: override(f"{base.__name__}.{name}", method) for name, method in methods.items()}
            metaclass: Any = type(base)
            step.function = metaclass(base.__name__, (base,), {**overrides, "__module__": base.__module__})

    outcome = runner.observe(runner.build(call["steps"], use_subclass))
    return {"data": None if "raises" in outcome else sorted(called)}

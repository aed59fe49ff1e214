"""Makes a call with a subclass in the place of the class that it constructs, as a caller who extends the code would."""

from __future__ import annotations

import functools
import inspect
from types import FunctionType
from typing import Any

from referee.core.behaviour.injected.call_runner import NOT_APPLICABLE, CallRunner
from referee.core.behaviour.injected.public_names import is_public
from referee.core.behaviour.injected.stored_arguments import BoundStep


def with_subclass(runner: CallRunner, call: dict[str, Any]) -> dict[str, Any]:
    """The subclass overrides every public method, to note which are called. Those go under `data`."""
    called: set[str] = set()
    subclasses: list[type] = []

    def override(name: str, method: Any) -> Any:
        @functools.wraps(method)
        def overriding(*args: Any, **kwargs: Any) -> Any:
            called.add(name)
            return method(*args, **kwargs)

        return overriding

    def use_subclass(step: BoundStep) -> None:
        function: Any = step.function
        base = getattr(function, "__self__", function)  # a class method constructs too
        if subclasses or not isinstance(base, type) or base.__module__ not in runner.code.modules:
            return
        members = {name: inspect.getattr_static(base, name) for name in filter(is_public, dir(base))}
        methods = {name: member for name, member in members.items() if type(member) is FunctionType}
        overrides = {name: override(f"{base.__name__}.{name}", method) for name, method in methods.items()}
        metaclass: Any = type(base)
        subclasses.append(metaclass(f"Sub{base.__name__}", (base,), {**overrides, "__module__": base.__module__}))
        step.function = subclasses[0] if base is function else getattr(subclasses[0], function.__name__)

    last = runner.build(call["steps"], use_subclass)
    outcome = runner.observe(last)
    if runner.request["is_baseline"] and (not subclasses or "raises" in outcome):
        return {"problem": NOT_APPLICABLE}
    name = subclasses[0].__name__[len("Sub") :] if subclasses else ""
    return {**outcome, "data": {"class": name, "called": sorted(called)}}

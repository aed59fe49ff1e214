"""Reads the parameters of what a call calls."""

from __future__ import annotations

import inspect
from typing import Any

from referee.core.behaviour.injected.call_runner import CallRunner


def parameters(runner: CallRunner, call: dict[str, Any]) -> dict[str, Any]:
    """Gives each parameter that can be passed by name, with its position among the step's arguments and its default."""
    bound = runner.build(call["steps"])
    is_method = "method" in bound.step
    function: Any = getattr(bound.args[0], bound.step["method"]) if is_method else bound.function
    described = []
    for position, parameter in enumerate(inspect.signature(function).parameters.values(), int(is_method)):
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            described.append(
                {
                    "name": parameter.name,
                    "position": position if parameter.kind == parameter.POSITIONAL_OR_KEYWORD else None,
                    "default": parameter.default if type(parameter.default) in (bool, int, float, str) else None,
                    "annotation": "" if parameter.annotation is parameter.empty else str(parameter.annotation),
                }
            )
    return {"data": described}

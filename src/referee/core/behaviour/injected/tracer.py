"""Notes which changed lines a replayed call executes, and which branches it takes on the way to them.

It uses a trace function and leaves the code as it is, so compilers and import hooks see what they always see.
"""

from __future__ import annotations

import dis
import sys
import threading
from types import CodeType
from typing import Any

from referee.core.behaviour.injected.public_names import EditableCode


class Tracer:
    """A feature is a function that was entered, or a step from one line to another in a function near the change.

    A function is near if it has a changed line, or uses a name that the change defines.
    """

    def __init__(self, code: EditableCode, change: dict[str, Any]) -> None:
        self.code = code
        self.lines = {path: set(numbers) for path, numbers in change["lines"].items()}
        self.names, self.values = set(change["functions"]), set(change["values"])
        self.known: set[str] = set()
        self._features: set[Any] = set()
        self._tracers: dict[CodeType, Any] = {}

    def start(self) -> None:
        self._features.clear()
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def stop(self) -> dict[str, Any]:
        """Tells whether the change was reached, and gives the features and changed lines that no earlier call had."""
        sys.settrace(None)
        threading.settrace(None)
        reached, features, executed = False, [], set()
        for path, first_line, previous, line in list(self._features):
            is_changed = line in self.lines.get(path, ())
            reached = reached or is_changed or previous == "uses a changed value"
            feature = f"{path}:{first_line}:{previous}:{line}"
            if feature not in self.known:
                features.append(feature)
                if is_changed:
                    executed.add((path, line))
        self.known.update(features)
        return {"reached": reached, "features": features, "executed": sorted(executed)}

    def _on_call(self, frame: Any, *_: Any) -> Any:
        code = frame.f_code
        if code not in self._tracers:
            self._tracers[code] = self._classify(code)
        entry = self._tracers[code]
        if entry is None:
            return None
        feature, is_near = entry
        self._features.add(feature)
        return self._line_tracer(feature[0], feature[1]) if is_near else None

    def _classify(self, code: CodeType) -> Any:
        path = self.code.source(code.co_filename)
        if not path:
            return None
        own_lines = {line for _, line in dis.findlinestarts(code)}
        uses_value = not self.values.isdisjoint(code.co_names)
        is_near = uses_value or own_lines & self.lines.get(path, set()) or not self.names.isdisjoint(code.co_names)
        return (path, code.co_firstlineno, "uses a changed value" if uses_value else "entered", 0), bool(is_near)

    def _line_tracer(self, path: str, first_line: int) -> Any:
        previous, add = 0, self._features.add

        def on_line(frame: Any, event: str, _: Any) -> Any:
            nonlocal previous
            if event == "line":
                add((path, first_line, previous, frame.f_lineno))
                previous = frame.f_lineno
            return on_line

        return on_line

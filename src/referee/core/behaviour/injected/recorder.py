"""Records the calls that enter editable code from outside it, by wrapping its public names as they are imported.

A profile function would need no wrappers, but it slows all of a test runner, and Python drops it at a RecursionError.
"""

from __future__ import annotations

import atexit
import functools
import inspect
import itertools
import json
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import FunctionType, GeneratorType, ModuleType
from typing import Any

from referee.core.behaviour.injected.arguments import Store, Unstorable
from referee.core.behaviour.injected.effects import Watch, is_under
from referee.core.behaviour.injected.public_names import PLAIN, Names, is_public

UNSTORABLE, TOO_MANY = "has an argument that cannot be stored", "is one too many"
MOST_CALLS = 2000
"""For each name."""
MOST_STEPS = 40
MOST_OBJECTS = 500_000
MOST_BYTES = 64_000_000
_BINARY = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_OTHERS = "call str repr format bytes bool int float len iter next reversed contains getitem setitem delitem"
_OTHERS += " eq ne lt le gt ge neg pos abs invert round"
OPERATORS = {f"__{side}{name}__" for name in _BINARY.split() for side in ("", "r", "i")}
OPERATORS |= {f"__{name}__" for name in _OTHERS.split()}


class Step:
    """One call, and the earlier ones that made or changed its arguments."""

    _serials = itertools.count()

    def __init__(self, kind: str, name: str) -> None:
        self.serial = next(self._serials)
        self.stored: dict[str, Any] = {kind: name}
        self.needs: set[Step] = set()
        self.changed_by: list[Step] = []
        self.uses: list[tuple[Any, Step, Any]] = []
        """Each object that it is given, the step that made it, and its state beforehand."""

    def program(self) -> str:
        steps = [*sorted(self.needs, key=lambda step: step.serial), self]
        return json.dumps([step.stored for step in steps], default=steps.index)


def _state(value: Any, depth: int = 3) -> Any:
    """Enough to tell most calls that change an object from those that only read it."""
    if type(value) in PLAIN:
        return value
    if not depth:
        return id(value)
    if isinstance(value, dict):
        return dict.__len__(value), [_state(each, depth - 1) for each in itertools.islice(dict.values(value), 30)]
    if type(value) in (list, tuple, set) or type(value).__module__ == "collections":
        return len(value), [_state(each, depth - 1) for each in itertools.islice(value, 30)]
    try:
        return _state(object.__getattribute__(value, "__dict__"), depth)
    except AttributeError:
        slots = (name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ()))
        return id(value), [_state(getattr(value, name, None), depth - 1) for name in slots]


class Recorder:
    def __init__(self, request: dict[str, Any], folder: str) -> None:
        self.root, self.temporary, self.folder = request["root"], request["temporary"], folder
        self.names = Names(self.root, request["editable"])
        self.started = {"environment": dict(os.environ), "folder": os.getcwd()}
        self.thread = threading.local()
        self.origins: dict[int, tuple[Any, Step, list[Any]]] = {}
        self.written: set[int] = set()
        self.size = 0
        self.stored: Counter[str] = Counter()
        self.left_out: Counter[str] = Counter()
        self.totals: dict[str, list[float]] = {}
        self.context: Any = None
        self.watch = Watch(self._may_write, lambda effect: setattr(self.thread, "effect", effect))
        self.watch.active = True

    def _may_write(self, path: str) -> bool:
        return is_under(path, self.root) or is_under(path, self.temporary) or "__pycache__" in path

    def write(self, line: str) -> None:
        """At once, since a process may end without warning. Low-level, since tests replace `open`."""
        file = os.open(os.path.join(self.folder, f"{os.getpid()}.calls"), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        os.write(file, f"{line}\n".encode())
        os.close(file)
        self.size += len(line)

    def finish(self) -> None:
        loaded = {name: getattr(module, "__file__", None) for name, module in list(sys.modules.items())}
        self.write(json.dumps({"left_out": self.left_out, "totals": self.totals, "loaded": loaded}, default=str))

    def instrument(self, module: ModuleType) -> None:
        for name, value in list(vars(module).items()):
            if isinstance(value, type):
                if value.__module__ == module.__name__:
                    self._instrument_class(value)
            elif is_public(name) and self._is_function(value) and value.__module__ == module.__name__:
                setattr(module, name, self._wrapped(value, "function", name))
        self.names.add(module)

    def _is_function(self, value: Any) -> bool:
        return type(value) is FunctionType or type(value).__name__ == "_lru_cache_wrapper"

    def _instrument_class(self, kind: type) -> None:
        for name, member in list(vars(kind).items()):
            wrapped: Any = None
            if name == "__init__" and type(member) is FunctionType:
                wrapped = self._wrapped(member, "init", name)
            elif name == "__new__" and type(member) is staticmethod and kind.__init__ is object.__init__:  # type: ignore[misc]
                wrapped = staticmethod(self._wrapped(member.__func__, "new", name))
            elif not is_public(name) and name not in OPERATORS:
                continue
            elif self._is_function(member):
                wrapped = self._wrapped(member, "method", name)
            elif type(member) is classmethod:
                wrapped = classmethod(self._wrapped(member.__func__, "class", name))
            elif type(member) is staticmethod:
                wrapped = staticmethod(self._wrapped(member.__func__, "static", name, kind))
            elif type(member) is property and member.fget:
                wrapped = member.getter(self._wrapped(member.fget, "get", name))
            if wrapped is not None:
                type.__setattr__(kind, name, wrapped)

    def _wrapped(self, function: Any, how: str, name: str, owner: type | None = None) -> Any:
        thread = self.thread

        def plain(*args: Any, **kwargs: Any) -> Any:
            if getattr(thread, "inside", False) or self._called_from_inside():
                return function(*args, **kwargs)
            thread.inside = True
            try:
                return self._record(function, self._target(how, name, owner or wrapper, args), how, args, kwargs)
            finally:
                thread.inside = False

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            return await plain(*args, **kwargs)

        wrapper: Any = functools.wraps(function)(awaited if inspect.iscoroutinefunction(function) else plain)
        for attribute in ("cache_clear", "cache_info"):
            if hasattr(function, attribute):
                setattr(wrapper, attribute, getattr(function, attribute))
        return wrapper

    def _called_from_inside(self) -> bool:
        """From a generator's body, an import or a private helper. The program's main script counts as outside."""
        frame: Any = sys._getframe(2)
        while frame:
            if self.names.is_editable(frame.f_code.co_filename) and frame.f_globals.get("__name__") != "__main__":
                return True
            frame = frame.f_back
        return False

    def _target(self, how: str, name: str, owner: Any, args: tuple[Any, ...]) -> tuple[str, str, str] | None:
        """The step's kind, its name, and a label to count it under. None if it has no public name."""
        if how != "function" and how != "static":
            if not args:
                return None
            owner = args[0] if how in ("class", "new") else type(args[0])
        if how in ("method", "get"):
            return how, name, f"{owner.__module__}:{owner.__name__}.{name}"
        public = self.names.of(owner)
        if public and how in ("class", "static"):
            public += f".{name}"
        return ("call", public, public) if public else None

    def _record(self, function: Callable[..., Any], target: Any, how: str, args: Any, kwargs: Any) -> Any:
        if not target:
            return function(*args, **kwargs)
        kind, name, label = target
        step = self._step(kind, name, label, args[1:] if how in ("init", "new", "class") else args, kwargs)
        self.thread.effect, made, began = None, None, time.perf_counter()
        try:
            result = function(*args, **kwargs)
            made = args[0] if how == "init" else result
            return result
        finally:
            total = self.totals.setdefault(label, [0, 0.0])
            total[:] = total[0] + 1, total[1] + time.perf_counter() - began
            try:
                if step and self.thread.effect:
                    self.left_out[self.thread.effect] += 1
                elif step:
                    self._keep(step, label, made)
            except Exception:  # the program must go on, also at its recursion limit or with `os` mocked
                self.left_out[UNSTORABLE] += 1

    def _step(self, kind: str, name: str, label: str, args: Any, kwargs: dict[str, Any]) -> Step | None:
        if self.stored[label] >= MOST_CALLS or self.size > MOST_BYTES:
            self.left_out[TOO_MANY] += 1
            return None
        step = Step(kind, name)
        store = Store(self.names, self.root, self.temporary, functools.partial(self._origin, step))
        try:
            step.stored["args"] = [store(each) for each in args]
            step.stored["kwargs"] = {key: store(each) for key, each in kwargs.items()}
        except Exception:  # pickling and repr run anyone's code
            self.left_out[UNSTORABLE] += 1
            return None
        return step

    def _origin(self, step: Step, value: Any) -> Any:
        if id(value) not in self.origins:
            return None
        _, maker, path = self.origins[id(value)]
        for earlier in (maker, *maker.changed_by):
            step.needs |= {earlier, *earlier.needs}
        if len(step.needs) > 2 * MOST_STEPS:
            raise Unstorable
        step.uses.append((value, maker, _state(value)))
        return {"result": maker, "path": path}

    def _keep(self, step: Step, label: str, made: Any) -> None:
        for value, maker, before in step.uses:
            if len(maker.changed_by) < MOST_STEPS and step not in maker.changed_by and _state(value) != before:
                maker.changed_by.append(step)
        step.uses = []
        if len(self.origins) > MOST_OBJECTS:
            self.origins.clear()
        for part, path in [(made, [])] if type(made) is GeneratorType else self.names.parts(made):
            self.origins.setdefault(id(part), (part, step, path))  # holding it keeps its id from being used again
        program = step.program()
        if hash(program) in self.written:
            return
        self.written.add(hash(program))
        self.stored[label] += 1
        if self.context != (context := (os.getpid(), sys.path[:], len(self.names.modules))):
            self.context = context
            found = {"executable": sys.executable, "path": [os.path.abspath(each) for each in sys.path]}
            self.write(json.dumps({**found, "modules": list(self.names.modules), **self.started}))
        self.write(f'{{"name": {json.dumps(label)}, "steps": {program}}}')


def start(request: dict[str, Any], folder: str) -> None:
    recorder, execute = Recorder(request, folder), SourceFileLoader.exec_module

    def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
        execute(loader, module)
        if recorder.names.is_editable(loader.path):
            recorder.instrument(module)

    SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign,assignment]
    recorder.write(json.dumps({"entered": True}))
    atexit.register(recorder.finish)

"""Records the calls that enter editable code from outside it, by wrapping its public names as they are imported.

A profile function would need no wrappers, but it slows all of a test runner, and Python drops it at a RecursionError.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import importlib
import inspect
import itertools
import json
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from types import FunctionType, GeneratorType, ModuleType
from typing import Any

from referee.core.behaviour.injected import outcome_fingerprint
from referee.core.behaviour.injected.call_environment import ContextRecorder
from referee.core.behaviour.injected.effects import EffectMonitor, is_under
from referee.core.behaviour.injected.public_names import PLAIN, EditableCode, is_public
from referee.core.behaviour.injected.stored_arguments import ROOT, ArgumentEncoder, TooLarge, Unstorable

UNSTORABLE, TOO_LARGE = "has an argument that cannot be stored", "has an argument that is too large to store"
TOO_MANY = "is past the limit of calls for its name"
MOST_CALLS_PER_NAME = 2000
MOST_STEPS = 40
MOST_OBJECTS = 500_000
LARGE_CALL, ROOM_FOR_LARGE_CALLS = 10_000, 64_000_000
"""Only calls of more bytes than the first share the room of the second, so they cannot crowd out the rest."""
_BINARY = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_OTHERS = "call str repr format bytes bool int float len iter next reversed contains getitem setitem delitem"
_OTHERS += " eq ne lt le gt ge neg pos abs invert round"
OPERATORS = {f"__{side}{name}__" for name in _BINARY.split() for side in ("", "r", "i")}
OPERATORS |= {f"__{name}__" for name in _OTHERS.split()}


class RecordedStep:
    """One call, and the earlier ones that made or changed its arguments."""

    _serials = itertools.count()

    def __init__(self, kind: str, name: str, label: str) -> None:
        self.serial, self.process, self.label = next(self._serials), os.getpid(), label
        self.outcome = ""
        self.stored: dict[str, Any] = {kind: name}
        self.context: dict[str, Any] = {}
        self.needs: set[RecordedStep] = set()
        self.changed_by: list[RecordedStep] = []
        self.uses: list[tuple[Any, RecordedStep, Any]] = []
        """This holds each object that the call is given, the step that made it, and its state beforehand."""

    def with_needs(self) -> list[RecordedStep]:
        return [*sorted(self.needs, key=lambda step: step.serial), self]

    def to_json(self) -> str:
        steps = self.with_needs()
        call = {"name": self.label, "steps": [step.stored for step in steps], "context": self.context}
        return json.dumps({**call, "recorded": self.outcome}, default=steps.index)


def _shallow_state(value: Any, depth: int = 3) -> Any:
    """This is enough to tell most calls that change an object from those that only read it."""
    if type(value) in PLAIN:
        return value
    if not depth:
        return id(value)
    if isinstance(value, dict):
        items = itertools.islice(dict.values(value), 30)
        return dict.__len__(value), [_shallow_state(item, depth - 1) for item in items]
    if type(value) in (list, tuple, set) or type(value).__module__ == "collections":
        return len(value), [_shallow_state(item, depth - 1) for item in itertools.islice(value, 30)]
    try:
        return _shallow_state(object.__getattribute__(value, "__dict__"), depth)
    except AttributeError:
        slots = (name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ()))
        return id(value), [_shallow_state(getattr(value, name, None), depth - 1) for name in slots]


def _is_function(value: Any) -> bool:
    return type(value) is FunctionType or type(value).__name__ == "_lru_cache_wrapper"


def _type_label(kind: type) -> str:
    return f"{kind.__module__}:{kind.__name__}"


def _set_member(kind: type, name: str, member: Any) -> None:
    """Goes past a metaclass that forbids changes, unless that is written in C, as for ctypes and pybind11."""
    try:
        type.__setattr__(kind, name, member)
    except TypeError:
        with contextlib.suppress(TypeError, AttributeError):
            setattr(kind, name, member)


class Recorder:
    def __init__(self, request: dict[str, Any], folder: str) -> None:
        self.root, self.temporary, self.folder = request["root"], request["temporary"], folder
        self.replacements = {self.root: ROOT, **request["stand_ins"]}
        self.code = EditableCode(self.root, request["editable"])
        self.contexts = ContextRecorder(self.root, self.temporary)
        self.import_contexts: dict[str, Any] = {}
        self.thread = threading.local()
        self.origins: dict[int, tuple[Any, RecordedStep, list[Any]]] = {}
        self.written: set[int] = set()
        self.room_for_large_calls = ROOM_FOR_LARGE_CALLS
        self.stored: Counter[str] = Counter()
        self.left_out: Counter[str] = Counter()
        self.totals: dict[str, list[float]] = {}
        self.wrapped_classes: set[type] = set()
        self.last_interpreter: Any = None
        self.effects = EffectMonitor(self._may_write, lambda effect: setattr(self.thread, "effect", effect))
        self.effects.active = True

    def _may_write(self, path: str) -> bool:
        return is_under(path, self.root) or is_under(path, self.temporary) or "__pycache__" in path

    def write(self, line: str) -> None:
        """Writes at once, since a process may end without warning, and at a low level, since tests replace `open`."""
        file = os.open(os.path.join(self.folder, f"{os.getpid()}.calls"), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        os.write(file, f"{line}\n".encode())
        os.close(file)

    def finish(self) -> None:
        loaded = {name: getattr(module, "__file__", None) for name, module in list(sys.modules.items())}
        self.write(json.dumps({"left_out": self.left_out, "totals": self.totals, "loaded": loaded}, default=str))

    def instrument(self, module: ModuleType) -> None:
        for name, value in list(vars(module).items()):
            if isinstance(value, type):
                if value.__module__ == module.__name__:
                    self._instrument_class(value)
            elif not is_public(name):
                continue
            elif _is_function(value):
                if value.__module__ == module.__name__:
                    setattr(module, name, self._wrapped(value, "function", name))
            elif callable(value) and inspect.getattr_static(value, "__wrapped__", None):
                self._instrument_decorator(type(value))
        self.code.add(module)

    def _instrument_decorator(self, kind: type) -> None:
        """A function that became an object, as under numba, must stay that object. So its class records instead."""
        if kind not in self.wrapped_classes and kind.__module__ not in self.code.modules:
            self.wrapped_classes.add(kind)
            _set_member(kind, "__call__", self._wrapped(kind.__call__, "decorated", "__call__"))

    def _instrument_class(self, kind: type) -> None:
        for name, member in list(vars(kind).items()):
            wrapped: Any = None
            if name == "__init__" and type(member) is FunctionType:
                wrapped = self._wrapped(member, "init", name)
            elif name == "__new__" and type(member) is staticmethod and kind.__init__ is object.__init__:  # type: ignore[misc]
                wrapped = staticmethod(self._wrapped(member.__func__, "new", name))
            elif not is_public(name) and name not in OPERATORS:
                continue
            elif _is_function(member):
                wrapped = self._wrapped(member, "method", name)
            elif type(member) is classmethod:
                wrapped = classmethod(self._wrapped(member.__func__, "class", name))
            elif type(member) is staticmethod:
                wrapped = staticmethod(self._wrapped(member.__func__, "static", name, kind))
            elif type(member) is property and member.fget:
                wrapped = member.getter(self._wrapped(member.fget, "get", name))
            if wrapped is not None:
                _set_member(kind, name, wrapped)

    def _wrapped(self, function: Any, how: str, name: str, owner: type | None = None) -> Any:
        thread = self.thread

        def plain(*args: Any, **kwargs: Any) -> Any:
            if getattr(thread, "inside", False) or self._called_from_inside():
                return function(*args, **kwargs)
            step = self._new_step(how, name, owner or wrapper, args)
            if not step:
                return function(*args, **kwargs)
            thread.inside = True
            try:
                return self._record(function, step, how, args, kwargs)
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
        """That is from a generator's body, an import or a private helper. The main script counts as outside."""
        frame: Any = sys._getframe(2)
        while frame:
            if self.code.source(frame.f_code.co_filename) and frame.f_globals.get("__name__") != "__main__":
                return True
            frame = frame.f_back
        return False

    def _new_step(self, how: str, name: str, owner: Any, args: tuple[Any, ...]) -> RecordedStep | None:
        """Returns None if what is called has no public name."""
        if how not in ("function", "static"):
            if not args:
                return None
            owner = args[0] if how in ("class", "new", "decorated") else type(args[0])
        if how in ("method", "get"):
            step = RecordedStep(how, name, f"{_type_label(owner)}.{name}")
            step.stored["of"] = _type_label(owner)
            return step
        public = self.code.public_name(owner)
        if public and how in ("class", "static"):
            public += f".{name}"
        return RecordedStep("call", public, public) if public else None

    def _record(self, function: Callable[..., Any], step: RecordedStep, how: str, args: Any, kwargs: Any) -> Any:
        is_stored = self._store_arguments(
            step, args[1:] if how in ("init", "new", "class", "decorated") else args, kwargs
        )
        self.thread.effect, made, raised = None, None, None
        began = time.perf_counter()
        try:
            result = function(*args, **kwargs)
            made = args[0] if how == "init" else result
            return result
        except BaseException as error:
            raised = outcome_fingerprint.of_error(error)
            raise
        finally:
            count, seconds = self.totals.get(step.label, (0, 0.0))
            self.totals[step.label] = [count + 1, seconds + time.perf_counter() - began]
            try:
                if is_stored and self.thread.effect:
                    self.left_out[self.thread.effect] += 1
                elif is_stored:
                    self._note_objects(step, made)
                    step.outcome = raised or outcome_fingerprint.of_result(made, self.temporary, self.replacements)
                    self._write_call(step)
            except Exception:  # the program must go on, also at its recursion limit or with `os` mocked
                self.left_out[UNSTORABLE] += 1

    def _store_arguments(self, step: RecordedStep, args: Any, kwargs: dict[str, Any]) -> bool:
        if self.stored[step.label] >= MOST_CALLS_PER_NAME:
            self.left_out[TOO_MANY] += 1
            return False
        encode = ArgumentEncoder(self.code, self.temporary, functools.partial(self._origin, step))
        try:
            step.stored["args"] = [encode(value) for value in args]
            step.stored["kwargs"] = {name: encode(value) for name, value in kwargs.items()}
            step.context = self.contexts.current()
        except Exception as error:  # pickling and repr run anyone's code
            self.left_out[TOO_LARGE if isinstance(error, TooLarge) else UNSTORABLE] += 1
            return False
        return True

    def _origin(self, step: RecordedStep, value: Any) -> Any:
        if id(value) not in self.origins:
            return None
        _, maker, path = self.origins[id(value)]
        for earlier in (maker, *maker.changed_by):
            step.needs |= {earlier, *earlier.needs}
        if len(step.needs) > 2 * MOST_STEPS:
            raise Unstorable
        step.uses.append((value, maker, _shallow_state(value)))
        return {"result": maker, "path": path}

    def _note_objects(self, step: RecordedStep, made: Any) -> None:
        """Notes which objects the step changed and which it made, so that later calls on them can be built again."""
        for value, maker, before in step.uses:
            has_room = len(maker.changed_by) < MOST_STEPS and step not in maker.changed_by
            if has_room and _shallow_state(value) != before:
                maker.changed_by.append(step)
        step.uses = []
        if len(self.origins) > MOST_OBJECTS:
            self.origins.clear()
        if self.code.defines_class_of(made):
            step.stored["gives"] = _type_label(type(made))
        parts = [(made, [])] if type(made) is GeneratorType else self.code.parts(made)
        for part, path in parts:
            self.origins.setdefault(id(part), (part, step, path))  # holding it keeps its id from being used again

    def _write_call(self, step: RecordedStep) -> None:
        line = step.to_json()
        if hash(line) in self.written:
            return
        self.written.add(hash(line))
        if len(line) > LARGE_CALL:
            if len(line) > self.room_for_large_calls:
                self.left_out[TOO_LARGE] += 1
                return
            self.room_for_large_calls -= len(line)
        self.stored[step.label] += 1
        interpreter = os.getpid(), sys.path[:], len(self.code.modules)
        if interpreter != self.last_interpreter:
            self.last_interpreter = interpreter
            self.write(json.dumps(self._interpreter()))
        history = [[earlier.serial, earlier.process, earlier.outcome] for earlier in step.with_needs()]
        self.write(f"[{line}, {json.dumps(history)}]")

    def _interpreter(self) -> dict[str, Any]:
        return {
            "executable": sys.executable,
            "real_executable": os.path.realpath(sys.executable),
            "path": [os.path.abspath(entry) for entry in sys.path],
            "modules": {name: self.import_contexts.get(name, {}) for name in self.code.modules},
            "environment": self.contexts.start_variables,
            "folder": self.contexts.start_folder,
        }


def start(request: dict[str, Any], folder: str) -> None:
    """Every import goes through `_load_unlocked`, whatever finder or loader an import hook has put in."""
    recorder, bootstrap = Recorder(request, folder), importlib.import_module("importlib._bootstrap")
    load = bootstrap._load_unlocked

    def load_and_instrument(spec: Any) -> Any:
        if not (isinstance(spec.origin, str) and recorder.code.source(spec.origin)):
            return load(spec)
        recorder.import_contexts.setdefault(spec.name, recorder.contexts.current())
        module = load(spec)
        if isinstance(module, ModuleType):
            recorder.instrument(module)
        return module

    bootstrap._load_unlocked = load_and_instrument  # type: ignore[attr-defined]
    recorder.write(json.dumps({"entered": True}))
    atexit.register(recorder.finish)

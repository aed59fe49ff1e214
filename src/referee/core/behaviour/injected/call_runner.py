"""Makes one stored call, with its effects blocked, and describes its outcome.

An outcome is a mapping with some of `result`, `arguments`, `printed`, `files`, `raises` and `problem`.
"""

from __future__ import annotations

import contextlib
import hashlib
import inspect
import io
import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from referee.core.behaviour.injected import call_environment, outcome_fingerprint
from referee.core.behaviour.injected.effects import EffectMonitor, is_under
from referee.core.behaviour.injected.public_names import EditableCode, find
from referee.core.behaviour.injected.stored_arguments import ROOT, TEMPORARY, ArgumentDecoder, BoundStep
from referee.core.behaviour.injected.tracer import Tracer
from referee.core.behaviour.injected.value_description import MOST_YIELDED, Describer, public_type

TOO_SLOW, EXHAUSTS, ENDS = "does not end in time", "runs out of memory or stack", "ends its process"
UNBUILT, OPAQUE = "cannot be made again", "has a result that cannot be compared"
NOT_APPLICABLE = "is no fit for the probe"
LARGEST_DESCRIPTION = 64_000_000


class Blocked(BaseException):
    """Stops an effect. It is no Exception, so that the code under test does not swallow it."""


class Unfinished(BaseException):
    """Ends a call or a probe early, with the outcome that it holds."""

    def __init__(self, **outcome: Any) -> None:
        self.outcome = outcome


def awaited(result: Any) -> Any:
    if inspect.isasyncgen(result):

        async def drained() -> Any:
            return iter([item async for item in result])

        return find("asyncio:run")(drained())
    return find("asyncio:run")(result) if inspect.iscoroutine(result) else result


def is_exhaustion(error: BaseException | None) -> bool:
    """Where the stack or the memory ends is no part of behaviour, also when a library reports it in its own words."""
    for _ in range(10):
        if isinstance(error, (RecursionError, MemoryError)):
            return True
        error = error and error.__context__
    return False


def _error_name(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"SystemExit({error.code if isinstance(error.code, int) else bool(error.code):d})"
    return public_type(type(error))


class CallRunner:
    """A call with a `probe` is handed to that function of the `probes` package, which works through this class."""

    def __init__(self, request: dict[str, Any], code: EditableCode, effects: EffectMonitor) -> None:
        self.root, self.temporary, self.code = request["root"], request["temporary"], code
        self.request, self.effects = request, effects
        self.describer = Describer(request, code.modules)
        self.fingerprint = ""
        self.incomplete = False
        self.seconds_in_steps = 0.0
        """The steps of the latest `build` took this much CPU time."""
        self._effect: str | None = None
        self._created: list[str] = []
        effects.may_write, effects.on_effect = self._may_write, self._block

    def _may_write(self, path: str) -> bool:
        """A varied path can name any file, so the checkout's own are not writable either."""
        is_new = not os.path.lexists(path)
        if is_new and (is_under(path, self.root) or is_under(path, self.temporary)):
            self._created.append(path)
            return True
        is_own = any(is_under(path, created) for created in self._created)
        return is_own or is_under(path, self.temporary) or (is_under(path, self.root) and "__pycache__" in path)

    def _block(self, effect: str) -> None:
        self._effect = self._effect or effect
        raise Blocked

    def answer(self, call: dict[str, Any], tracer: Tracer | None = None) -> dict[str, Any]:
        for earlier in call.get("before", ()):
            self.contained(earlier)
        began = time.process_time()
        if tracer:
            tracer.start()
        outcome = self.contained(call)
        answer = tracer.stop() if tracer else {}
        answer["data"] = outcome.pop("data", None)
        text = json.dumps({"is": "outcome", "fields": outcome})
        for path, name in ((self.temporary, TEMPORARY), (self.root, ROOT)):
            text = text.replace(json.dumps(path)[1:-1], name)
        answer.update(digest=hashlib.sha1(text.encode()).hexdigest(), seconds=time.process_time() - began)
        answer.update(problem=outcome.get("problem"), raises=outcome.get("raises"))
        answer.update(fingerprint=self.fingerprint, incomplete=self.incomplete)
        if self.request["detail"] and len(text) < LARGEST_DESCRIPTION:
            answer["detail"] = text
        if self.describer.learned:
            answer["fields"], self.describer.learned = self.describer.learned, {}
        return answer

    def contained(self, call: dict[str, Any]) -> dict[str, Any]:
        """Makes the call in its recorded environment, and removes the files that it leaves."""
        printed = io.BytesIO()
        sys.stdout = stream = io.TextIOWrapper(printed, "utf-8", "backslashreplace", write_through=True)
        self.describer.most_yielded = call.get("most_yielded", MOST_YIELDED)
        self._effect, self.fingerprint, self.incomplete = None, "", False
        probe = find(f"{__package__}.probes.{call['probe']['name']}") if "probe" in call else _plain_call
        with call_environment.entered(call.get("context", {}), self.root, self.temporary):
            self.effects.active = True
            try:
                outcome: dict[str, Any] = probe(self, call)
            except Unfinished as unfinished:
                outcome = unfinished.outcome
            except BaseException as error:
                outcome = {"problem": EXHAUSTS if is_exhaustion(error) else OPAQUE}
            self.effects.active = False
        files = self._remove_created()
        if "probe" not in call and "problem" not in outcome:
            if not stream.closed and printed.getvalue():
                outcome["printed"] = self.describer.describe(printed.getvalue().decode("utf-8", "replace"))
            if files:
                outcome["files"] = self.describer.describe(files)
        return {"problem": self._effect} if self._effect else outcome

    def _remove_created(self) -> list[bytes]:
        """Returns the contents of the files. Their names are often random."""
        contents = []
        for path in reversed(dict.fromkeys(self._created)):
            with contextlib.suppress(OSError):
                if os.path.isfile(path) and "__pycache__" not in path:
                    with open(path, "rb") as file:
                        contents.append(file.read())
                if os.path.isdir(path):
                    shutil.rmtree(path)
                else:
                    os.remove(path)
        self._created.clear()
        return sorted(contents)

    def build(self, steps: list[dict[str, Any]], adjust: Callable[[BoundStep], None] | None = None) -> BoundStep:
        """Makes all steps but the last, and returns that one ready to be called. `adjust` sees each step first."""
        decoder, self.seconds_in_steps = ArgumentDecoder(self.root, self.temporary), 0.0
        for number, step in enumerate(steps, 1):
            try:
                bound = BoundStep(step, decoder)
            except Exception as error:
                raise Unfinished(problem=UNBUILT, why=f"{type(error).__name__}: {error}"[:300]) from None
            if adjust:
                adjust(bound)
            if number == len(steps):
                break
            began = time.process_time()
            try:
                decoder.results.append(awaited(bound()))
                self.seconds_in_steps += time.process_time() - began
            except (Exception, SystemExit) as error:
                if is_exhaustion(error):
                    raise
                self.fingerprint = "an earlier step raises"
                raise Unfinished(raises=f"{_error_name(error)} in step {number}") from None
        return bound

    def observe(self, function: Callable[[], Any]) -> dict[str, Any]:
        """Calls the function, and describes its result or names what it raises."""
        try:
            result = function()
            self.fingerprint = outcome_fingerprint.of_result(result, self.temporary, {self.root: ROOT})
            result = awaited(result)
        except (Exception, SystemExit) as error:
            if is_exhaustion(error):
                raise
            self.fingerprint = self.fingerprint or outcome_fingerprint.of_error(error)
            return {"raises": _error_name(error)}
        if not isinstance(result, Iterator):
            sys.settrace(None)  # what is left to do is mostly Referee's own work
        description = self.describer.describe(result)
        self.incomplete = self.incomplete or self.describer.incomplete
        return {"result": description}


def _plain_call(runner: CallRunner, call: dict[str, Any]) -> dict[str, Any]:
    bound = runner.build(call["steps"])
    outcome = runner.observe(bound)
    afterwards = {name: runner.describer.describe(value) for name, value in bound.arguments.items()}
    return {**outcome, "arguments": {"is": "arguments", "fields": afterwards}}

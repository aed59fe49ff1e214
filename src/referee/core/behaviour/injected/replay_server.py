"""Makes stored calls, and writes a line of JSON for what came of each.

The calls run in a forked worker. One that hangs or dies costs only that worker, and the next starts from the modules
as they were imported.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import hashlib
import inspect
import io
import json
import os
import resource
import select
import shutil
import signal
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Generator
from typing import Any

from referee.core.behaviour.injected import line_marks as lines
from referee.core.behaviour.injected.arguments import ROOT, Load
from referee.core.behaviour.injected.description import Describer, public_type
from referee.core.behaviour.injected.effects import Watch, is_under
from referee.core.behaviour.injected.public_names import find

TOO_SLOW, TOO_LARGE, ENDS = "does not end in time", "runs out of memory or stack", "ends its process"
UNBUILT, OPAQUE = "cannot be made again", "has a result that cannot be compared"
MEMORY = 2**30
"""Bytes that a worker may add to what the imports took, and the largest file that it may write."""
LARGEST_DESCRIPTION = 8_000_000


class Blocked(BaseException):
    pass


def bind(step: dict[str, Any], load: Load) -> tuple[Callable[[], Any], dict[str, Any]]:
    """A step that is ready to be called, and its arguments by position or name."""
    args, kwargs = load(step["args"]), {name: load(each) for name, each in step["kwargs"].items()}
    if "call" in step:
        ready = functools.partial(find(step["call"]), *args, **kwargs)
    elif "method" in step:
        ready = functools.partial(getattr(args[0], step["method"]), *args[1:], **kwargs)
    else:
        inspect.getattr_static(args[0], step["get"])
        ready = functools.partial(getattr, args[0], step["get"])
    return ready, {**{str(number): each for number, each in enumerate(args, 1)}, **kwargs}


def _awaited(result: Any) -> Any:
    if inspect.isasyncgen(result):

        async def drained() -> Any:
            return iter([each async for each in result])

        return find("asyncio:run")(drained())
    return find("asyncio:run")(result) if inspect.iscoroutine(result) else result


def _exhausted(error: BaseException | None) -> bool:
    """Where the stack or the memory ends is no part of behaviour, also when a library reports it in its own words."""
    for _ in range(10):
        if isinstance(error, (RecursionError, MemoryError)):
            return True
        error = error and error.__context__
    return False


def _raised(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"SystemExit({error.code if isinstance(error.code, int) else bool(error.code):d})"
    return public_type(type(error))


class Worker:
    def __init__(self, request: dict[str, Any]) -> None:
        self.root, self.temporary, self.folder = request["root"], request["temporary"], os.getcwd()
        self.describer, self.detail = Describer(request["fields"], request["is_baseline"]), request["detail"]
        self.effect: str | None = None
        self.created: list[str] = []
        self.watch = Watch(self._may_write, self._block)

    def _may_write(self, path: str) -> bool:
        """A varied path can name any file, so the checkout's own are not writable either."""
        if any(is_under(path, each) for each in self.created):
            return True
        if path == self.temporary:
            return True
        if not os.path.lexists(path) and (is_under(path, self.root) or is_under(path, self.temporary)):
            self.created.append(path)
            return True
        return False

    def _block(self, effect: str) -> None:
        self.effect = self.effect or effect
        raise Blocked

    def answer(self, call: dict[str, Any]) -> dict[str, Any]:
        for earlier in call.get("before", ()):
            self._contained(earlier["steps"])
        lines.touched.clear()
        began = time.process_time()
        seen = self._contained(call["steps"])
        text = json.dumps({"is": "outcome", "fields": seen})
        for path, name in ((self.temporary, "<temporary>"), (self.root, ROOT)):
            text = text.replace(json.dumps(path)[1:-1], name)
        answer = {"digest": hashlib.sha1(text.encode()).hexdigest(), "seconds": time.process_time() - began}
        answer.update(problem=seen.get("problem"), touched=bool(lines.touched))
        if self.detail and len(text) < LARGEST_DESCRIPTION:
            answer["detail"] = text
        if self.describer.learned:
            answer["fields"], self.describer.learned = self.describer.learned, {}
        return answer

    def probe(self, probes: list[dict[str, Any]]) -> str:
        return json.dumps([self._contained(call["steps"]) for call in probes])

    def _contained(self, steps: list[dict[str, Any]]) -> dict[str, Any]:
        printed = io.BytesIO()
        sys.stdout = stream = io.TextIOWrapper(printed, "utf-8", "backslashreplace", write_through=True)
        self.effect, self.watch.active = None, True
        try:
            seen = self._make(steps)
            if not stream.closed and printed.getvalue():
                seen["printed"] = self.describer.whole(printed.getvalue().decode("utf-8", "replace"))
        except BaseException as error:
            seen = {"problem": TOO_LARGE if _exhausted(error) else OPAQUE}
        self.watch.active = False
        while self.created:
            path = self.created.pop()
            with contextlib.suppress(OSError):
                shutil.rmtree(path) if os.path.isdir(path) else os.remove(path)
        os.chdir(self.folder)
        return {"problem": self.effect} if self.effect else seen

    def _make(self, steps: list[dict[str, Any]]) -> dict[str, Any]:
        load = Load(self.root, self.temporary)
        for number, step in enumerate(steps, 1):
            try:
                ready, arguments = bind(step, load)
            except Exception as error:
                return {"problem": UNBUILT, "why": f"{type(error).__name__}: {error}"[:300]}
            try:
                load.results.append(_awaited(ready()))
            except (Exception, SystemExit) as error:
                if _exhausted(error):
                    raise
                if number < len(steps):
                    return {"raises": f"{_raised(error)} in step {number}"}
                return {"raises": _raised(error), "arguments": self._afterwards(arguments)}
        result = self.describer.whole(load.results[-1])
        if result == {"is": "function"}:
            return {"problem": OPAQUE}
        return {"result": result, "arguments": self._afterwards(arguments)}

    def _afterwards(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {"is": "arguments", "fields": {name: self.describer.whole(each) for name, each in arguments.items()}}


def _confine(room: int) -> None:
    """A candidate has twice the room, so that a call near the baseline's limits is no difference."""
    sys.setrecursionlimit(sys.getrecursionlimit() * room)
    silent = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silent, 1)
    os.dup2(silent, 2)
    sys.dont_write_bytecode = True
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (MEMORY, MEMORY))
    with contextlib.suppress(OSError, ValueError), open("/proc/self/statm") as sizes:
        most = int(sizes.read().split()[0]) * resource.getpagesize() + MEMORY * room
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))


def _fork(request: dict[str, Any], calls: list[dict[str, Any]]) -> Generator[dict[str, Any], None, None]:
    """The answers of one worker, up to the call that ends it, or that changes what the probes give."""
    source, sink = os.pipe()
    pid = os.fork()
    if not pid:
        try:
            _confine(1 if request["is_baseline"] else 2)
            if "numpy.random" in sys.modules:  # or every worker would draw the same, and seem to repeat itself
                sys.modules["numpy.random"].seed()
            worker = Worker(request)
            with open(sink, "w", encoding="ascii") as answers:
                pristine = worker.probe(request["probes"])
                for call in calls:
                    answer = {**worker.answer(call), "leaks": worker.probe(request["probes"]) != pristine}
                    print(json.dumps(answer), file=answers, flush=True)
                    if answer["leaks"]:
                        break
        finally:
            os._exit(0)
    os.close(sink)
    pending = bytearray()
    try:
        for call in calls:
            while b"\n" not in pending:
                in_time = select.select([source], [], [], call["limit"])[0]
                if not (data := os.read(source, 1 << 20) if in_time else b""):
                    problem = ENDS if in_time else TOO_SLOW
                    yield {"digest": problem, "problem": problem, "seconds": 0 if in_time else call["limit"]}
                    return
                pending += data
            end = pending.index(b"\n")
            yield (answer := json.loads(pending[:end]))
            if answer["leaks"]:
                return
            del pending[: end + 1]
    finally:
        os.close(source)
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def _answers(request: dict[str, Any]) -> Generator[dict[str, Any], None, None]:
    calls, done = request["calls"], 0
    while done < len(calls):
        end = done + 1
        while end < len(calls) and calls[end]["group"] == calls[done]["group"]:
            end += 1
        with contextlib.closing(_fork(request, calls[done:end])) as answers:
            for answer in answers:
                done += 1
                yield answer


def main(folder: str) -> None:
    with open(os.path.join(folder, "request.json"), encoding="utf-8") as file:
        request = json.load(file)
    sys.path[:], sys.argv[:] = request["path"], ["replay"]
    os.environ["TMPDIR"] = tempfile.tempdir = request["temporary"]
    os.chdir(request["folder"] if os.path.isdir(request["folder"]) else request["root"])
    warnings.simplefilter("ignore")
    if request["changed"]:
        lines.start(request, folder)
    for module in request["modules"]:
        with contextlib.suppress(Exception, SystemExit):  # a call that needs it will say so
            find(module)
    gc.freeze()  # or each worker's collector would copy every page that the imports filled
    left, answers = request["seconds"], _answers(request)
    with open(os.path.join(folder, "answers"), "w", encoding="ascii") as file, contextlib.closing(answers):
        for answer in answers:
            print(json.dumps(answer), file=file)
            left -= answer["seconds"]
            if left < 0 or (answer["problem"] == TOO_SLOW and not request["is_baseline"]):
                break
        print('"end"', file=file)
    os._exit(0)  # a thread that an import started must not keep it alive

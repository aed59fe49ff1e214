"""Imports one version of the code, then answers batches of stored calls until it is stopped.

The calls run in a forked worker. One that hangs or dies costs only that worker, and the next starts from the modules
as they were imported. A byte on the pipe `asked` says that `batch.json` is ready, and one on `answered` that
`answers` is, with a line of JSON for each call.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import resource
import select
import signal
import sys
import sysconfig
import tempfile
import time
import warnings
from collections.abc import Generator
from typing import Any

from referee.core.behaviour.injected import call_environment, process_settings
from referee.core.behaviour.injected.call_runner import ENDS, TOO_SLOW, CallRunner
from referee.core.behaviour.injected.effects import PROCESS, EffectMonitor, is_under
from referee.core.behaviour.injected.public_names import EditableCode, find
from referee.core.behaviour.injected.tracer import Tracer

MEMORY = 2**30
"""A worker may add this many bytes to what the imports took, and write no larger file."""
QUICK = 0.02


def _limit_resources(room: int) -> None:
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


class ReplayServer:
    def __init__(self, request: dict[str, Any]) -> None:
        self.request, self.root, self.temporary = request, request["root"], request["temporary"]
        self.code = EditableCode(self.root, request["editable"])
        self.tracer = Tracer(self.code, request["change"]) if request["change"] else None
        self.import_effects: set[str] = set()
        self.effects = EffectMonitor(self._import_may_write, self._on_import_effect)

    def _import_may_write(self, path: str) -> bool:
        is_new_in_checkout = is_under(path, self.root) and not os.path.lexists(path)
        return is_new_in_checkout or is_under(path, self.temporary) or "__pycache__" in path

    def _on_import_effect(self, effect: str) -> None:
        """Fails as the kernel would, since a library may well go on without its cache or its probe of the host."""
        frame: Any = sys._getframe(2)
        plumbing = ("<", sysconfig.get_path("stdlib"), os.path.dirname(__file__))
        while frame and frame.f_code.co_filename.startswith(plumbing) and "-packages" not in frame.f_code.co_filename:
            frame = frame.f_back
        if frame and self.code.source(frame.f_code.co_filename):
            self.import_effects.add(effect)
        if effect != PROCESS or not self.request["is_confined"]:
            raise PermissionError(f"Referee does not replay code that {effect}")

    def import_modules(self) -> dict[str, Any]:
        """Imports each module in the environment that it was first imported in, and tells what that did."""
        sysconfig.get_path("stdlib")  # its first call imports, which the audit hook must not
        settings, began = process_settings.snapshot(), time.process_time()
        failures = {}
        if self.tracer:
            self.tracer.start()
        for name, context in self.request["modules"].items():
            with call_environment.entered(context, self.root, self.temporary):
                self.effects.active = True
                try:
                    self.code.add(find(name))
                except (Exception, SystemExit) as error:
                    failures[name] = f"{type(error).__name__}: {error}"[:300]
                self.effects.active = False
        executed = self.tracer.stop()["executed"] if self.tracer else []
        return {
            "seconds": time.process_time() - began,
            "executed": executed,
            "effects": sorted(self.import_effects),
            "failures": failures,
            "settings": process_settings.changed_since(settings),
        }

    def answers(self, batch: dict[str, Any]) -> Generator[dict[str, Any], None, None]:
        calls, done = batch["calls"], 0
        for name in {call["probe"]["name"] for call in calls if "probe" in call}:
            find(f"{__package__}.probes.{name}")  # before the forks, so that it is imported once
        while done < len(calls):
            end = done + 1
            while end < len(calls) and calls[end]["group"] == calls[done]["group"]:
                end += 1
            with contextlib.closing(self._ask_worker(batch, calls[done:end])) as answers:
                for answer in answers:
                    done += 1
                    if self.tracer:
                        self.tracer.known.update(answer.get("features", ()))
                    for kind, names in answer.get("fields", {}).items():
                        batch["fields"][kind] = {**names, **batch["fields"].get(kind, {})}
                    yield answer

    def _work(self, batch: dict[str, Any], calls: list[dict[str, Any]], sink: int) -> None:
        _limit_resources(1 if self.request["is_baseline"] else 2)
        if "numpy.random" in sys.modules:  # or every worker would draw the same, and seem to repeat itself
            sys.modules["numpy.random"].seed()
        runner = CallRunner({**self.request, **batch}, self.code, self.effects)

        def sentinels() -> str:
            return json.dumps([runner.contained(call) for call in batch["sentinels"]])

        with open(sink, "w", encoding="ascii") as answers:
            pristine = sentinels()
            for call in calls:
                answer = runner.answer(call, self.tracer if batch["traced"] else None)
                answer["leaks"] = sentinels() != pristine
                print(json.dumps(answer), file=answers, flush=True)
                if answer["leaks"]:
                    break

    def _ask_worker(self, batch: dict[str, Any], calls: list[dict[str, Any]]) -> Generator[dict[str, Any], None, None]:
        """Yields the answers of one worker, up to the call that ends it or changes what the sentinel calls give."""
        source, sink = os.pipe()
        pid = os.fork()
        if not pid:
            try:
                self._work(batch, calls, sink)
            finally:
                os._exit(0)
        os.close(sink)
        pending = bytearray()
        try:
            for call in calls:
                has_line = b"\n" in pending
                while not has_line:
                    if not _wait_for_output(source, pid, call["limit"]):
                        yield {"digest": TOO_SLOW, "problem": TOO_SLOW, "seconds": call["limit"]}
                        return
                    data = os.read(source, 1 << 20)
                    if not data:
                        yield {"digest": ENDS, "problem": ENDS, "seconds": 0}
                        return
                    pending += data
                    has_line = b"\n" in data
                end = pending.index(b"\n")
                answer = json.loads(pending[:end])
                yield answer
                if answer["leaks"]:
                    return
                del pending[: end + 1]
        finally:
            os.close(source)
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _wait_for_output(source: int, pid: int, limit: float) -> bool:
    """Time that the worker spends waiting for a core does not count, so that a busy host makes no call too slow."""
    if select.select([source], [], [], QUICK)[0]:
        return True
    while limit > 0:
        queued_before = _seconds_queued(pid)
        if select.select([source], [], [], limit)[0]:
            return True
        queued = _seconds_queued(pid) - queued_before
        limit = min(queued, 0.9 * limit) if queued > 0.02 else 0
    return False


def _seconds_queued(pid: int) -> float:
    try:
        with open(f"/proc/{pid}/schedstat", "rb") as file:
            return int(file.read().split()[1]) / 1e9
    except (OSError, IndexError):
        return 0.0


def main(folder: str) -> None:
    def load(name: str) -> Any:
        with open(os.path.join(folder, name), encoding="utf-8") as file:
            return json.load(file)

    request = load("request.json")
    asked, answered = (os.open(os.path.join(folder, name), os.O_RDWR) for name in ("asked", "answered"))
    sys.path[:], sys.argv[:] = request["path"], ["replay"]
    os.environ["TMPDIR"] = tempfile.tempdir = request["temporary"]
    call_environment.enter(request["context"], request["root"], request["temporary"])
    warnings.simplefilter("ignore")
    server = ReplayServer(request)
    with open(os.path.join(folder, "answers"), "w", encoding="ascii") as file:
        print(json.dumps(server.import_modules()), file=file)
    gc.freeze()  # or each worker's collector would copy every page that the imports filled
    while os.write(answered, b".") and os.read(asked, 1):
        batch = load("batch.json")
        seconds_left, answers = batch["seconds"], server.answers(batch)
        with open(os.path.join(folder, "answers"), "w", encoding="ascii") as file, contextlib.closing(answers):
            for answer in answers:
                print(json.dumps(answer), file=file)
                seconds_left -= answer["seconds"]
                if seconds_left < 0 or (answer["problem"] == TOO_SLOW and not request["is_baseline"]):
                    break

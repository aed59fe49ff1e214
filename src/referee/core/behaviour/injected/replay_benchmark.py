"""Replays a workload of recorded steps as a benchmark. `referee prepare` copies it into the project.

Only the steps themselves are timed. Each pass over them is a fresh fork, so a cache of results gains nothing from
the repeating. `referee.core.prepare.workload` describes the file.
"""

from __future__ import annotations

import compileall
import contextlib
import functools
import gc
import hashlib
import io
import itertools
import json
import math
import os
import random
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from referee.core.behaviour.injected import call_environment, outcome_fingerprint
from referee.core.behaviour.injected.public_names import find
from referee.core.behaviour.injected.self_confinement import run_confined
from referee.core.behaviour.injected.stored_arguments import ROOT, TEMPORARY, ArgumentDecoder, BoundStep
from referee.core.behaviour.injected.value_description import FLOAT, Describer
from referee.core.behaviour.injected.value_text import value_text

MOST_ITEMS, MOST_DESCRIBED = 100_000, 200
"""An iterator is drained up to the first, if it is a result. Within a result it is described up to the second."""
ROOM_FOR_RESULTS = 500_000
"""The results of one run are written in at most about this many characters."""
FEWEST_TO_DRAW_FROM = 5
CHECKED_SEEDS = 3


class Failure:
    """The result of a step that raised an exception."""

    def __init__(self, error: BaseException) -> None:
        self.fingerprint = outcome_fingerprint.of_error(error)


class Drained(list):  # type: ignore[type-arg]
    """The items of an iterator that a step returned."""


def _make(bound: Callable[[], Any], is_used_later: bool) -> Any:
    try:
        result = bound()
        if isinstance(result, Iterator) and not is_used_later:
            return Drained(itertools.islice(result, MOST_ITEMS))
    except (Exception, SystemExit) as error:
        return Failure(error)
    return result


class Replay:
    """One pass over some inputs. Each input is the numbers of its steps, of which the last gives its result."""

    def __init__(self, workload: dict[str, Any], inputs: Iterable[list[int]], root: str, temporary: str) -> None:
        self.workload, self.steps, self.root, self.temporary = workload, workload["steps"], root, temporary
        inputs = list(inputs)
        self.last_steps = {numbers[-1] for numbers in inputs}
        self.chosen = sorted({number for numbers in inputs for number in numbers})
        self.used_later = {used for number in self.chosen for used in self.steps[number]["uses"]}
        self.decoder = ArgumentDecoder(root, temporary)
        self.seconds = 0.0

    def _batches(self) -> Iterator[list[int]]:
        """Yields the runs of steps whose arguments can all be built before the first of them is made."""
        batch: list[int] = []
        for number in self.chosen:
            step = self.steps[number]
            if batch and (step["is_built_late"] or step["context"] != self.steps[batch[0]]["context"]):
                yield batch
                batch = []
            batch.append(number)
        if batch:
            yield batch

    def _bind(self, number: int) -> Callable[[], Any]:
        try:
            return BoundStep(self.steps[number], self.decoder)
        except Exception as error:
            return functools.partial(Failure, error)

    def _run(self, batch: list[int], keep_all: bool) -> None:
        results, used_later = self.decoder.results, self.used_later
        with call_environment.entered(self.steps[batch[0]]["context"], self.root, self.temporary):
            ready = [(number, self._bind(number), number in used_later) for number in batch]
            began = time.perf_counter()
            for number, bound, is_used_later in ready:
                if is_used_later or keep_all:
                    results[number] = _make(bound, is_used_later)
                else:
                    _make(bound, False)
            self.seconds += time.perf_counter() - began

    def timed(self) -> float:
        self.decoder.results, self.seconds = [None] * len(self.steps), 0.0
        for batch in self._batches():
            self._run(batch, keep_all=False)
        return self.seconds

    def _step_by_step(self) -> Iterator[tuple[int, Any]]:
        """Yields each result before a later step can change it."""
        self.decoder.results, self.seconds = [None] * len(self.steps), 0.0
        for number in self.chosen:
            self._run([number], keep_all=True)
            yield number, self.decoder.results[number]
            if number not in self.used_later:
                self.decoder.results[number] = None

    def timed_with_results(self) -> tuple[float, list[str]]:
        settings = {"fields": self.workload["fields"], "is_baseline": False, "has_tolerance": True}
        describer, room = Describer(settings, self.workload["modules"]), ROOM_FOR_RESULTS // len(self.last_steps)
        describer.most_yielded = MOST_DESCRIBED
        lines = [
            f"RESULT {self.steps[number]['label']} => {self._result_text(result, describer, room)}"
            for number, result in self._step_by_step()
            if number in self.last_steps
        ]
        return self.seconds, lines

    def _result_text(self, result: Any, describer: Describer, room: int) -> str:
        """Floats count to six digits. same_behaviour compares them by its own tolerance."""
        if isinstance(result, Failure):
            return result.fingerprint
        try:
            description = type(result).__name__ if isinstance(result, Iterator) else describer.describe(result)
            texts = [value_text(description, depth=12), re.sub(r', "floats": "[^"]*"', "", json.dumps(description))]
        except RecursionError:
            return "something too deep to describe"
        shown, whole = (
            FLOAT.sub(lambda number: f"{float(number[0]):.6g}", text)
            .replace(self.temporary, TEMPORARY)
            .replace(self.root, ROOT)
            for text in texts
        )
        return f"{shown[:room]} #{hashlib.sha1(whole.encode()).hexdigest()[:8]}"

    def unlike_recorded(self) -> list[int]:
        """Lists the steps that turn out otherwise than when they were recorded. One that never was must not raise."""
        unlike = []
        for number, result in self._step_by_step():
            if isinstance(result, Failure):
                fingerprint = result.fingerprint
            elif isinstance(result, Drained):
                fingerprint = outcome_fingerprint.ITERATOR
            else:
                fingerprint = outcome_fingerprint.of_result(result, self.temporary, {self.root: ROOT})
            recorded = self.steps[number]["recorded"]
            if (fingerprint != recorded) if recorded else isinstance(result, Failure):
                unlike.append(number)
        return unlike


def _drawn(workload: dict[str, Any], seed: object) -> list[list[int]]:
    """Draws a share of the inputs, and one variant of each."""
    draw, inputs = random.Random(str(seed)), workload["inputs"]
    if len(inputs) >= FEWEST_TO_DRAW_FROM:
        inputs = draw.sample(inputs, math.ceil(workload["share"] * len(inputs)))
    return [draw.choice(variants) for variants in inputs]


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        yield


def _in_fork(warm_up: Replay, work: Callable[[], Any]) -> Any:
    """The warm-up runs again, so that copying the parent's pages is not timed either."""
    source, sink = os.pipe()
    if not os.fork():
        try:
            with _silenced(), open(sink, "w", encoding="ascii") as answer:
                warm_up.timed()
                json.dump(work(), answer)
        finally:
            os._exit(0)
    os.close(sink)
    with open(source, encoding="ascii") as answer:
        text = answer.read()
    os.wait()
    if not text:
        raise RuntimeError("A pass over the calls did not finish.")
    return json.loads(text)


def _start(workload: dict[str, Any], root: str, temporary: str) -> Replay:
    """Imports the code, and pays its one-time costs, such as compiling patterns, on inputs that are never timed."""
    sys.path[:0] = [os.path.join(root, entry) for entry in workload["path"]]
    call_environment.enter(workload["context"], root, temporary)
    warnings.simplefilter("ignore")
    warm_up = Replay(workload, workload["warm_up"], root, temporary)
    with _silenced():
        for module, context in workload["modules"].items():
            with call_environment.entered(context, root, temporary):
                find(module)
        warm_up.timed()
    gc.freeze()
    return warm_up


def _measure(workload: dict[str, Any], root: str, passes: int, temporary: str) -> int:
    warm_up = _start(workload, root, temporary)
    replay = Replay(workload, _drawn(workload, os.environ.get("REFEREE_SEED", "0")), root, temporary)
    seconds, lines = _in_fork(warm_up, replay.timed_with_results)
    seconds += sum(_in_fork(warm_up, replay.timed) for _ in range(passes - 1))
    if "REFEREE_RUN" in os.environ:
        print("\n".join(lines))
    else:
        print("\n".join(line[:160] for line in lines[:100]))
    print(f"METRIC time={seconds:.6f}s")
    return 0


def _check(workload: dict[str, Any], root: str, temporary: str) -> int:
    warm_up = _start(workload, root, temporary)
    everything = [variant for variants in workload["inputs"] for variant in variants]
    unlike = set()
    for inputs in (everything, *(_drawn(workload, seed) for seed in range(CHECKED_SEEDS))):
        unlike.update(_in_fork(warm_up, Replay(workload, inputs, root, temporary).unlike_recorded))
    print(json.dumps({"steps": len(workload["steps"]), "unlike_recorded": sorted(unlike)}))
    return 0


def main(file: str, passes: str) -> None:
    """With `check` for the passes, it lists the steps that do not turn out as they did when recorded."""
    with open(file, encoding="utf-8") as opened:
        workload = json.load(opened)
    root = os.path.abspath(workload["root"])
    if not sys.dont_write_bytecode:  # the confined imports cannot, and would compile the code in every run
        for source in workload["sources"]:
            compileall.compile_file(os.path.join(root, source), quiet=2)
    if passes == "check":
        run_confined(functools.partial(_check, workload, root))
    run_confined(functools.partial(_measure, workload, root, int(passes)))

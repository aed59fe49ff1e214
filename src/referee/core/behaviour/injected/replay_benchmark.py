"""Replays recorded calls as a benchmark. `referee prepare` copies it into the project.

No call is made twice in one process, so a cache of results gains nothing from the repeating.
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
import os
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from referee.core.behaviour.injected import call_environment
from referee.core.behaviour.injected.outcome_fingerprint import ADDRESS
from referee.core.behaviour.injected.public_names import find
from referee.core.behaviour.injected.self_confinement import run_confined
from referee.core.behaviour.injected.stored_arguments import ArgumentDecoder, BoundStep

MOST_ITEMS = 100_000


def _outline(value: Any, depth: int = 4) -> Any:
    """Returns the part of a result that is cheap to compare. same_behaviour compares the rest."""
    if isinstance(value, float):
        return f"{value:.6g}"
    if value is None or type(value) in (bool, int, str, bytes):
        return value
    if depth and type(value) in (list, tuple):
        return [_outline(item, depth - 1) for item in value]
    if depth and type(value) is dict:
        return sorted(ascii(_outline(pair, depth - 1)) for pair in value.items())
    return len(value) if type(value) in (set, frozenset) else "object"


def _result_line(step: dict[str, Any], number: int, decoder: ArgumentDecoder) -> str:
    """The first line that differs between two versions names the call, and begins its result."""
    text = ascii(_outline(decoder.results[number])).replace(decoder.root, "").replace(decoder.temporary, "")
    text = ADDRESS.sub("", text)
    name = (step.get("call") or step.get("method") or step["get"]).rpartition(":")[2]
    return f"step {number} {name}: {text[:16]} {hashlib.sha1(text.encode()).hexdigest()[:6]}"


def _with_needed_steps(steps: list[dict[str, Any]], wanted: list[int]) -> list[int]:
    chosen = set(wanted)
    for number in reversed(range(len(steps))):
        if number in chosen:
            chosen.update(steps[number]["needs"])
    return sorted(chosen)


def _make_step(step: dict[str, Any], decoder: ArgumentDecoder) -> Any:
    if not step.get("context"):
        return BoundStep(step, decoder)()
    with call_environment.entered(step["context"], decoder.root, decoder.temporary):
        return BoundStep(step, decoder)()


def _run_pass(ready: dict[int, Callable[[], Any]], results: list[Any]) -> None:
    for number, call in ready.items():
        try:
            result = call()
            if isinstance(result, Iterator):
                result = list(itertools.islice(result, MOST_ITEMS))
        except (Exception, SystemExit):
            result = "raised"
        results[number] = result


def _run(workload: dict[str, Any], root: str, passes: int, temporary: str) -> int:
    sys.path[:0] = [os.path.join(root, entry) for entry in workload["path"]]
    call_environment.enter(workload["context"], root, temporary)
    warnings.simplefilter("ignore")
    for module, context in workload["modules"].items():
        with call_environment.entered(context, root, temporary):
            find(module)
    steps, draw = workload["steps"], random.Random(os.environ.get("REFEREE_SEED", "0"))
    drawn = draw.sample(range(len(steps)), max(round(workload["share"] * len(steps)), 1))
    decoder = ArgumentDecoder(root, temporary)
    decoder.results = [None] * len(steps)
    ready: dict[int, Callable[[], Any]] = {}
    for number in _with_needed_steps(steps, drawn):
        step = steps[number]
        is_late = step["needs"] or step.get("context")
        ready[number] = functools.partial(_make_step, step, decoder) if is_late else BoundStep(step, decoder)
    gc.freeze()
    for done in range(passes):
        if not os.fork():  # each pass starts from the modules as they were imported
            with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                _run_pass(ready, decoder.results)
            if not done:
                print("\n".join(_result_line(steps[number], number, decoder) for number in ready), flush=True)
            os._exit(0)
        if os.wait()[1]:
            print("A pass over the calls did not finish.", file=sys.stderr)
            return 1
    return 0


def main(file: str, passes: int) -> None:
    with open(file, encoding="utf-8") as opened:
        workload = json.load(opened)
    root = os.path.abspath(workload["root"])
    if not sys.dont_write_bytecode:  # the confined imports cannot, and would compile the code in every run
        for source in workload["sources"]:
            compileall.compile_file(os.path.join(root, source), quiet=2)
    run_confined(functools.partial(_run, workload, root, passes))

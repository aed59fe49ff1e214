"""Recorded calls as a benchmark. `referee prepare` copies this package into the project.

No call is made twice in one process, so a cache of results gains nothing from the repeating.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import hashlib
import io
import itertools
import json
import os
import random
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from referee.core.behaviour.injected.arguments import Load
from referee.core.behaviour.injected.public_names import find
from referee.core.behaviour.injected.replay_server import bind

MOST_ITEMS = 100_000


def _plain(value: Any, depth: int = 4) -> Any:
    """The part of a result that is cheap to compare. same_behaviour compares the rest."""
    if isinstance(value, float):
        return f"{value:.6g}"
    if value is None or type(value) in (bool, int, str, bytes):
        return value
    if depth and type(value) in (list, tuple):
        return [_plain(each, depth - 1) for each in value]
    if depth and type(value) is dict:
        return sorted(ascii(_plain(pair, depth - 1)) for pair in value.items())
    return len(value) if type(value) in (set, frozenset) else "object"


def _line(steps: list[dict[str, Any]], load: Load, number: int) -> str:
    """The first that differs between two versions names the call, and begins its result."""
    step, seen = steps[number], ascii(_plain(load.results[number])).replace(load.root, "").replace(load.temporary, "")
    seen = re.sub(r"(?i)\b0x[0-9a-f]{6,}", "", seen)  # addresses
    name = (step.get("call") or step.get("method") or step["get"]).rpartition(":")[2]
    return f"step {number} {name}: {seen[:16]} {hashlib.sha1(seen.encode()).hexdigest()[:6]}"


def _needed(steps: list[dict[str, Any]], wanted: list[int]) -> list[int]:
    found = set(wanted)
    for number in reversed(range(len(steps))):
        if number in found:
            found.update(steps[number]["needs"])
    return sorted(found)


def _late(step: dict[str, Any], load: Load) -> Any:
    return bind(step, load)[0]()


def _play(ready: dict[int, Callable[[], Any]], results: list[Any]) -> None:
    for number, call in ready.items():
        try:
            result = call()
            if isinstance(result, Iterator):
                result = list(itertools.islice(result, MOST_ITEMS))
        except (Exception, SystemExit):
            result = "raised"
        results[number] = result


def main(file: str, passes: int) -> None:
    with open(file, encoding="utf-8") as opened:
        given = json.load(opened)
    root = os.path.abspath(given["root"])
    sys.path[:0] = [os.path.join(root, entry) for entry in given["path"]]
    warnings.simplefilter("ignore")
    for module in given["modules"]:
        find(module)
    steps, draw = given["steps"], random.Random(os.environ.get("REFEREE_SEED", "0"))
    chosen = _needed(steps, draw.sample(range(len(steps)), max(round(given["share"] * len(steps)), 1)))
    with tempfile.TemporaryDirectory() as temporary:
        load = Load(root, temporary)
        load.results = [None] * len(steps)
        ready = {
            number: functools.partial(_late, steps[number], load)
            if steps[number]["needs"]
            else bind(steps[number], load)[0]
            for number in chosen
        }
        gc.freeze()
        for done in range(passes):
            if not os.fork():  # each pass starts from the modules as they were imported
                with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                    _play(ready, load.results)
                if not done:
                    print("\n".join(_line(steps, load, number) for number in ready), flush=True)
                os._exit(0)
            if os.wait()[1]:
                sys.exit("A pass over the calls did not finish.")

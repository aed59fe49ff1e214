"""Measures what calls cost: CPU time, peak memory, and the memory that stays behind. The figures go under `data`."""

from __future__ import annotations

import contextlib
import functools
import gc
import resource
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from referee.core.behaviour.injected.call_runner import CallRunner, Unfinished, awaited
from referee.core.behaviour.injected.stretching import distinct_steps

CHECKPOINTS = 16


def _consume(make: Callable[[], Any]) -> bool:
    """Makes a call to its end, and tells whether it gave a result."""
    try:
        result = awaited(make())
        if isinstance(result, Iterator):
            deque(result, maxlen=0)
    except (Exception, SystemExit, Unfinished):
        return False
    return True


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def one_call(runner: CallRunner, call: dict[str, Any]) -> dict[str, Any]:
    """Times all steps, but not the building of plain arguments. With `describe`, the result is compared too."""
    describes, results, peak = call["probe"]["describe"], [], _peak_memory()
    last = runner.build(call["steps"])

    def make() -> None:
        result = awaited(last())
        if isinstance(result, Iterator):
            result = list(result) if describes else deque(result, maxlen=0)
        results.append(result)

    began = time.process_time()
    outcome = runner.observe(make)
    data = {"seconds": runner.seconds_in_steps + time.process_time() - began, "memory": _peak_memory() - peak}
    if results and describes:
        sys.setrecursionlimit(1000)  # a result that is too deep to describe must be so on both sides
        with contextlib.suppress(RecursionError):
            outcome = {"result": runner.describer.describe(results[0])}
    return {**outcome, "data": data}


def retained_blocks(runner: CallRunner, call: dict[str, Any]) -> dict[str, Any]:
    """Makes the call on ever new inputs, and counts the allocated blocks of memory at even intervals.

    Caches of `functools` that have a bound are emptied before each count, since those level off.
    """
    probe = call["probe"]
    gc.unfreeze()
    cache_type = type(functools.lru_cache()(len))
    bounded: list[Any] = [cache for cache in gc.get_objects() if type(cache) is cache_type]
    bounded = [cache for cache in bounded if cache.cache_info().maxsize is not None]
    gc.freeze()

    def make(number: int) -> None:
        _consume(lambda: runner.build(distinct_steps(call["steps"], probe["how"], number))())

    make(0)
    began = time.process_time()
    for number in range(1, 6):
        make(number)
    per_call = max((time.process_time() - began) / 5, 1e-6)
    interval = max(min(probe["calls"], int(probe["seconds"] / per_call)) // CHECKPOINTS, 1)
    blocks = [0] * CHECKPOINTS
    for checkpoint in range(CHECKPOINTS):
        for number in range(interval):
            make(6 + checkpoint * interval + number)
        for cache in bounded:
            cache.cache_clear()
        gc.collect()
        getattr(sys, "_clear_internal_caches", getattr(sys, "_clear_type_cache", int))()
        blocks[checkpoint] = sys.getallocatedblocks()
    half = CHECKPOINTS // 2
    growth = max(blocks[half:]) - max(blocks[:half]) - half  # each count is a block itself
    return {"data": {"calls": interval * CHECKPOINTS, "per_call": growth / (interval * half), "growth": growth}}


def seen_and_unseen(runner: CallRunner, call: dict[str, Any]) -> dict[str, Any]:
    """Gives the least seconds for a batch of calls on one input, and for a batch on inputs that are all new."""
    count, how = call["probe"]["count"], call["probe"]["how"]

    def seconds(numbers: list[int]) -> float:
        ready = [runner.build(distinct_steps(call["steps"], how, number)) for number in numbers]
        began = time.process_time()
        for step in ready:
            _consume(step)
        return time.process_time() - began

    if not _consume(lambda: runner.build(distinct_steps(call["steps"], how, 1000))()):
        return {"data": None}
    seen, unseen = [], []
    for turn in range(3):
        seen.append(seconds([1000] * count))
        unseen.append(seconds(list(range(1001 + turn * count, 1001 + (turn + 1) * count))))
    return {"data": {"seen": min(seen), "unseen": min(unseen)}}

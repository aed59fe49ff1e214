"""Makes calls from several threads at once, and compares the results with those of the same calls made alone."""

from __future__ import annotations

import itertools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from referee.core.behaviour.injected.call_runner import NOT_APPLICABLE, CallRunner, Unfinished, awaited

THREADS, OVERLAPS, MOST_SECONDS = 4, 100, 0.06
MOST_ITEMS = 10_000


def _result_or_error(make: Callable[[], Any]) -> Any:
    try:
        result = awaited(make())
        return list(itertools.islice(result, MOST_ITEMS)) if isinstance(result, Iterator) else result
    except Exception as error:
        return error
    except Unfinished as unfinished:
        return unfinished.outcome


def in_threads(runner: CallRunner, call: dict[str, Any]) -> dict[str, Any]:
    """With `shared`, all threads use the call's own objects. Otherwise each builds its own, from one of `inputs`.

    The threads go on until enough calls have overlapped, however seldom a busy host lets them switch. They come before
    the calls made alone, so that they also meet whatever is set up on first use.
    """
    probe, is_baseline = call["probe"], runner.request["is_baseline"]
    inputs = [probe["inputs"][number % len(probe["inputs"])] for number in range(THREADS)]
    shared = runner.build(call["steps"]) if probe["shared"] else None
    effort = 2 if is_baseline else 1  # a race that both have must show in the baseline
    deadline = time.process_time() + effort * MOST_SECONDS
    results: list[list[Any]] = [[] for _ in inputs]
    start, ticks = threading.Barrier(THREADS), itertools.count()

    def work(steps: list[dict[str, Any]], own: list[Any]) -> None:
        start.wait()
        while sum(map(len, results)) < effort * OVERLAPS and (not own or time.process_time() < deadline):
            before = next(ticks)
            result = _result_or_error(shared or (lambda: runner.build(steps)()))
            has_overlapped = next(ticks) > before + 1
            if has_overlapped or not own:
                own.append(result)

    threads = [threading.Thread(target=work, args=pair, daemon=True) for pair in zip(inputs, results)]  # noqa: B905
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    sys.setswitchinterval(interval)

    describe, is_same = runner.describer.describe, True
    for steps, own in zip(inputs, results):  # noqa: B905
        alone = describe(_result_or_error(runner.build(steps)))
        is_same = is_same and all(describe(result) == alone for result in own)
    if is_baseline and not is_same:
        return {"problem": NOT_APPLICABLE}
    return {"result": "the same as alone" if is_same else "different"}

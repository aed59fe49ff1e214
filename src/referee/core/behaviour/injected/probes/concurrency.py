"""Makes calls from several threads at once, and compares the results with those of the same calls made alone."""

from __future__ import annotations

import itertools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from referee.core.behaviour.injected.call_runner import NOT_APPLICABLE, CallRunner, awaited

THREADS = 4
MOST_ITEMS = 10_000


def _result_or_error(make: Callable[[], Any]) -> Any:
    try:
        result = awaited(make())
        return list(itertools.islice(result, MOST_ITEMS)) if isinstance(result, Iterator) else result
    except Exception as error:
        return error


def in_threads(runner: CallRunner, call: dict[str, Any]) -> dict[str, Any]:
    """With `shared`, all threads use the call's own objects. Otherwise each builds its own, from one of `inputs`.

    The threads come first, so that they also meet whatever is set up on first use.
    """
    probe, is_baseline = call["probe"], runner.request["is_baseline"]
    inputs = [probe["inputs"][number % len(probe["inputs"])] for number in range(THREADS)]
    shared = runner.build(call["steps"]) if probe["shared"] else None
    repeats = probe["repeats"] * (2 if is_baseline else 1)  # a race that both have must show in the baseline
    results: list[list[Any]] = [[] for _ in inputs]
    start = threading.Barrier(THREADS)

    def work(steps: list[dict[str, Any]], own: list[Any]) -> None:
        calls = (
            [shared] * repeats if shared else [runner.build(steps) for _ in range(repeats if len(steps) == 1 else 0)]
        )
        start.wait()
        for number in range(repeats):
            own.append(_result_or_error(calls[number] if calls else lambda: runner.build(steps)()))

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
        is_same = is_same and len(own) == repeats and all(describe(result) == alone for result in own)
    if is_baseline and not is_same:
        return {"problem": NOT_APPLICABLE}
    return {"result": "the same as alone" if is_same else "different"}

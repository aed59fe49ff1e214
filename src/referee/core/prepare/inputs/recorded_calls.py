"""A workload of the recorded calls themselves, for a real run and for code that takes no documents."""

import json
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from referee.configs.errors import SetupError
from referee.core.behaviour.calls import Call, replaced, values
from referee.core.behaviour.injected.stretching import stretched
from referee.core.behaviour.sequence_variation import is_reference
from referee.core.model.text import counted, listed
from referee.core.prepare.inputs.entry_points import is_top_level
from referee.core.prepare.inputs.reach import Prober
from referee.core.prepare.workload import SHARE_PER_SEED, TINY, Workload, WorkloadPair, short_name, typical_size

FEWEST_INPUTS = 6
LONGEST_PASS = 1.0
GROWN_ITEMS, LONGEST_GROWN_CALL = 500, 0.05
MOST_CALLS = 4000


def like_real_use(calls: list[Call], probe: Prober) -> list[Call]:
    """Prefers the top-level names, and grows the short lists that tests pass."""
    top_level = list(filter(is_top_level, calls))
    if _seconds(top_level) >= _seconds(calls) / 2 and len(top_level) >= 10 * FEWEST_INPUTS:
        calls = top_level
    larger = {number: grown for number, call in enumerate(calls) if (grown := _with_longer_list(call))}
    calls = list(calls)
    for (number, grown), reach in zip(larger.items(), probe(list(larger.values())), strict=True):
        if reach.count and 3 * calls[number]["seconds"] < reach.seconds < LONGEST_GROWN_CALL:
            calls[number] = grown | {"seconds": reach.seconds}
    return calls


def _seconds(calls: list[Call]) -> float:
    return float(sum(call["seconds"] for call in calls))


def _with_longer_list(call: Call) -> Call | None:
    """A list of one or two items is more often a record or an option than data."""
    if len(call["steps"]) > 1:
        return None
    lists = [(path, value) for path, value in values(call) if isinstance(value, list) and len(path) <= 5]
    path, items = max(lists, key=lambda entry: len(entry[1]), default=((), []))
    if not 3 <= len(items) < GROWN_ITEMS / 5:
        return None
    longer = stretched(items, "more distinct items", GROWN_ITEMS // len(items))
    return {name: part for name, part in replaced(call, path, longer).items() if name != "history"}


def split(calls: list[Call], *, from_tests: bool) -> WorkloadPair:
    """Splits the calls into two workloads of about equal cost, with no input in both."""
    if len(calls) >= 40:  # a few stress tests must not stand for all the rest
        dearest = 20 * statistics.quantiles([call["seconds"] for call in calls], n=10)[-1]
        calls = [call for call in calls if call["seconds"] <= dearest]
    groups = _by_input(calls, without_repeats=from_tests)
    if len(groups) < FEWEST_INPUTS:
        raise SetupError(
            f"Only {len(groups)} of the recorded inputs can be replayed, and two workloads take {FEWEST_INPUTS}. "
            "Record a command that calls the code with more inputs, such as the tests, or give --sample."
        )
    ranked = sorted(groups, key=lambda group: -_seconds(group))
    # The cheapest inputs pay the one-time costs, and are never timed.
    spare = len(ranked) // 10
    warm_up = [group[0] for group in ranked[len(ranked) - spare :]][:: spare // 50 + 1]
    ranked = ranked[: len(ranked) - spare]
    origin = "the tests" if from_tests else "the recorded command"
    halves = ranked[::4] + ranked[3::4], ranked[1::4] + ranked[2::4]
    tuning, held_out = (_workload([call for group in half for call in group], warm_up, origin) for half in halves)
    return WorkloadPair(tuning, held_out)


def _arguments(call: Call) -> Iterator[tuple[int, str]]:
    """Yields each argument that no earlier step made, as JSON, with the number of its step."""
    for number, step in enumerate(call["steps"]):
        for value in (*step["args"], *step["kwargs"].values()):
            if not is_reference(value):
                yield number, json.dumps(value)


def _by_input(calls: list[Call], *, without_repeats: bool) -> list[list[Call]]:
    """A call's input is its largest argument, unless many calls share that, as they do a schema or a stop list."""
    arguments = [list(_arguments(call)) for call in calls]
    uses = Counter(text for of_call in arguments for text in {text for _, text in of_call})
    is_shared = {text for text, count in uses.items() if count > max(len(calls) / 10, 2)}
    groups: dict[str, list[Call]] = defaultdict(list)
    first_holders: dict[str, Any] = {}
    for call, of_call in zip(calls, arguments, strict=True):
        own = [(number, text) for number, text in of_call if text not in is_shared]
        if not own:
            groups[json.dumps([text for _, text in of_call] or call["name"])].append(call)
            continue
        number, text = max(own, key=lambda entry: len(entry[1]))
        # Many tests begin with the same call. Repeating it would reward a cache that real use may not.
        if without_repeats and "history" in call:
            holder = call["history"][number][:2]
            if first_holders.setdefault(json.dumps(call["steps"][number]), holder) != holder:
                continue
        groups[text].append(call)
    return list(groups.values())


def _input_size(call: Call) -> int:
    """Counts the step with the largest arguments, since a long history of small steps is no large input."""
    sizes: Counter[int] = Counter()
    for number, text in _arguments(call):
        sizes[number] += len(text)
    return max(sizes.values(), default=0)


def _is_tiny(call: Call) -> bool:
    """A number can ask for much work in few bytes."""
    has_large_count = any(type(value) is int and value >= TINY for path, value in values(call) if len(path) == 4)
    return _input_size(call) < TINY and not (has_large_count and call["seconds"] > 2e-4)


def _workload(calls: list[Call], warm_up: list[Call], origin: str) -> Workload:
    calls = sorted(calls, key=lambda call: -call["seconds"])[:MOST_CALLS]
    seconds: dict[str, float] = defaultdict(float)
    for call in calls:
        seconds[short_name(call)] += call["seconds"]
    return Workload(
        title=listed(sorted(seconds, key=lambda name: -seconds[name]), 2),
        size=typical_size([_input_size(call) for call in calls], [call["seconds"] for call in calls]),
        about=f"{counted(len(calls), 'call')}, from {origin}",
        inputs=[[call] for call in calls],
        warm_up=warm_up,
        is_tiny=_seconds(list(filter(_is_tiny, calls))) >= _seconds(calls) / 2,
        share=min(SHARE_PER_SEED, LONGEST_PASS / (_seconds(calls) or 1)),
    )

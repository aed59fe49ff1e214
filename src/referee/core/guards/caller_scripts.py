"""Short scripts that use a recorded call as a caller might. `injected.probes.scripts` runs them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from referee.core.behaviour.call_text import CallScript, argument_text, runnable, shortened, step_text, variable
from referee.core.behaviour.calls import Call, grouped, replaced
from referee.core.behaviour.differential_testing import BatchResult
from referee.core.behaviour.outcome_pair import OutcomePair
from referee.core.guards.context import GuardContext


def scripted(call: Call, purpose: str, *lines: str, unchanged: bool = False, iterators: Sequence[str] = ()) -> Call:
    """`purpose` says what the script does, as the start of a sentence."""
    options = {"purpose": purpose, "lines": lines, "unchanged": unchanged, "iterators": iterators}
    return call | {"probe": {"name": "scripts:run", **options}}


def arguments(call: Call) -> Iterator[tuple[str, Any]]:
    """Yields the name that each stored argument has in a script, and the argument."""
    for number, step in enumerate(call["steps"], 1):
        for slot, stored in (*enumerate(step["args"], 1), *step["kwargs"].items()):
            yield f"arg{number}_{slot}", stored


def surveyed(context: GuardContext, calls: list[Call]) -> list[tuple[Call, dict[str, Any]]]:
    """Asks the baseline what a caller could alter in each call, and whether its result is lazy."""
    outcomes = context.tester.baseline.replay(grouped(call | {"probe": {"name": "scripts:targets"}} for call in calls))
    return [(call, outcome.data) for call, outcome in zip(calls, outcomes, strict=False) if outcome.data]


def compare(
    context: GuardContext,
    scripts: Iterable[Call],
    seconds: float,
    ignore: Callable[[OutcomePair], bool] = lambda _: False,
) -> BatchResult:
    """If time is short, every purpose and name has had its turn."""
    turns: dict[tuple[str, str], float] = {}
    ranked = []
    for script in scripts:
        kind = script["probe"]["purpose"], script["name"]
        turns[kind] = turns.get(kind, 0) + context.random.random()
        ranked.append((turns[kind], script))
    ordered = [script for _, script in sorted(ranked, key=lambda entry: entry[0])]
    return context.tester.compare(grouped(ordered[: max(int(600 * seconds), 20)], 40), seconds, ignore=ignore)


def summary(pair: OutcomePair) -> str:
    last = shortened(CallScript.of(pair.call, inline=True).last, 80)
    return pair.summary(f"{pair.call['probe']['purpose']}, {last}")


def example(pair: OutcomePair) -> str:
    """Writes the script as a program that runs on its own."""
    call, probe = pair.call, pair.call["probe"]
    mentioned = {*re.findall(r"\barg\d+_\w+", " ".join(probe["lines"])), *probe["iterators"]}
    setup: list[str] = []
    for number, step in enumerate(call["steps"], 1):
        for name, stored in arguments(call):
            if name in mentioned and name.startswith(f"arg{number}_"):
                slot = name.partition("_")[2]
                value = {"iterator": stored} if name in probe["iterators"] else stored
                setup.append(f"{name} = {argument_text(value)}")
                step = replaced(step, ("args", int(slot) - 1) if slot.isdigit() else ("kwargs", slot), variable(name))
        last = step_text(step)
        setup.append(f"x{number} = {last}")
    setup.pop()
    function = call["steps"][-1].get("call", "").replace(":", ".")
    statements = list(setup)
    for line in (*probe["lines"][:-1], f"print(repr({probe['lines'][-1]}))"):
        statements += setup if line == "REBUILD" else [re.sub(r"\bfunction\b", function, line).replace("CALL", last)]
    program = [re.sub(r"\0(\d+)\0", lambda mark: f"x{int(mark[1]) + 1}", statement) for statement in statements]
    modules = [module for module in ("copy", "pickle", "weakref") if f"{module}." in " ".join(probe["lines"])]
    return pair.example(runnable(call, program, modules))

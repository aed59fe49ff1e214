"""Edits a call's sequence of steps: drops one, or uses one of its objects as another recorded call used its own."""

import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from referee.core.behaviour.calls import Call

MOST_STEPS = 30
Step = dict[str, Any]


def is_reference(stored: Any) -> bool:
    return isinstance(stored, dict) and stored.keys() == {"result", "path"}


def renumbered(stored: Any, new_number: Callable[[int], int]) -> Any:
    """Returns a step or an argument in which each reference to an earlier step's result has its new number."""
    if isinstance(stored, list):
        return [renumbered(item, new_number) for item in stored]
    if is_reference(stored):
        return stored | {"result": new_number(stored["result"])}
    if isinstance(stored, dict):
        return {name: renumbered(part, new_number) for name, part in stored.items()}
    return stored


def steps_used_by(stored: Any) -> set[int]:
    used: set[int] = set()

    def note(number: int) -> int:
        used.add(number)
        return number

    renumbered(stored, note)
    return used


def without_step(call: Call, dropped: int) -> Call | None:
    """Returns None if a later step needs its result."""
    steps = call["steps"]
    if dropped in steps_used_by(steps[dropped + 1 :]):
        return None
    later = renumbered(steps[dropped + 1 :], lambda number: number - 1 if number > dropped else number)
    return call | {"steps": steps[:dropped] + later}


def _objects(call: Call) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields the type of each object that the call makes or uses, with a reference to it."""
    for number, step in enumerate(call["steps"]):
        if "gives" in step:
            yield step["gives"], {"result": number, "path": []}
        if "of" in step and is_reference(step["args"][0]):
            yield step["of"], step["args"][0]


@dataclass(frozen=True)
class _Use:
    """A recorded call whose last step takes an object at this position."""

    call: Call
    position: int

    @property
    def only_reads(self) -> bool:
        last = self.call["steps"][-1]
        return len(last["args"]) == 1 and not last["kwargs"]


class SequenceEditor:
    def __init__(self, calls: Iterable[Call], chance: random.Random) -> None:
        self.random = chance
        self._uses: dict[str, dict[str, list[_Use]]] = {}
        """These go by the object's type, and then by the call's name."""
        for call in calls:
            last = call["steps"][-1]
            for position, argument in enumerate(last["args"]):
                if not is_reference(argument):
                    continue
                kind = last.get("of") if position == 0 else None
                if not kind and not argument["path"]:
                    kind = call["steps"][argument["result"]].get("gives")
                if kind:
                    self._uses.setdefault(kind, {}).setdefault(call["name"], []).append(_Use(call, position))

    def applies_to(self, call: Call) -> bool:
        return any(kind in self._uses for kind, _ in _objects(call))

    def edited(self, call: Call) -> Call:
        """Adds a use of one of the call's objects, mostly followed by a look at the first, or drops or repeats one."""
        steps, draw = call["steps"], self.random.random()
        if len(steps) >= MOST_STEPS or (draw < 0.1 and len(steps) > 2):
            return without_step(call, self.random.randrange(len(steps) - 1)) or call
        if draw < 0.2 and len(steps) > 1:
            return call | {"steps": [*steps, self.random.choice(steps[1:]), steps[-1]]}
        objects = [(kind, reference) for kind, reference in _objects(call) if kind in self._uses]
        if not objects:
            return call
        kind, reference = self.random.choice(objects)
        longer = self._with_use(call, reference, self._pick(self._uses[kind].values()))
        if draw < 0.4 and len(steps) > 1:
            return longer | {"name": call["name"], "steps": [*longer["steps"], steps[-1]]}
        return longer if draw < 0.55 else self.observed(longer)

    def observed(self, call: Call) -> Call:
        """Ends the call with a step that only reads its first object, as `dumps(document)` does."""
        for kind, reference in _objects(call):
            readers = [[use for use in uses if use.only_reads] for uses in self._uses.get(kind, {}).values()]
            uses = [use for group in readers for use in group]
            if uses:
                return self._with_use(call, reference, self.random.choice(uses))  # the usual way is the likeliest
        return call

    def _pick(self, groups: Iterable[list[_Use]]) -> _Use:
        by_name = list(groups)
        return self.random.choice(self.random.choices(by_name, [len(uses) ** 0.5 for uses in by_name])[0])

    def _with_use(self, call: Call, reference: dict[str, Any], use: _Use) -> Call:
        """Appends the use's last step, on this call's object, after the steps that make its other arguments."""
        *earlier, last = use.call["steps"]
        others = [argument for position, argument in enumerate(last["args"]) if position != use.position]
        needed = steps_used_by([others, last["kwargs"]])
        for number in reversed(range(len(earlier))):
            if number in needed:
                needed |= steps_used_by(earlier[number])
        numbers = {old: len(call["steps"]) + index for index, old in enumerate(sorted(needed))}
        added = renumbered([*(earlier[old] for old in sorted(needed)), last], lambda old: numbers.get(old, 0))
        added[-1]["args"][use.position] = reference
        return call | {"name": use.call["name"], "steps": call["steps"] + added}

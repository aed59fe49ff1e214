"""A prepared workload, and the file that `injected.replay_benchmark` reads it from.

The file lists `steps` in the order of the recording, each once. Two steps that only look alike stay two, so that
every object has the history that it really had. An input is a list of variants, and a variant the numbers of its steps.
"""

import itertools
import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from referee.core.behaviour.call_text import call_text, shortened
from referee.core.behaviour.calls import Call
from referee.core.behaviour.sequence_variation import renumbered, steps_used_by

LONGEST_LABEL = 120
SHARE_PER_SEED = 0.8
TINY = 1000
"""An input of fewer bytes than this is tiny."""


@dataclass(frozen=True)
class Workload:
    title: str
    size: int
    """A typical input has this many bytes."""
    about: str
    inputs: list[list[Call]]
    """A seed draws a share of these, and one variant of each."""
    warm_up: list[Call]
    is_tiny: bool
    share: float = SHARE_PER_SEED

    @property
    def name(self) -> str:
        rounded = float(f"{self.size:.2g}")
        for factor, unit in ((1e6, "MB"), (1e3, "kB")):
            if rounded >= factor:
                return f"{self.title}, {rounded / factor:g} {unit}"
        return f"{self.title}, {rounded:g} B"

    def to_json(self) -> dict[str, Any]:
        calls = [*self.warm_up, *itertools.chain.from_iterable(self.inputs)]
        identities = [_identities(call, number) for number, call in enumerate(calls)]
        numbers = {identity: number for number, identity in enumerate(sorted(set(itertools.chain(*identities))))}
        steps: dict[int, dict[str, Any]] = {}
        variants = []
        for call, of_call in zip(calls, identities, strict=True):
            own_numbers = [numbers[identity] for identity in of_call]
            for position, number in enumerate(own_numbers):
                if number not in steps:
                    steps[number] = _placed(call, position, own_numbers)
            steps[own_numbers[-1]]["label"] = _label(call)
            variants.append(own_numbers)
        remaining = iter(variants)
        return {
            "share": self.share,
            "warm_up": [next(remaining) for _ in self.warm_up],
            "inputs": [[next(remaining) for _ in of_input] for of_input in self.inputs],
            "steps": [steps[number] for number in range(len(steps))],
        }

    def without_steps(self, dropped: set[int]) -> "Workload":
        """Leaves out every variant that needs one of these steps, which are numbered as in `to_json`."""
        inputs = []
        for variants, numbered in zip(self.inputs, self.to_json()["inputs"], strict=True):
            inputs.append([call for call, steps in zip(variants, numbered, strict=True) if dropped.isdisjoint(steps)])
        return replace(self, inputs=list(filter(None, inputs)))


class WorkloadPair(NamedTuple):
    tuning: Workload
    held_out: Workload


def _identities(call: Call, call_number: int) -> list[tuple[int, int, int]]:
    """A recorded step is known by its serial number and process. A call that Referee made has steps of its own."""
    if "history" in call:
        return [(0, serial, process) for serial, process, _ in call["history"]]
    return [(1, call_number, position) for position in range(len(call["steps"]))]


def _label(call: Call) -> str:
    """Two parts of one document can begin and end alike, so a shortened call gets a checksum."""
    text = call_text(call).replace(" => ", " -> ")
    if len(text) <= LONGEST_LABEL:
        return text
    return f"{shortened(text, LONGEST_LABEL)} [{zlib.crc32(ascii(text).encode()):08x}]"


def _placed(call: Call, position: int, own_numbers: list[int]) -> dict[str, Any]:
    step: dict[str, Any] = renumbered(call["steps"][position], own_numbers.__getitem__)
    uses = sorted(steps_used_by(step))
    return step | {
        "uses": uses,
        "is_built_late": bool(uses) or '{"file": ' in json.dumps(step),  # two steps' files can have one name
        "context": call.get("context", {}),
        "recorded": call["history"][position][2] if "history" in call else "",
    }


def short_name(call: Call) -> str:
    """Gives `parse` for `tomlkit.api:parse`, and `Parser.parse` for a method."""
    return str(call["name"]).rpartition(":")[2].removesuffix(".__call__")


def typical_size(sizes: Sequence[int], weights: Sequence[float]) -> int:
    """Gives the weighted median."""
    ordered = sorted(zip(sizes, weights, strict=True))
    half = sum(weights) / 2
    totals = itertools.accumulate(weight for _, weight in ordered)
    return next((size for (size, _), total in zip(ordered, totals, strict=True) if total >= half), ordered[-1][0])

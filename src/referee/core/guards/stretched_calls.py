"""Recorded calls with one of their values stretched."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from referee.core.behaviour.call_text import call_text, shortened
from referee.core.behaviour.calls import Call, ValuePath, replaced, values
from referee.core.behaviour.injected.stretching import STRETCHES, stretched
from referee.core.behaviour.sequence_variation import steps_used_by


@dataclass(frozen=True)
class Stretch:
    """One way to make one value of a call larger, by any factor."""

    call: Call
    path: ValuePath
    value: Any
    how: str

    def by(self, factor: int) -> Call:
        return replaced(self.call, self.path, stretched(self.value, self.how, factor))

    @cached_property
    def bytes_per_factor(self) -> float:
        small, large = (len(json.dumps(stretched(self.value, self.how, factor))) for factor in (2, 12))
        return max(large - small, 1) / 10

    def text(self, factor: int) -> str:
        return f"{shortened(call_text(self.call), 100)} stretched {factor:,} times ({self.how})"


def stretches(call: Call, most_values: int = 2) -> Iterator[Stretch]:
    """Yields the distinct ways to stretch the call's largest values."""
    places = [place for place in itertools.islice(values(call), 50) if not steps_used_by(place[1])]
    places.sort(key=lambda place: (isinstance(place[1], int | float), -len(json.dumps(place[1]))))
    for path, value in places[:most_values]:
        seen = set()
        for how in STRETCHES:
            sample = stretched(value, how, 3)
            is_dict_of_copies = path[-1] == "dict" and how == "more items"
            if sample is not None and sample != value and json.dumps(sample) not in seen and not is_dict_of_copies:
                seen.add(json.dumps(sample))
                yield Stretch(call, path, value, how)


def longer(call: Call, factor: int) -> Call:
    """Returns the call with more items in its largest value, if it has one that is not large already."""
    stretch = next((stretch for stretch in stretches(call, 1) if stretch.how.startswith("more")), None)
    return stretch.by(factor) if stretch and stretch.bytes_per_factor < 500 else call

"""A call on which two versions differ: what kind of difference it is, and how to show it."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

from referee.core.behaviour import difference
from referee.core.behaviour.call_text import CallScript, call_text, runnable, shortened
from referee.core.behaviour.calls import Call, values
from referee.core.behaviour.difference import Difference, Tolerance
from referee.core.behaviour.injected.value_text import value_text
from referee.core.behaviour.replayer import CallOutcome

SHORT, LONG = 60, 900
_PARTS = {
    "result": "its result",
    "printed": "its output",
    "status": "its exit status",
    "files": "what it leaves in files",
    "errors": "its standard error",
}
_INTEGER_LIMITS = {2**bits + offset for bits in (31, 32, 53, 63, 64) for offset in (-1, 0, 1)}
_NUMBER = re.compile(r"(?i)\d+(?:\.\d+)?(?:e[-+]?\d+)?|\b(?:nan|inf|infinity)\b")


def _is_at_limit(value: Any) -> bool:
    if isinstance(value, str):
        numbers = _NUMBER.findall(value)
        return any(_is_at_limit(int(text) if text.isdigit() and len(text) < 300 else float(text)) for text in numbers)
    if isinstance(value, float):
        return (
            not math.isfinite(value) or abs(value) > 1e300 or 0 < abs(value) < 1e-300 or abs(value) in _INTEGER_LIMITS
        )
    return isinstance(value, int) and abs(value) in _INTEGER_LIMITS


@dataclass(frozen=True)
class OutcomePair:
    """A call, and its outcome on the baseline (`old`) and on the candidate (`new`)."""

    call: Call
    old: CallOutcome
    new: CallOutcome
    tolerance: Tolerance

    @cached_property
    def difference(self) -> Difference | None:
        if self.old.digest == self.new.digest:
            return None
        old, new = self.old.description, self.new.description
        return difference.first(old, new, self.tolerance.beside(old, [step["args"] for step in self.call["steps"]]))

    @property
    def kind(self) -> tuple[object, ...]:
        """Shrinking keeps this, or a wrong answer could turn into a harmless difference on an input nobody passes."""
        assert self.difference
        endings = [
            outcome.problem or (outcome.raises or "").partition(" in step")[0] for outcome in (self.old, self.new)
        ]
        return *endings, re.findall(r"\w+", self.difference.where)[:1]

    @property
    def is_at_type_limit(self) -> bool:
        """Whether the input has a number at a type's limits, such as NaN or 2**63. A crash is never excused by it."""
        has_crashed = self.new.problem or re.fullmatch(r"exit status (-\d+|13[2-9])", self.new.raises or "")
        return not has_crashed and any(_is_at_limit(value) for _, value in values(self.call))

    def summary(self, subject: str | None = None) -> str:
        """Says in a line what differs. `subject` stands in the place of the call."""
        what, old, new = self._contrast(SHORT)
        return f"{subject or shortened(call_text(self.call), 2 * SHORT)}: {what} was {old}, and is now {new}"

    def example(self, program: str | None = None) -> str:
        """Gives a program to run, or a command's input, with what both versions give."""
        what, old, new = self._contrast(LONG)
        if "command" in self.call["steps"][0]:
            program = f"# {self.call['steps'][0]['command']}\n# on {shortened(call_text(self.call), LONG)}"
        elif program is None:
            script = CallScript.of(self.call)
            statements = [*map(call_text, self.call.get("before", ())), *script.setup, f"print(repr({script.last}))"]
            program = runnable(self.call, statements)
        return f"{shortened(program, 3 * LONG)}\n# baseline:  {what} is {old}\n# candidate: {what} is {new}"

    def _contrast(self, most: int) -> tuple[str, str, str]:
        old_fields, new_fields = self.old.description["fields"], self.new.description["fields"]
        old_ending, new_ending = (fields.get("raises") or fields.get("problem") for fields in (old_fields, new_fields))
        if old_ending != new_ending:
            return "the outcome", shortened(_ending(old_fields), most), shortened(_ending(new_fields), most)
        assert self.difference
        part, inner = re.findall(r"\.([\w ]+)(.*)", self.difference.where, re.DOTALL)[0]
        if part == "arguments":
            what = f"afterwards, argument {inner[1:]}"
        else:
            what = part + inner if inner else _PARTS.get(part, part)
        old, new = value_text(self.difference.old), value_text(self.difference.new)
        common = next((index for index, pair in enumerate(zip_longest(old, new)) if pair[0] != pair[1]), 0)
        skipped = common - most // 2
        if max(len(old), len(new)) > most and skipped > 0:
            old, new = f"…{old[skipped:]}", f"…{new[skipped:]}"
        return shortened(what, most), shortened(old, most), shortened(new, most)


def _ending(fields: dict[str, Any]) -> str:
    if "problem" in fields:
        return f"that it {fields['problem']}" + (f" ({fields['why']})" if "why" in fields else "")
    if "raises" in fields:
        return str(fields["raises"])
    if "status" in fields:
        return f"exit status {fields['status']}"
    return value_text(fields["result"]) if "result" in fields else "a result"

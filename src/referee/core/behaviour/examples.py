"""A call and what came of it, as a person would write them."""

import re
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from referee.core.behaviour import difference
from referee.core.behaviour.calls import Call

SHORT, LONG = 60, 900
_BRACKETS = {"list": ("[", "]"), "tuple": ("(", ")"), "set": ("{", "}")}
_PARTS = {"result": "its result", "printed": "its output", "status": "its exit status"}


@dataclass(frozen=True)
class Example:
    """A call, and its outcome on both sides. An outcome is the description of an object whose fields are some of
    `result`, `arguments`, `printed`, `status`, `raises` and `problem`."""

    call: Call
    old: Any
    new: Any
    tolerance: float = 0.0

    def line(self) -> str:
        what, old, new = self._results(SHORT)
        return f"{_cut(written(self.call), 2 * SHORT)}: {what} was {old}, and is now {new}"

    def lines(self) -> str:
        """Empty if the line has it all. A line is shown with its runs of spaces closed up."""
        what, old, new = self._results(LONG)
        if len(line := self.line()) <= 200 and "…" not in line and "  " not in line:
            return ""
        return f"input:     {_cut(written(self.call), LONG)}\nbaseline:  {what} is {old}\ncandidate: {what} is {new}"

    def _results(self, most: int) -> tuple[str, str, str]:
        ended = [each["fields"].get("raises") or each["fields"].get("problem") for each in (self.old, self.new)]
        if any(ended) and ended[0] != ended[1]:
            old, new = (_cut(_outcome(each["fields"]), most) for each in (self.old, self.new))
            return "the outcome", old, new
        found = difference.first(self.old, self.new, self.tolerance)
        assert found
        part, inner = re.findall(r"\.(\w+)(.*)", found.where, re.DOTALL)[0]
        what = f"afterwards, argument {inner[1:]}" if part == "arguments" else part + inner if inner else _PARTS[part]
        old, new = described(found.old), described(found.new)
        alike = next((at for at, pair in enumerate(zip_longest(old, new)) if pair[0] != pair[1]), 0)
        if max(len(old), len(new)) > most and (skip := alike - most // 2) > 0:
            old, new = f"…{old[skip:]}", f"…{new[skip:]}"
        return _cut(what, most), _cut(old, most), _cut(new, most)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[-(most // 3) + 1 :]}"


def _outcome(fields: dict[str, Any]) -> str:
    if "problem" in fields:
        return f"that it {fields['problem']}" + (f" ({fields['why']})" if "why" in fields else "")
    if "raises" in fields:
        return str(fields["raises"])
    return described(fields["result"]) if "result" in fields else f"exit status {fields['status']}"


def described(value: Any, depth: int = 4) -> str:
    if not isinstance(value, dict):
        return ascii(value)
    kind = value["is"]
    if "text" in value:
        return {"str": "", "bytes": "b"}.get(kind, f"{kind} ") + ascii(value["text"])
    if not depth or len(value) == 1:
        return str(kind)
    if "pairs" in value:
        pairs = (": ".join(described(each, depth - 1) for each in pair) for pair in value["pairs"])
        return "{" + ", ".join(pairs) + "}"
    if "fields" in value:
        fields = value["fields"]
        shown = (f"{name}={described(each, depth - 1)}" for name, each in fields.items())
        return f"{kind}({described(fields['str()']) if 'str()' in fields else ', '.join(shown)})"
    opening, closing = _BRACKETS.get(kind) or (f"{kind}(", ")")
    return f"{opening}{', '.join(described(each, depth - 1) for each in value['items'])}{closing}"


def written(call: Call) -> str:
    """As Python. A step whose result only the next one uses is written within that one."""
    steps = call["steps"]
    if "command" in steps[0]:
        return f"the input {_argument(steps[0]['args'][0])}"
    statements: list[str] = []
    for step in steps:
        args = [_argument(each) for each in step["args"]]
        args += [f"{name}={_argument(each)}" for name, each in step["kwargs"].items()]
        if "get" in step:
            text = f"{args[0]}.{step['get']}"
        else:
            callee = _dotted(step["call"]) if "call" in step else f"{args.pop(0)}.{step['method']}"
            text = f"{callee}({', '.join(args)})"
        statements.append(text)
    for number, statement in enumerate(statements):
        mark = f"\0{number}\0"
        uses = sum(each.count(mark) for each in statements)
        inline = uses == 1 and mark in statements[number + 1]
        statements[number] = "" if inline else f"x{number + 1} = " * bool(uses) + statement
        statements[:] = (each.replace(mark, statement if inline else f"x{number + 1}") for each in statements[:])
    return "; ".join([*map(written, call.get("before", ())), *filter(None, statements)])


def _dotted(name: str) -> str:
    return name.replace(":", ".").rstrip(".")


def _argument(stored: Any) -> str:
    if isinstance(stored, list):
        return f"[{', '.join(map(_argument, stored))}]"
    if not isinstance(stored, dict):
        return ascii(stored)
    kind, content = next(iter(stored.items()))
    match kind:
        case "tuple":
            return f"({', '.join(map(_argument, content))}{',' * (len(content) == 1)})"
        case "dict":
            return "{" + ", ".join(": ".join(map(_argument, pair)) for pair in content) + "}"
        case "bytes":
            return f"b{content!a}"
        case "name":
            return _dotted(content)
        case "result":
            turns = (f".{turn}" if isinstance(turn, str) else ascii(turn) for turn in stored["path"])
            return f"\0{content}\0{''.join(turns)}"
        case "new":
            return f"{_dotted(content)}({', '.join(map(_argument, stored['args']))})"
        case "function" | "pickle":
            return ascii(stored["text"])[1:-1]
    return f"{kind}({_argument(content)})"

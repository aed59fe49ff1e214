"""Writes stored calls as a person would, in Python."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from referee.core.behaviour.calls import Call
from referee.core.behaviour.sequence_variation import Step, renumbered

_FILE_HELPER = """\
def file_with(content, name):
    with open(f"{tempfile.mkdtemp()}/{name}", "wb") as file:
        file.write(content)
    return file.name
"""


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[-(most // 3) + 1 :]}"


def call_text(call: Call) -> str:
    """Writes the call on one line, after those that come before it."""
    if "command" in call["steps"][0]:
        return f"the input {argument_text(call['steps'][0]['args'][0])}"
    script = CallScript.of(call, inline=True)
    return "; ".join([*map(call_text, call.get("before", ())), *script.setup, script.last])


@dataclass(frozen=True)
class CallScript:
    """A call as Python: the statements that make its arguments, and the call itself."""

    setup: list[str]
    last: str

    @classmethod
    def of(cls, call: Call, *, inline: bool = False) -> "CallScript":
        """With `inline`, a step whose result only the next one uses is written within that one."""
        steps = call["steps"]
        uses: list[int] = []

        def note(number: int) -> int:
            uses.append(number)
            return number

        renumbered(steps, note)
        statements = [step_text(step) for step in steps]
        setup = []
        for number in range(len(steps) - 1):
            statement, mark = statements[number], f"\0{number}\0"
            is_inlined = inline and uses.count(number) == 1 and mark in statements[number + 1]
            name = statement if is_inlined else f"x{number + 1}"
            statements = [text.replace(mark, name) for text in statements]
            if not is_inlined:
                setup.append(f"{name} = {statement}" if number in uses else statement)
        return cls(setup, statements[-1])


def runnable(call: Call, statements: Iterable[str], modules: Iterable[str] = ()) -> str:
    """Puts the imports that the call needs, and those of `modules`, in front of the statements."""
    steps = [step for made in (*call.get("before", ()), call) for step in made["steps"]]
    own = [step["call"].partition(":")[0] for step in steps if "call" in step]
    program = "\n".join(statements)
    if "io.StringIO(" in program or "io.BytesIO(" in program:
        own.insert(0, "io")
    if "file_with(" in program:
        own.insert(0, "tempfile")
        program = _FILE_HELPER + program
    return "".join(f"import {module}\n" for module in dict.fromkeys([*modules, *own])) + program


def step_text(step: Step) -> str:
    args = [argument_text(argument) for argument in step["args"]]
    args += [f"{name}={argument_text(argument)}" for name, argument in step["kwargs"].items()]
    if "get" in step:
        return f"{args[0]}.{step['get']}"
    callee = _dotted(step["call"]) if "call" in step else f"{args.pop(0)}.{step['method']}"
    return f"{callee}({', '.join(args)})"


def variable(name: str) -> dict[str, str]:
    """Gives a stored argument that is written as this variable."""
    return {"name": name}


def _dotted(name: str) -> str:
    return name.replace(":", ".").rstrip(".")


def argument_text(stored: Any) -> str:
    if isinstance(stored, list):
        return f"[{', '.join(map(argument_text, stored))}]"
    if isinstance(stored, float) and not math.isfinite(stored):
        return f"float('{stored}')"
    if not isinstance(stored, dict):
        return ascii(stored)
    kind, content = next(iter(stored.items()))
    match kind:
        case "tuple":
            return f"({argument_text(content[0])},)" if len(content) == 1 else f"({argument_text(content)[1:-1]})"
        case "dict":
            return "{" + ", ".join(": ".join(map(argument_text, pair)) for pair in content) + "}"
        case "bytes":
            return repr(content.encode("latin-1"))
        case "name":
            return _dotted(content)
        case "result":
            path = (f".{step}" if isinstance(step, str) else ascii(step) for step in stored["path"])
            return f"\0{content}\0{''.join(path)}"
        case "new":
            return f"{_dotted(content)}({', '.join(map(argument_text, stored['args']))})"
        case "file":
            return f"file_with({content.encode('latin-1')!r}, {stored['called']!r})"
        case "iterator":
            return f"iter({argument_text(content)})"
        case "stream":
            return f"io.{'StringIO' if isinstance(content, str) else 'BytesIO'}({argument_text(content)})"
        case "function" | "pickle":
            return ascii(stored["text"])[1:-1]
    return f"{kind}({argument_text(content)})"

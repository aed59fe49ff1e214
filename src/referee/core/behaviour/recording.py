"""Runs a command on the baseline, and keeps the calls that it makes into editable Python code."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from referee.configs.errors import SetupError
from referee.core.behaviour import injection, secret_stand_ins
from referee.core.behaviour.calls import Call
from referee.core.behaviour.injected.call_environment import temporary_folders
from referee.core.behaviour.injected.stored_arguments import ROOT, TEMPORARY
from referee.core.model.text import one_line, tail
from referee.core.system import progress
from referee.core.system.processes import Outcome, describe_exit
from referee.core.workspace import python_startup
from referee.core.workspace.shell import FIRST_RUN_TIMEOUT, Place

HOLDS_SECRET = "has a secret inside a pickled argument"
_TESTS = re.compile(r"(^|/)(tests?/|tests?\.py$|test_[^/]*$|conftest\.py$)|_test\.py$")
_NOT_THE_COMMANDS_OWN = {"_", "SHLVL", "PWD", "OLDPWD", "REFEREE_RUN", *python_startup.VARIABLES}


class Interpreter(BaseModel):
    """How the command ran Python. ROOT stands for the checkout, and a context is as in `injected.call_environment`."""

    executable: str
    path: list[str]
    context: dict[str, Any]
    """This is what the command changed before Python started."""
    modules: dict[str, dict[str, Any]]
    """These are the editable modules that it imported, each with the context of that import."""
    editable: list[str]


class Recording(BaseModel):
    interpreter: Interpreter
    calls: list[Call]
    """They are distinct and in order. Each has under `recorded` the fingerprints of how it turned out.

    Its `history` has the serial number, the process and the fingerprint of each step. That tells two steps that
    look alike from one step that two calls need.
    """
    left_out: dict[str, int]
    """This counts the calls that were not kept, by reason."""
    seconds: dict[str, float]
    """This is the time spent in each name, repeated calls and those left out included."""
    warnings: list[str]


def is_source(path: str) -> bool:
    return path.endswith(".py") and not _TESTS.search(path)


def record(place: Place, command: str, editable: Iterable[str]) -> Recording:
    """`editable` holds paths from the place's folder. Tests among them count as outside."""
    sources = [path for path in editable if is_source(path)]
    request = {
        "start": "recorder",
        "editable": sources,
        "temporary": str(place.temporary),
        "stand_ins": secret_stand_ins.for_secrets(),
    }
    timeout = place.shell.config.budget.run_timeout or FIRST_RUN_TIMEOUT
    with progress.ticking(lambda: f"recording calls: {_megabytes_recorded(place):.1f} MB so far"):
        outcome, folder = injection.run_hooked(place, command, request, timeout)
    lines = [
        {**line[0], "history": line[1]} if isinstance(line, list) else line
        for line in injection.read(folder, "*.calls")
    ]
    left_out: Counter[str] = Counter()
    seconds: dict[str, float] = {}
    for summary in (line for line in lines if "totals" in line):
        left_out.update(summary["left_out"])
        for name, (_, spent) in summary["totals"].items():
            seconds[name] = seconds.get(name, 0.0) + spent
    replacements = _stand_ins(lines)
    calls = _distinct_calls(lines, replacements, left_out)
    if not calls:
        why = _why_no_calls(place, outcome, lines, sources, left_out)
        output = "" if outcome.ok else "\n" + tail(outcome.stdout, outcome.stderr, limit=1500)
        raise SetupError(f"same_behaviour has nothing to compare: `{command}` {why}{output}")
    shown = one_line(command, 200)
    failed = f"`{shown}` {describe_exit(outcome)} while its calls were recorded, so some may be missing."
    return Recording(
        interpreter=Interpreter(**secret_stand_ins.applied(_interpreter(place, lines), replacements), editable=sources),
        calls=calls,
        left_out=left_out,
        seconds=seconds,
        warnings=[] if outcome.ok else [failed],
    )


def _megabytes_recorded(place: Place) -> float:
    return sum(file.stat().st_size for file in place.temporary.glob("*/*.calls")) / 1e6


def reasons(left_out: dict[str, int]) -> str:
    return "; ".join(f"{count:,} × {reason}" for reason, count in Counter(left_out).most_common())


def _stand_ins(lines: list[Any]) -> dict[str, str]:
    """The command may have loaded secrets of its own, from a .env file for instance."""
    variables = set()
    for line in lines:
        variables.update(line.get("environment", {}).items())
        for context in (line.get("context", {}), *line.get("modules", {}).values()):
            variables.update(context.get("env", {}).items())
    replacements = secret_stand_ins.for_secrets()
    for name, value in variables:
        if value and value != os.environ.get(name):
            replacements |= secret_stand_ins.for_secrets({name: value})
    return replacements


def _distinct_calls(lines: list[Any], replacements: dict[str, str], left_out: Counter[str]) -> list[Call]:
    calls: dict[str, Call] = {}
    for line in lines:
        if "steps" not in line:
            continue
        fingerprint, history = line.pop("recorded"), line.pop("history")
        try:
            call = secret_stand_ins.applied(line, replacements) if replacements else line
        except secret_stand_ins.HoldsSecret:
            left_out[HOLDS_SECRET] += 1
            continue
        calls.setdefault(json.dumps(call), call | {"recorded": [], "history": history})["recorded"].append(fingerprint)
    return list(calls.values())


def _interpreter(place: Place, lines: list[Any]) -> dict[str, Any]:
    root, temporary = str(place.folder.resolve()), str(place.temporary)

    def portable(text: str) -> str:
        return text.replace(temporary, TEMPORARY).replace(root, ROOT)

    processes = [line for line in lines if "executable" in line]
    main = max(processes, key=lambda process: len(process["modules"]))
    alike = [main, *(process for process in processes if process["executable"] == main["executable"])]
    path = dict.fromkeys(entry for process in alike for entry in process["path"] if temporary not in entry)
    modules: dict[str, Any] = {}
    for process in alike:
        modules |= {name: context for name, context in process["modules"].items() if name not in modules}
    changed = {
        name: main["environment"].get(name)
        for name in {*place.env, *main["environment"]} - _NOT_THE_COMMANDS_OWN
        if place.env.get(name) != main["environment"].get(name) and name.isidentifier()
    }
    context = {
        "env": {name: value and portable(value) for name, value in changed.items()},
        "cwd": portable(main["folder"]) if main["folder"].startswith((root, temporary)) else ROOT,
        "folders": temporary_folders([main["folder"], *filter(None, changed.values())], temporary),
    }
    # `uv run --with` deletes its environment at the end. The packages stay, and the path names them.
    is_gone = not os.path.exists(main["executable"]) or main["executable"].startswith(temporary)
    return {
        "executable": portable(main["real_executable"] if is_gone else main["executable"]),
        "path": [portable(entry) for entry in path],
        "context": context,
        "modules": modules,
    }


def _why_no_calls(place: Place, outcome: Outcome, lines: list[Any], sources: list[str], left_out: Counter[str]) -> str:
    if left_out:
        return (
            f"made only calls that are left out ({reasons(left_out)}). Record a command that calls the code directly."
        )
    if not outcome.ok:
        return f"{describe_exit(outcome)}."
    if not lines:
        return (
            "started no Python that the recorder could enter. That takes Python 3.8 or later, without -I, -E or -S, "
            "and scripts that keep what $PYTHONPATH holds. For other languages, give `command` and `inputs`."
        )
    root = place.folder.resolve()
    loaded = {module: file for line in lines for module, file in line.get("loaded", {}).items()}
    for module, file in loaded.items():
        has_source = any(f"/{path}".endswith((f"/{module}.py", f"/{module}/__init__.py")) for path in sources)
        if not file or not has_source or Path(file).is_relative_to(root):
            continue
        if Path(file).is_relative_to(place.shell.repository.root) or "-packages" in file:
            return f"imports {module} from {file}, not from the checkout. Set PYTHONPATH in the command."
    return "called no public function or class of an editable Python module. Check the command, and scope.edit."

"""Runs a command on the baseline, and keeps the calls that it makes into editable Python code."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from referee.configs.errors import SetupError
from referee.core.behaviour import injection
from referee.core.behaviour.calls import Call
from referee.core.behaviour.injected.arguments import ROOT
from referee.core.model.text import tail
from referee.core.system.processes import Outcome, describe_exit
from referee.core.workspace.shell import FIRST_RUN_TIMEOUT, Place

_TESTS = re.compile(r"(^|/)(tests?/|tests?\.py$|test_[^/]*$|conftest\.py$)|_test\.py$")
_SHELLS_OWN = {"_", "SHLVL", "PWD", "OLDPWD", "PYTHONPATH", "REFEREE_HOOK", "REFEREE_RUN"}


class Interpreter(BaseModel):
    """How the command ran Python. ROOT stands for the checkout."""

    executable: str
    folder: str
    path: list[str]
    environment: dict[str, str]
    """What the command added."""
    modules: list[str]
    """The editable ones that it imported."""


class Recording(BaseModel):
    interpreter: Interpreter
    calls: list[Call]
    """Distinct, in the order in which they were made."""
    left_out: dict[str, int]
    """How many calls were not kept, by reason."""
    totals: dict[str, tuple[int, float]]
    """For each name, how often it was called and the seconds that took, repeats and those left out included."""
    warnings: list[str]


def is_source(path: str) -> bool:
    return path.endswith(".py") and not _TESTS.search(path)


def record(place: Place, command: str, editable: Iterable[str]) -> Recording:
    """`editable` are paths from the place's folder. Tests among them count as outside."""
    sources = [path for path in editable if is_source(path)]
    request = {"start": "recorder", "editable": sources, "temporary": str(place.temporary.resolve())}
    timeout = place.shell.config.budget.run_timeout or FIRST_RUN_TIMEOUT
    outcome, folder = injection.run_hooked(place, command, request, timeout)
    lines = list(injection.read(folder, "*.calls"))
    left_out: Counter[str] = Counter()
    totals: dict[str, tuple[int, float]] = {}
    for line in (line for line in lines if "totals" in line):
        left_out.update(line["left_out"])
        for name, (count, seconds) in line["totals"].items():
            so_far = totals.get(name, (0, 0.0))
            totals[name] = so_far[0] + count, so_far[1] + seconds
    calls = list({json.dumps(line): line for line in lines if "steps" in line}.values())
    if not calls:
        why = _why_nothing(place, outcome, lines, sources, left_out)
        output = "" if outcome.ok else "\n" + tail(outcome.stdout, outcome.stderr, limit=1500)
        raise SetupError(f"same_behaviour has nothing to compare: `{command}` {why}{output}")
    failed = f"`{command}` {describe_exit(outcome)} while its calls were recorded, so some may be missing."
    return Recording(
        interpreter=_interpreter(place, lines),
        calls=calls,
        left_out=left_out,
        totals=totals,
        warnings=[] if outcome.ok else [failed],
    )


def reasons(left_out: dict[str, int]) -> str:
    return "; ".join(f"{count:,} × {reason}" for reason, count in Counter(left_out).most_common())


def _interpreter(place: Place, lines: list[Any]) -> Interpreter:
    root, temporary = str(place.folder.resolve()), str(place.temporary.resolve())
    contexts = [line for line in lines if "executable" in line]
    main = max(contexts, key=lambda context: len(context["modules"]))
    alike = [main, *(each for each in contexts if each["executable"] == main["executable"])]
    path = dict.fromkeys(entry for each in alike for entry in each["path"] if temporary not in entry)
    added = {
        name: value.replace(root, ROOT)
        for name, value in main["environment"].items()
        if place.env.get(name) != value and name not in _SHELLS_OWN and temporary not in value
    }
    folder = main["folder"]
    return Interpreter(
        executable=main["executable"].replace(root, ROOT),
        folder=folder.replace(root, ROOT) if folder.startswith(root) else ROOT,
        path=[entry.replace(root, ROOT) for entry in path],
        environment=added,
        modules=list(dict.fromkeys(module for each in alike for module in each["modules"])),
    )


def _why_nothing(place: Place, outcome: Outcome, lines: list[Any], sources: list[str], left_out: Counter[str]) -> str:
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
    for module, file in (each for line in lines for each in line.get("loaded", {}).items()):
        own = module.replace(".", "/")
        has_source = any(f"/{path}".endswith((f"/{own}.py", f"/{own}/__init__.py")) for path in sources)
        if not file or not has_source or "." in module or Path(file).is_relative_to(root):
            continue
        if Path(file).is_relative_to(place.shell.repository.root) or "-packages" in file:
            return f"imports {module} from {file}, not from the checkout. Set PYTHONPATH in the command."
    return "called no public function or class of an editable Python module. Check the command, and scope.edit."

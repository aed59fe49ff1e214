"""Set-ups that were written for pi-autoresearch or karpathy/autoresearch, taken over as they stand."""

import contextlib
import json
import re
import shlex
from pathlib import Path
from typing import Any, NamedTuple

from referee.configs.errors import SetupError
from referee.core.model.patterns import literal, matches
from referee.core.prepare.starters.project import Benchmark, Project, Starter

_NO_DIRECTION = "Nothing here says whether lower or higher is better: set metric.better."


class Layout(NamedTuple):
    measure: str
    checks: str
    prompt: str
    log: str
    config: str


_FOLDER = Layout(*(f".auto/{name}" for name in ("measure.sh", "checks.sh", "prompt.md", "log.jsonl", "config.json")))
_FLAT = Layout(*(f"autoresearch.{name}" for name in ("sh", "checks.sh", "md", "jsonl", "config.json")))


def pi(tree: Project, cwd: Path) -> Starter | None:
    """The set-up in the current folder, else in the root; either may point elsewhere with `workingDir`."""
    for folder in (cwd, tree.root):
        prefix = _prefix(tree, folder)
        settings = tree.table(prefix + _FOLDER.config) or tree.table(prefix + _FLAT.config)
        if isinstance(elsewhere := settings.get("workingDir"), str):
            prefix = _prefix(tree, folder / elsewhere)
        for layout in (_FOLDER, _FLAT):
            if tree.has(prefix + layout.measure):
                return _from_pi(tree, prefix, layout, settings.get("maxIterations"))
    return None


def _prefix(tree: Project, folder: Path) -> str:
    if not folder.resolve().is_relative_to(tree.root):
        raise SetupError(f"This set-up works in {folder}, outside the repository. Run `referee init` there.")
    return "".join(f"{part}/" for part in folder.resolve().relative_to(tree.root).parts)


def _from_pi(tree: Project, prefix: str, layout: Layout, trials: object) -> Starter:
    files = Layout(*(prefix + name for name in layout))
    prompt, logged = tree.text(files.prompt), _logged_config(tree.text(files.log))
    primary = re.search(r"\bPrimary\W+([\w.µμ-]+)(.*)", prompt)
    stated = primary and re.search(r"\b(lower|higher)\b", primary[2], re.I)
    name = logged.get("metricName") or (primary and primary[1])
    better = str(logged.get("bestDirection") or (stated and stated[1])).lower()
    heading = re.search(r"^# +(?:autoresearch:)?(.*\w.*)", prompt, re.I | re.M)
    goal = logged.get("name") or (heading and heading[1].strip())

    scripts = [path for path in (files.measure, files.checks) if tree.has(path)]
    carry = [path for path in scripts if path not in tree.committed]
    if carry and layout is _FOLDER:
        carry = [f"{prefix}.auto/"]  # the scripts may have helpers beside them
    edit = _listed_under("Files in Scope", prompt, tree, prefix)
    editable = [path for path in tree.files if matches(edit, path)]
    # "Off limits: the public API of x.py" must not take away a file that is in scope.
    fenced = _listed_under("Off Limits", prompt, tree, prefix) + tree.yardsticks()
    protect = [each for each in dict.fromkeys(fenced) if not any(matches([each], path) for path in editable)]
    enter = f"cd {shlex.quote(prefix)} && " if prefix else ""
    values = {
        "test": tree.has(files.checks) and f"{enter}bash {layout.checks}",
        "name": name and str(name),
        "better": better if better in ("lower", "higher") else None,
        "notes": tree.has(files.prompt) and files.prompt,
        "carry": carry,
        "edit": edit,
        "protect": [".auto/" if layout is _FOLDER else f"{literal(prefix)}autoresearch.*", *protect],
        **({"goal": str(goal)} if goal else {}),
        **({"trials": trials} if type(trials) is int and trials > 0 else {}),
    }
    to_do, benchmark = [_NO_DIRECTION] * (not values["better"]), Benchmark(f"{enter}bash {layout.measure}")
    return Starter("pi-autoresearch", "a pi-autoresearch set-up", values, to_do, [benchmark])


def _logged_config(log: str) -> dict[str, Any]:
    """The latest, since a session can be pointed at another metric."""
    found = {}
    for line in log.split("\n"):
        with contextlib.suppress(ValueError, RecursionError):
            if '"config"' in line and isinstance(entry := json.loads(line), dict) and entry.get("type") == "config":
                found = entry
    return found


def _listed_under(heading: str, prompt: str, tree: Project, prefix: str) -> list[str]:
    """The paths that the lines of a section start with, where the repository has them."""
    section = re.search(rf"^#+ *{heading}\b.*\n((?:(?!#).*\n?)*)", prompt, re.I | re.M)
    found = []
    for lead in re.findall(
        r"^[-*+|\d. \t]*((?:`[^`\n]+`[*, ]*(?:and )?)+|[\w./*-]+)", section[1] if section else "", re.M
    ):
        words = re.findall(r"`([^`]+)`", lead) or [lead.rstrip("*.")]
        found += [prefix + word.removeprefix("./") for word in words if re.fullmatch(r"(?!.*\.\.)[\w ./*@+-]+", word)]
    return [path for path in dict.fromkeys(found) if any(matches([path], file) for file in tree.files)]


def karpathy(tree: Project) -> Starter | None:
    if not (tree.has("train.py") and tree.has("program.md")):
        return None
    program = tree.text("program.md")
    # A fork that optimizes something else says so where it tells the agent how to read the log.
    grepped = re.search(r"""grep ["']\^(\w+):""", program)
    name = grepped[1] if grepped else "val_bpb"
    if name not in program + tree.text("train.py"):
        return None
    stated = re.search(rf"\b(low|high)est\W+{name}\b", program, re.I)
    better = f"{stated[1].lower()}er" if stated else "lower" if name == "val_bpb" else None
    values = {
        "goal": f"Improve {name} by editing train.py",
        "name": name,
        "better": better,
        "uv": tree.has("pyproject.toml"),
        "locked": "uv.lock" in tree.committed,
        "edit": ["train.py"],
        "protect": ["prepare.py"] * tree.has("prepare.py"),
    }
    benchmark = Benchmark(f"{'uv run --no-sync' if values['uv'] else 'python3'} train.py", ["train.py"])
    return Starter(
        "autoresearch", "a karpathy/autoresearch set-up", values, [_NO_DIRECTION] * (not better), [benchmark]
    )

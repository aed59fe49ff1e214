"""The starters that adopt an existing set-up for pi-autoresearch or karpathy/autoresearch, without changing it."""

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


class _PiLayout(NamedTuple):
    """The names of pi-autoresearch's files."""

    measure: str
    checks: str
    prompt: str
    log: str
    config: str


_FOLDER = _PiLayout(".auto/measure.sh", ".auto/checks.sh", ".auto/prompt.md", ".auto/log.jsonl", ".auto/config.json")
_FLAT = _PiLayout(
    "autoresearch.sh", "autoresearch.checks.sh", "autoresearch.md", "autoresearch.jsonl", "autoresearch.config.json"
)
# What a line of a Markdown list or table starts with: some names in backticks, or one bare path.
_LEADING_PATHS = re.compile(r"^[-*+|\d. \t]*((?:`[^`\n]+`[*, ]*(?:and )?)+|[\w./*-]+)", re.M)


def recognise_pi(project: Project, cwd: Path) -> Starter | None:
    """Look for a set-up in the current folder, then in the root. Either may point elsewhere with `workingDir`."""
    for folder in (cwd, project.root):
        prefix = _prefix(project, folder)
        settings = project.table(prefix + _FOLDER.config) or project.table(prefix + _FLAT.config)
        working_dir = settings.get("workingDir")
        if isinstance(working_dir, str):
            prefix = _prefix(project, folder / working_dir)
        for layout in (_FOLDER, _FLAT):
            if project.has(prefix + layout.measure):
                return _from_pi(project, prefix, layout, settings.get("maxIterations"))
    return None


def _prefix(project: Project, folder: Path) -> str:
    """Return the folder's path in the repository with a trailing slash, or "" for the root."""
    if not folder.resolve().is_relative_to(project.root):
        raise SetupError(f"This set-up works in {folder}, outside the repository. Run `referee init` there.")
    return "".join(f"{part}/" for part in folder.resolve().relative_to(project.root).parts)


def _from_pi(project: Project, prefix: str, layout: _PiLayout, trials: object) -> Starter:
    files = _PiLayout(*(prefix + name for name in layout))
    prompt = project.text(files.prompt)
    logged = _logged_config(project.text(files.log))
    name, better = _pi_metric(prompt, logged)

    scripts = [path for path in (files.measure, files.checks) if project.has(path)]
    carry = [path for path in scripts if path not in project.committed]
    if carry and layout is _FOLDER:
        carry = [f"{prefix}.auto/"]  # the scripts may have helpers beside them

    edit = _listed_under("Files in Scope", prompt, project, prefix)
    editable_files = [path for path in project.files if matches(edit, path)]
    protect = [".auto/" if layout is _FOLDER else f"{literal(prefix)}autoresearch.*"]
    off_limits = _listed_under("Off Limits", prompt, project, prefix) + project.patterns_to_protect()
    for pattern in dict.fromkeys(off_limits):
        # "Off limits: the public API of x.py" must not take away a file that is in scope.
        if not any(matches([pattern], path) for path in editable_files):
            protect.append(pattern)

    change_folder = f"cd {shlex.quote(prefix)} && " if prefix else ""
    values: dict[str, Any] = {
        "test": f"{change_folder}bash {layout.checks}" if project.has(files.checks) else None,
        "name": name,
        "better": better,
        "notes": files.prompt if project.has(files.prompt) else None,
        "carry": carry,
        "edit": edit,
        "protect": protect,
    }
    heading = re.search(r"^# +(?:autoresearch:)?(.*\w.*)", prompt, re.I | re.M)
    if logged.get("name"):
        values["goal"] = str(logged["name"])
    elif heading:
        values["goal"] = heading[1].strip()
    if type(trials) is int and trials > 0:
        values["trials"] = trials
    to_do = [] if better else [_NO_DIRECTION]
    benchmark = Benchmark(f"{change_folder}bash {layout.measure}")
    return Starter("pi-autoresearch", "a pi-autoresearch set-up", values, to_do, [benchmark])


def _pi_metric(prompt: str, logged: dict[str, Any]) -> tuple[str | None, str | None]:
    """Return the metric's name and direction, from the log or else from the prompt's "Primary" line."""
    name, direction = logged.get("metricName"), logged.get("bestDirection")
    if primary := re.search(r"\bPrimary\W+([\w.µμ-]+)(.*)", prompt):
        name = name or primary[1]
        if stated := re.search(r"\b(lower|higher)\b", primary[2], re.I):
            direction = direction or stated[1]
    better = str(direction).lower()
    return (str(name) if name else None), (better if better in ("lower", "higher") else None)


def _logged_config(log: str) -> dict[str, Any]:
    """Return the log's last config entry, since a session can switch to another metric."""
    config = {}
    for line in log.split("\n"):
        if '"config"' not in line:
            continue
        with contextlib.suppress(ValueError, RecursionError):
            entry = json.loads(line)
            if isinstance(entry, dict) and entry.get("type") == "config":
                config = entry
    return config


def _listed_under(heading: str, prompt: str, project: Project, prefix: str) -> list[str]:
    """Return the paths that start the lines of one section of the prompt, if the repository has them."""
    section = re.search(rf"^#+ *{heading}\b.*\n((?:(?!#).*\n?)*)", prompt, re.I | re.M)
    if not section:
        return []
    paths = []
    for line_start in _LEADING_PATHS.findall(section[1]):
        for word in re.findall(r"`([^`]+)`", line_start) or [line_start.rstrip("*.")]:
            if ".." not in word and re.fullmatch(r"[\w ./*@+-]+", word):
                paths.append(prefix + word.removeprefix("./"))
    return [path for path in dict.fromkeys(paths) if any(matches([path], file) for file in project.files)]


def recognise_karpathy(project: Project) -> Starter | None:
    if not (project.has("train.py") and project.has("program.md")):
        return None
    program = project.text("program.md")
    # A fork that optimizes something else says so where it tells the agent how to read the log.
    grepped = re.search(r"""grep ["']\^(\w+):""", program)
    name = grepped[1] if grepped else "val_bpb"
    if name not in program + project.text("train.py"):
        return None
    better = "lower" if name == "val_bpb" else None
    if stated := re.search(rf"\b(low|high)est\W+{name}\b", program, re.I):
        better = f"{stated[1].lower()}er"
    values = {
        "goal": f"Improve {name} by editing train.py",
        "name": name,
        "better": better,
        "uv": project.has("pyproject.toml"),
        "locked": "uv.lock" in project.committed,
        "edit": ["train.py"],
        "protect": ["prepare.py"] if project.has("prepare.py") else [],
    }
    benchmark = Benchmark(f"{'uv run --no-sync' if values['uv'] else 'python3'} train.py", ["train.py"])
    to_do = [] if better else [_NO_DIRECTION]
    return Starter("autoresearch", "a karpathy/autoresearch set-up", values, to_do, [benchmark])

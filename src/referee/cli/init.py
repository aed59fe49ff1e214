"""`referee init`."""

import os
from pathlib import Path

from referee.configs.errors import SetupError

SCHEMA = "referee.schema.json"
MODELINE = f"# yaml-language-server: $schema={SCHEMA}"
SKILL = ".claude/skills/autoresearch/SKILL.md"


def init(*, skill: bool = False, schema: bool = False) -> int:
    """Write a first referee.yaml for the project that you are in. Overwrites nothing.

    Parameters
    ----------
    skill
        Also install the /autoresearch skill for Claude Code, in .claude/skills.
    schema
        Also write referee.schema.json, for completion and checks in an editor.
    """
    from referee.configs import loader
    from referee.core.prepare import starters
    from referee.core.system.git import Repository

    cwd = Path.cwd()
    repository = Repository.open(cwd)
    root = repository.root
    if root == repository.git_dir:
        raise SetupError(f"{root} has no working tree. Run `referee init` in a checkout.")
    existing = loader.find(cwd)
    if not existing or existing.parent != cwd:
        tree, starter = starters.choose(starters.Project(repository), cwd)
        if existing and not existing.is_relative_to(tree.root) and not (skill or schema):
            existing = None  # that one is for another project, further up
    if existing and not (skill or schema):
        raise SetupError(
            f"{_shown(existing)} already exists, and is left as it is. "
            "See its plan with `referee run --dry-run`, or move it away to start afresh."
        )
    steps = []
    if existing:
        print(f"Left {_shown(existing)} as it is.")
        if schema and b"$schema=" not in existing.read_bytes():
            steps.append(f"Make this the first line of {_shown(existing)}: {MODELINE}")
    else:
        text = starters.render(starter, tree, MODELINE if schema else None)
        _write(tree.root / "referee.yaml", text.encode(), f" for {starter.title}")
        steps += starters.advice(starter, tree)
        steps += [
            "See the plan: referee run --dry-run",
            "Start a series: referee run --agent claude (or --model, --proposer, --patches)",
        ]
    if schema:
        _write((existing.parent if existing else tree.root) / SCHEMA, (starters.SHIPPED / SCHEMA).read_bytes())
    if skill:
        _write(root / SKILL, (starters.SHIPPED / "skill/SKILL.md").read_bytes())
        steps.append("In Claude Code, type /autoresearch and your goal.")
    if steps:
        print("\nNext:", *(f"  {number}. {step}" for number, step in enumerate(steps, 1)), sep="\n")
    return 0


def _write(path: Path, content: bytes, purpose: str = "") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        same = path.is_file() and path.read_bytes() == content
        print(f"{_shown(path)} is up to date." if same else f"Left {_shown(path)} as it is; delete it for a new one.")
    else:
        print(f"Wrote {_shown(path)}{purpose}.")


def _shown(path: Path) -> str:
    return os.path.relpath(path)

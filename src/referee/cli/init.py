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
    wants_extras = skill or schema
    existing = loader.find(cwd)
    if not existing or existing.parent != cwd:
        project, starter = starters.choose(starters.Project(repository), cwd)
        if existing and not existing.is_relative_to(project.root) and not wants_extras:
            existing = None  # That config belongs to another project, further up.
    if existing and not wants_extras:
        raise SetupError(
            f"{_relative(existing)} already exists, and is left as it is. "
            "See its plan with `referee run --dry-run`, or move it away to start again."
        )
    steps = []
    if existing:
        print(f"Left {_relative(existing)} as it is.")
        if schema and b"$schema=" not in existing.read_bytes():
            steps.append(f"Make this the first line of {_relative(existing)}: {MODELINE}")
    else:
        text = starters.render(starter, project, MODELINE if schema else None)
        _write_new(project.root / "referee.yaml", text.encode(), f" for {starter.title}")
        for name, content in starter.files.items():
            _write_new(project.root / name, content.encode())
        steps += starters.advice(starter, project)
        steps += [
            "See the plan: referee run --dry-run",
            "Start a series: referee run --agent claude (or --model, --proposer, --patches)",
        ]
    if schema:
        config_folder = existing.parent if existing else project.root
        _write_new(config_folder / SCHEMA, (starters.SHIPPED / SCHEMA).read_bytes())
    if skill:
        _write_new(root / SKILL, (starters.SHIPPED / "skill/SKILL.md").read_bytes())
        steps.append("In Claude Code, type /autoresearch and your goal.")
    if steps:
        print("\nNext:")
        for number, step in enumerate(steps, 1):
            print(f"  {number}. {step}")
    return 0


def _write_new(path: Path, content: bytes, purpose: str = "") -> None:
    """Write a file unless it exists, and tell the user which of the two happened."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        if path.is_file() and path.read_bytes() == content:
            print(f"{_relative(path)} is up to date.")
        else:
            print(f"Left {_relative(path)} as it is; delete it for a new one.")
    else:
        print(f"Wrote {_relative(path)}{purpose}.")


def _relative(path: Path) -> str:
    return os.path.relpath(path)

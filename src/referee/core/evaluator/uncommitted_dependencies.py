"""Uncommitted dependencies, such as node_modules, which a command that works in the user's tree expects."""

import os
import posixpath
import re
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.evaluator import command_parsing, scope
from referee.core.model.patterns import is_under
from referee.core.system.git import Repository

# The manifest, the folder beside it, and the commands that read that folder.
_INSTALLED = (
    ("package.json", "node_modules", re.compile(r"\b(node|np[mx]|pnp[mx]|yarn|bunx?|eslint|tsx|jest|vitest)(\b|_)")),
    ("mix.exs", "deps", re.compile(r"\bmix\b")),
)
# With --yes or --package the user has asked for a download, and with --no there is none.
_NPX = re.compile(r"(?:^|[;&|(]|\s)npx +(?:(?:--quiet|--silent|-q) +)*(@?\w[\w./-]*)", re.M)


def with_installed(config: Config, repository: Repository, baseline: str) -> tuple[Config, list[str]]:
    """Gives the config with those folders carried, and notes that say so. A `setup` is left to install its own."""
    if config.setup:
        return config, []
    files, root = repository.files(baseline), repository.root
    commands = scope.evaluator_commands(config)
    if config.service:
        commands.append(config.service.start)
    shell_text = "\n".join([*commands, *_shell_scripts(commands, root / config.workdir)])
    carry, notes = list(config.carry), []
    for folder in _folders_in_use(shell_text, files, config.workdir):
        is_committed = any(is_under(path, folder) for path in files)
        is_carried = any(is_under(folder, carried) for carried in carry)
        if is_committed or is_carried or not (root / folder).is_dir():
            continue
        if link := _link_to_source(root / folder, root):
            notes.append(
                f"{link} links to your own tree, so {folder} is not copied into the checkouts. "
                "Install it there with `setup`, such as --setup 'npm ci'."
            )
        else:
            carry.append(folder)
            notes.append(f"{folder} is not committed, so it is copied into each checkout. A `setup` replaces that.")
    if not any(path.startswith(("node_modules/", f"{config.workdir}/node_modules/")) for path in files):
        modules = [root / path for path in carry if posixpath.basename(path) == "node_modules"]
        _refuse_downloads("\n".join(commands), modules)
    return config.model_copy(update={"carry": carry}), notes


def _folders_in_use(shell_text: str, files: Collection[str], workdir: str) -> Iterator[str]:
    """Gives the dependency folders that the commands would read: those above or below workdir, not its siblings'."""
    for manifest, name, readers in _INSTALLED:
        if not readers.search(shell_text):
            continue
        projects = {"", *(posixpath.dirname(path) for path in files if posixpath.basename(path) == manifest)}
        yield from sorted(
            posixpath.join(project, name)
            for project in projects
            if Path(project).is_relative_to(workdir) or Path(workdir).is_relative_to(project)
        )


def _shell_scripts(commands: list[str], root: Path) -> Iterator[str]:
    for word in {word for command in commands for word in command_parsing.words_of(command)}:
        if word.endswith((".sh", ".bash")) and os.path.isfile(root / word):
            with (root / word).open("rb") as file:
                yield file.read(100_000).decode(errors="replace")


def _link_to_source(folder: Path, root: Path) -> str | None:
    """Finds a link to a workspace's own package. A copy of it would be the user's code, whatever the checkout holds."""
    for entry in (*folder.glob("*"), *folder.glob("@*/*")):
        target = entry.resolve() if entry.is_symlink() else None
        if target and target.is_relative_to(root) and folder.name not in target.relative_to(root).parts:
            return entry.relative_to(root).as_posix()
    return None


def _refuse_downloads(text: str, modules: list[Path]) -> None:
    """With no terminal to ask on, npx fetches a missing tool without asking."""
    for tool in _NPX.findall(text):
        local = any((folder / ".bin" / tool).exists() or (folder / tool).exists() for folder in modules)
        if not local and not _is_global(tool):
            raise SetupError(
                f"`npx {tool}` would download {tool}, since Referee's checkouts would not have it. Run `npm install` "
                f"first, or give --setup 'npm ci'. To allow the download, write `npx --yes {tool}`."
            )


def _is_global(tool: str) -> bool:
    """`npm install -g` leaves a link in <prefix>/bin to <prefix>/lib/node_modules."""
    program = shutil.which(tool)
    return program is not None and "/lib/node_modules/" in os.path.realpath(program)

"""What a dry run can foresee without running anything: missing programs and scripts, and patterns that match nothing.

All are warnings, since a set-up may install or generate what is missing now.
"""

import os
import posixpath
import re
import shutil
from collections.abc import Iterator

from referee.configs.schema import Config
from referee.core.evaluator import command_parsing, scope
from referee.core.evaluator.definition import Evaluator
from referee.core.evaluator.uncommitted_files import is_in_checkout, not_committed
from referee.core.model.patterns import matches
from referee.core.system.git import Repository

_SCRIPT = re.compile(r".*\.(py|[cm]?[jt]s|sh|bash|rb|pl|php|lua|jl|R|exs)")


def warnings(evaluator: Evaluator, repository: Repository) -> list[str]:
    config = evaluator.config
    commands = scope.evaluator_commands(config)
    if config.service:
        commands.append(config.service.start)
    if config.profile_command:
        commands.append(config.profile_command)
    files = repository.files(evaluator.baseline)
    sources = scope.Sources(repository, files, config.carry, config.workdir)
    messages = [
        *_programs(config, commands),
        *_scripts(config, [*commands, *_package_scripts(commands, sources)], repository, files),
        *_patterns(config, files),
    ]
    return list(dict.fromkeys(messages))


def _package_scripts(commands: list[str], sources: scope.Sources) -> Iterator[str]:
    for command in commands:
        for simple_command in command_parsing.simple_commands(command):
            words = command_parsing.unprefixed(simple_command)
            script = sources.package_script(words) if words else None
            if script:
                yield script


def _programs(config: Config, commands: list[str]) -> Iterator[str]:
    setup = config.setup or ""
    installed = set(command_parsing.words_of(setup)) - set(command_parsing.from_path(setup))
    for command in commands:
        for program in command_parsing.from_path(command):
            if program not in installed and not shutil.which(program):
                yield f"{program} is not on the PATH. Install it, or change the commands that use it."


class _Absent:
    """Contains the paths inside the repository that a checkout would lack."""

    def __init__(self, present: list[str]) -> None:
        self.present = present

    def __contains__(self, path: object) -> bool:
        name = str(path)
        is_plain_path = len(name) < 200 and bool(re.fullmatch(r"(?!/|\.\.|\.$)[\w ./@+-]+", name))
        return is_plain_path and not is_in_checkout(name, self.present)


def _scripts(
    config: Config, commands: list[str], repository: Repository, files: dict[str, tuple[str, str]]
) -> Iterator[str]:
    absent, folders = _Absent([*files, *config.carry]), set(map(posixpath.dirname, files))
    text = "\n".join(commands)
    for command in commands:
        for path in command_parsing.executed(command, absent, config.workdir):
            name = posixpath.basename(path)
            # `python -m pytest` may stand for pytest.py, and `make` for several files.
            if name not in command or (
                name in command_parsing.MAKEFILES and name not in command_parsing.words_of(command)
            ):
                continue
            if config.setup and command != config.setup and name in config.setup:
                continue
            if (config.setup or "&&" in command) and repository.run("check-ignore", "--", path, check=False):
                continue  # taken for a product of the build
            if os.path.isfile(repository.root / path) and (
                _SCRIPT.fullmatch(path) or posixpath.dirname(path) in folders
            ):
                yield not_committed(path)
            elif _SCRIPT.fullmatch(path) and not re.search(rf">\s*\S*{re.escape(name)}", text):
                yield _nowhere(path, config.workdir, files)


def _nowhere(path: str, workdir: str, files: dict[str, tuple[str, str]]) -> str:
    message = f"There is no {path} in the commit."
    ending = f"/{posixpath.relpath(path, workdir or '.')}"
    for file in files:
        if f"/{file}".endswith(ending):
            folder = f"/{file}".removesuffix(ending).lstrip("/") or "."
            return f"{message} Commands run in {workdir or 'the root'}; did you mean `workdir: {folder}`?"
    return message


def _patterns(config: Config, files: dict[str, tuple[str, str]]) -> Iterator[str]:
    paths = [*files, *config.carry, *(f"{carried}/" for carried in config.carry)]
    for key, patterns in config.scope.model_dump(exclude={"markers"}).items():
        for pattern in patterns:
            inside_carried = any(pattern.lstrip("/").startswith(f"{carried}/") for carried in config.carry)
            if not (pattern.startswith("!") or inside_carried or any(matches([pattern], path) for path in paths)):
                yield f"scope.{key}: {pattern} matches no committed file."

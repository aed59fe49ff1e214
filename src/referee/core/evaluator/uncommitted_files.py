"""Files that a command needs and that are only in the user's tree."""

import posixpath
import re

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.evaluator import command_parsing, scope
from referee.core.model.patterns import is_under
from referee.core.system.git import Repository

_ABSENCE = re.compile(
    r"no such|not ?found|ENOENT|not exist|doesn't exist|missing|no rule to make|no module named"
    r"|(can(no|')t|could ?n[o']t|unable to|failed to) (open|find|read|access|stat|load|locate|resolve)",
    re.IGNORECASE,
)


def is_in_checkout(path: str, present: list[str]) -> bool:
    """Whether the path is one of those present, lies under one, or is a folder that holds one."""
    return any(is_under(path, other) or is_under(other, path) for other in present)


class _Uncommitted:
    """Contains the files that are in the user's tree, and would not be in a checkout."""

    def __init__(self, config: Config, repository: Repository, baseline: str) -> None:
        self.root = repository.root
        self.present = [*repository.files(baseline), *config.carry]

    def __contains__(self, path: object) -> bool:
        name = str(path)
        if name.startswith(("/", ".git/", "..")) or name in (".", ".git") or len(name) > 200:
            return False
        return not is_in_checkout(name, self.present) and (self.root / name).exists()


def not_committed(path: str) -> str:
    return f"{path} is not committed, so Referee's checkouts lack it. Commit it, or list it under `carry`."


def blamed(config: Config, repository: Repository, baseline: str, output: str) -> str | None:
    """Finds the uncommitted path that a failed command says it lacks.

    A mere mention is not enough: the user's tree also has `target` and `.venv`, which a checkout makes for itself.
    """
    uncommitted = _Uncommitted(config, repository, baseline)
    for line in filter(_ABSENCE.search, re.sub(r"/\S*/trials/[abc]/", "", output).splitlines()):
        # The program that complains comes first, and what it lacks last. `target` is also a word of English.
        complaint = re.sub(r"^\S+: (?!no such|not found)|(?<![/'`\"])\btarget\b(?![/:])", "", line, flags=re.I)
        words = [word.strip("`‘’:,").rstrip(".") for word in reversed(command_parsing.words_of(complaint))]
        words += [f"{name.replace('.', '/')}.py" for name in re.findall(r"No module named '?([\w.]+)", line)]
        paths = (posixpath.normpath(posixpath.join(folder, word)) for word in words for folder in (config.workdir, ""))
        for path in paths:
            if path in uncommitted:
                return path
    return None


def require_scripts(config: Config, repository: Repository, baseline: str) -> None:
    uncommitted = _Uncommitted(config, repository, baseline)
    for command in scope.evaluator_commands(config):
        # After another program, the script may be one that the command has just built.
        if "&&" in command or ";" in command:
            continue
        if missing := command_parsing.executed(command, uncommitted, config.workdir):
            raise SetupError(not_committed(missing[0]))

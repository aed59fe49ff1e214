"""What belongs to the held-out workloads alone, and so must not be named to a proposer."""

import posixpath
import re

from referee.core.evaluator import command_parsing
from referee.core.evaluator.definition import Evaluator
from referee.core.evaluator.scope import evaluator_commands
from referee.core.model.patterns import matches
from referee.core.system.git import SUBMODULE, Repository

MASK = "[withheld]"
_PATH = re.compile(r"[\w./*-]*[\w/*]")


class HeldOut:
    def __init__(self, evaluator: Evaluator, repository: Repository) -> None:
        metric, self._scope = evaluator.config.metric, evaluator.scope
        hidden, public = list(metric.workloads(held_out=True).values()), evaluator_commands(evaluator.config)
        for command in hidden:
            public.remove(command)
        self._public = _paths(public, evaluator, repository) if hidden else set()
        self._paths = _paths(hidden, evaluator, repository) - self._public if hidden else set()
        names = metric.held_out if isinstance(metric.held_out, dict) else ()
        known = "\n".join([*public, *metric.workloads(), *self._scope.edit, metric.name or ""])
        others = repository.files(evaluator.baseline).keys() - self._paths if self._paths else ()
        alone = {name for name in map(posixpath.basename, self._paths) if "." in name}
        alone -= set(map(posixpath.basename, others))
        texts = (*hidden, *names, *self._paths, *alone, *(pattern.strip("/") for pattern in self._scope.hide))
        patterns = (_whole(text) for text in sorted(set(texts), key=len, reverse=True) if re.search(r"\w", text))
        self._secret = "|".join(pattern for pattern in patterns if not re.search(pattern, known))

    def owns(self, pattern: str) -> bool:
        """Whether a path or a pattern is hidden, or covers a held-out file and nothing that another command uses."""
        if pattern in self._scope.hide or self._hides(pattern):
            return True
        covers = [any(matches([pattern], path) for path in paths) for paths in (self._paths, self._public)]
        return covers == [True, False]

    def named_in(self, text: str) -> bool:
        return self.masked(text) != text

    def masked(self, text: str) -> str:
        """For text that Referee did not write, such as the goal, the notes and a command's output."""
        if self._secret:
            text = re.sub(rf"(?:{self._secret})(?:/[\w./-]*[\w/]|/)?", MASK, text)
        if self._scope.hide:
            text = _PATH.sub(lambda word: MASK if self._hides(word[0]) else word[0], text)
        return text

    def _hides(self, path: str) -> bool:
        return len(path) < 1000 and self._scope.hides(path.removeprefix("./").lstrip("/"))


def _whole(text: str) -> str:
    return r"(?<![\w-])" + r"\s+".join(map(re.escape, text.split())) + r"(?![\w-])"


def _paths(run: list[str], evaluator: Evaluator, repository: Repository) -> set[str]:
    """The files and folders that the commands, and the shell scripts that they run, name."""
    files = repository.files(evaluator.baseline)

    def read(path: str) -> str:
        return repository.blob(files[path][1])[:100_000].decode(errors="replace") if files[path][0] != SUBMODULE else ""

    scripts = {script for command in run for script in command_parsing.scripts(command, files, read)}
    words = {posixpath.normpath(word) for command in run for word in command_parsing.words_of(command)}
    there = {*files, *map(posixpath.dirname, files), *evaluator.config.carry}
    named = {word for word in words if word in there or ("/" in word and re.search(r"[A-Za-z]", word))}
    return scripts | named

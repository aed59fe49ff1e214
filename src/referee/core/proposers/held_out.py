"""Keeps the held-out workloads' commands, names and files out of everything that a proposer reads."""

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
    """Knows which texts and paths belong to the held-out workloads alone, and masks them."""

    def __init__(self, evaluator: Evaluator, repository: Repository) -> None:
        metric = evaluator.config.metric
        self._scope = evaluator.scope
        private_commands = list(metric.workloads(held_out=True).values())
        public_commands = evaluator_commands(evaluator.config)
        for command in private_commands:
            public_commands.remove(command)

        self._public_paths: set[str] = set()
        self._private_paths: set[str] = set()
        if private_commands:
            self._public_paths = _paths_named_by(public_commands, evaluator, repository)
            self._private_paths = _paths_named_by(private_commands, evaluator, repository) - self._public_paths

        private_texts = {*private_commands, *self._private_paths}
        private_texts |= _unique_file_names(self._private_paths, evaluator, repository)
        private_texts |= {pattern.strip("/") for pattern in self._scope.hide}
        if isinstance(metric.held_out, dict):
            private_texts |= metric.held_out.keys()
        public_text = "\n".join([*public_commands, *metric.workloads(), *self._scope.edit, metric.name or ""])
        self._private_pattern = _pattern_for(private_texts, unless_in=public_text)

    def owns(self, pattern: str) -> bool:
        """Tell whether a path or pattern is hidden, or covers a held-out file and nothing that other commands use."""
        if pattern in self._scope.hide or self._is_hidden(pattern):
            return True
        covers_private = any(matches([pattern], path) for path in self._private_paths)
        covers_public = any(matches([pattern], path) for path in self._public_paths)
        return covers_private and not covers_public

    def named_in(self, text: str) -> bool:
        return self.masked(text) != text

    def masked(self, text: str) -> str:
        """Mask text that Referee did not write, such as the goal, the notes and a command's output."""
        if self._private_pattern:
            text = re.sub(rf"(?:{self._private_pattern})(?:/[\w./-]*[\w/]|/)?", MASK, text)
        if self._scope.hide:
            text = _PATH.sub(lambda match: MASK if self._is_hidden(match[0]) else match[0], text)
        return text

    def _is_hidden(self, path: str) -> bool:
        return len(path) < 1000 and self._scope.hides(path.removeprefix("./").lstrip("/"))


def _pattern_for(texts: set[str], *, unless_in: str) -> str:
    """Build a regular expression that matches any of the texts as whole words, trying the longest first."""
    patterns = []
    for text in sorted(texts, key=len, reverse=True):
        pattern = r"(?<![\w-])" + r"\s+".join(map(re.escape, text.split())) + r"(?![\w-])"
        if re.search(r"\w", text) and not re.search(pattern, unless_in):
            patterns.append(pattern)
    return "|".join(patterns)


def _unique_file_names(paths: set[str], evaluator: Evaluator, repository: Repository) -> set[str]:
    """Return the file names among the paths that no other file has, since those give a path away by themselves."""
    if not paths:
        return set()
    other_paths = repository.files(evaluator.baseline).keys() - paths
    names = {name for name in map(posixpath.basename, paths) if "." in name}
    return names - set(map(posixpath.basename, other_paths))


def _paths_named_by(commands: list[str], evaluator: Evaluator, repository: Repository) -> set[str]:
    """Find the files and folders that the commands name, or that the shell scripts which they run do."""
    files = repository.files(evaluator.baseline)

    def read(path: str) -> str:
        mode, blob = files[path]
        return "" if mode == SUBMODULE else repository.blob(blob)[:100_000].decode(errors="replace")

    existing = {*files, *map(posixpath.dirname, files), *evaluator.config.carry}
    paths: set[str] = set()
    for command in commands:
        paths.update(command_parsing.scripts(command, files, read))
        for word in map(posixpath.normpath, command_parsing.words_of(command)):
            looks_like_path = "/" in word and re.search(r"[A-Za-z]", word)
            if word in existing or looks_like_path:
                paths.add(word)
    return paths

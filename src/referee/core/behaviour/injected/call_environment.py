"""The environment variables and the folder that a call had, so that a test suite's redirections hold in a replay.

A context is a mapping with any of `env` (None for a variable that was removed), `cwd`, and `folders` (the temporary
ones that these name). It holds only what differed from the start of the process.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any

from referee.core.behaviour.injected.stored_arguments import ROOT, TEMPORARY

_CHANGES_WITH_EVERY_TEST = ("PYTEST_", "COV_CORE_")


class ContextRecorder:
    def __init__(self, root: str, temporary: str) -> None:
        self.root, self.temporary = root, temporary
        self.start_variables, self.start_folder = dict(os.environ), os.getcwd()
        self._state: Any = None
        self._context: dict[str, Any] = {}

    def current(self) -> dict[str, Any]:
        variables = getattr(os.environ, "_data", os.environ)  # the raw mapping compares a hundred times faster
        if self._state != (variables, os.getcwd()):
            self._state = dict(variables), os.getcwd()
            self._context = self._difference()
        return self._context

    def _difference(self) -> dict[str, Any]:
        changed = {
            name: os.environ.get(name)
            for name in sorted({*self.start_variables, *os.environ})
            if os.environ.get(name) != self.start_variables.get(name) and not name.startswith(_CHANGES_WITH_EVERY_TEST)
        }
        cwd = os.getcwd() if os.getcwd() != self.start_folder else ""
        folders = temporary_folders([cwd, *filter(None, changed.values())], self.temporary)
        context = {
            "env": {name: value and self._portable(value) for name, value in changed.items()},
            "cwd": self._portable(cwd),
            "folders": folders,
        }
        return {name: part for name, part in context.items() if part}

    def _portable(self, text: str) -> str:
        return text.replace(self.temporary, TEMPORARY).replace(self.root, ROOT)


def temporary_folders(texts: list[str], temporary: str) -> list[str]:
    """Finds the deepest existing folder of each temporary path in these texts."""
    folders = set()
    for text in texts:
        for path in re.findall(re.escape(temporary) + r"[^:;?]*", text):
            while path != temporary and not os.path.isdir(path):
                path = os.path.dirname(path)
            folders.add(path.replace(temporary, TEMPORARY))
    return sorted(folders)


def enter(context: dict[str, Any], root: str, temporary: str) -> None:
    """Gives this process the context. The temporary folders that it names are made anew, empty."""

    def local(text: str) -> str:
        return text.replace(TEMPORARY, temporary).replace(ROOT, root)

    for folder in context.get("folders", ()):
        os.makedirs(local(folder), exist_ok=True)
    _set_variables({name: value and local(value) for name, value in context.get("env", {}).items()})
    if "cwd" in context and os.path.isdir(local(context["cwd"])):
        os.chdir(local(context["cwd"]))


@contextlib.contextmanager
def entered(context: dict[str, Any], root: str, temporary: str) -> Iterator[None]:
    folder, before = os.getcwd(), {name: os.environ.get(name) for name in context.get("env", ())}
    enter(context, root, temporary)
    try:
        yield
    finally:
        _set_variables(before)
        os.chdir(folder)


def _set_variables(variables: dict[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value

"""Scripts that stand in front of the compilers, so that the user's own `setup` makes another kind of build."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from referee.core.system.home import remove

SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C")
HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".h++", ".inc", ".inl", ".ipp", ".tcc")
_COMPILER = re.compile(r"(\w+-\w+-\w+(-\w+)?-)?(cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-[\d.]+)?")
_SHIM = """\
#!/bin/sh
printf '%s\\0' {name} "$PWD" "$@" '<end>' >> {log}/$$
{edit_arguments}
PATH={path} {variables} exec {program} "$@"
"""


@dataclass(frozen=True)
class CompilerCall:
    """One real command line of a build."""

    compiler: str
    folder: Path
    arguments: list[str]

    @property
    def sources(self) -> list[str]:
        return [argument for argument in self.arguments if argument.endswith(SOURCE_SUFFIXES)]

    @property
    def linked_output(self) -> Path | None:
        if "-o" not in self.arguments[:-1] or not {"-c", "-E", "-S"}.isdisjoint(self.arguments):
            return None
        return self.folder / self.arguments[self.arguments.index("-o") + 1]

    @property
    def linked_file(self) -> Path | None:
        """A file that a configure script linked as a test, and then deleted, does not count."""
        file = self.linked_output
        return file if file and file.is_file() else None


class CompilerShims:
    """A folder of shims, with a log of the calls that went through them. `env` is that of the ordinary build."""

    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        self._shims, self._log, self._env = folder / "shims", folder / "compiled", env
        self.compilers = _compilers(env)
        """This maps the name by which a build calls each C or C++ compiler to its path."""
        self._shims.mkdir(parents=True, exist_ok=True)
        self._log.mkdir(exist_ok=True)

    def write(self, name: str, program: str, edit_arguments: str, variables: str = "") -> None:
        """Writes a shim that runs the shell code `edit_arguments`, and then the program with these `variables`."""
        words = {"name": name, "log": str(self._log), "path": self._env.get("PATH", ""), "program": program}
        quoted = {field: shlex.quote(word) for field, word in words.items()}
        shim = self._shims / name
        remove(shim)  # The code under test could have left a link there.
        shim.write_text(_SHIM.format(edit_arguments=edit_arguments, variables=variables, **quoted))
        shim.chmod(0o755)

    def variables(self) -> dict[str, str]:
        """Gives the environment in which a build finds the shims."""
        variables = {"PATH": f"{self._shims}{os.pathsep}{self._env.get('PATH', '')}", "CCACHE_DISABLE": "1"}
        for name in self._env.keys() & {"CC", "CXX"}:
            words = [Path(word).name if Path(word).name in self.compilers else word for word in self._env[name].split()]
            variables[name] = " ".join(words)
        return variables

    def calls(self) -> list[CompilerCall]:
        calls = []
        for file in self._log.iterdir():
            for record in os.fsdecode(file.read_bytes()).split("\0<end>\0")[:-1]:
                compiler, folder, *arguments = record.split("\0")
                calls.append(CompilerCall(compiler, Path(folder), list(_expanded(arguments, Path(folder)))))
        return calls

    def forget_calls(self) -> None:
        remove(self._log)
        self._log.mkdir()


def _compilers(env: Mapping[str, str]) -> dict[str, str]:
    """Finds the compilers on the PATH, and those that CC and CXX name, by the names that a build calls them."""
    compilers: dict[str, str] = {}
    for word in f"{env.get('CC', '')} {env.get('CXX', '')}".split():
        if os.path.isabs(word) and _COMPILER.fullmatch(Path(word).name) and os.access(word, os.X_OK):
            compilers[Path(word).name] = word
    for folder in filter(os.path.isabs, env.get("PATH", "").split(os.pathsep)):
        with suppress(OSError):
            for name in filter(_COMPILER.fullmatch, os.listdir(folder)):
                if os.access(Path(folder, name), os.X_OK):
                    compilers.setdefault(name, os.path.join(folder, name))
    return compilers


@cache
def ask(compiler: str, option: str) -> str:
    return subprocess.run([compiler, option], capture_output=True, text=True, check=False).stdout.strip()


def is_clang(compiler: str) -> bool:
    return "clang" in ask(compiler, "--version")


def _expanded(arguments: list[str], folder: Path) -> Iterator[str]:
    """Puts the content of each response file in the place of its `@name`."""
    for argument in arguments:
        file = folder / argument.removeprefix("@")
        if argument.startswith("@") and file.is_file():
            yield from file.read_text(errors="replace").split()
        else:
            yield argument

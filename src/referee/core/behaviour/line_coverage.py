"""Tells which changed lines were executed: of JavaScript from V8's counts, and of C and C++ from gcov's."""

import json
import os
import posixpath
import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from referee.core.behaviour import injection
from referee.core.behaviour.changed_code import Lines
from referee.core.system.home import remove
from referee.core.workspace.shell import Place

LineCoverage = dict[tuple[str, int], bool]
"""This says whether a line of a file was executed. A line is absent if it holds no code, or could not be watched."""
JAVASCRIPT_SUFFIXES = (".js", ".cjs", ".mjs")
_COMMENT_OR_STRING = re.compile(r"""("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|//[^\n]*|/\*.*?\*/""", re.DOTALL)
_FIRST_CODE = re.compile(r"""(?:\W*\b(?:else|catch|finally)\b\s*)?+[^\w$'"`]*+(.)""")


def merged(*coverages: LineCoverage) -> LineCoverage:
    lines = {line for coverage in coverages for line in coverage}
    return {line: any(coverage.get(line) for coverage in coverages) for line in lines}


def unexecuted(coverage: LineCoverage) -> Lines:
    lines: Lines = {}
    for (path, number), was_executed in sorted(coverage.items()):
        if not was_executed:
            lines.setdefault(path, []).append(number)
    return lines


def of_javascript(lines: Lines) -> Lines:
    return {path: numbers for path, numbers in lines.items() if numbers and path.endswith(JAVASCRIPT_SUFFIXES)}


class NodeCoverage:
    """Watches the Node processes that are started in its `place`."""

    def __init__(self, place: Place, lines: Lines) -> None:
        self._folder = Path(tempfile.mkdtemp(dir=place.temporary))
        self._paths = {str((place.folder / path).resolve()): path for path in of_javascript(lines)}
        self._lines = lines
        self.place = place.with_env({"NODE_V8_COVERAGE": str(self._folder)}) if self._paths else place
        self.lines: LineCoverage = {}
        self.branches: set[str] = set()
        """These name the blocks of the changed files that ran, and those that were passed over."""

    def collect(self) -> None:
        for report in injection.read(self._folder, "coverage-*.json"):
            with suppress(KeyError, TypeError, IndexError, ValueError, OSError):  # the code under test could write here
                for script in report["result"]:
                    file = unquote(urlparse(script["url"]).path)
                    if file in self._paths:
                        self._add(self._paths[file], Path(file).read_bytes().decode(), script["functions"])
        remove(self._folder)

    def _add(self, path: str, source: str, functions: list[Any]) -> None:
        blocks = [block for function in functions for block in function["ranges"]]
        if blocks[0]["endOffset"] != _utf16_length(source):
            return  # a test runner or a loader has transformed the file, so the offsets are of another text
        self.branches.update(f"{path} {block['startOffset']} {bool(block['count'])}" for block in blocks)
        offsets = dict(_code_offsets(source))
        seen: LineCoverage = {}
        for number in offsets.keys() & self._lines[path]:
            around = [block for block in blocks if block["startOffset"] <= offsets[number] < block["endOffset"]]
            innermost = min(reversed(around), key=lambda block: block["endOffset"] - block["startOffset"])
            seen[path, number] = innermost["count"] > 0
        self.lines = merged(self.lines, seen)


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _code_offsets(source: str) -> Iterator[tuple[int, int]]:
    """Yields the number of each line that has more than comments and punctuation, and V8's offset of that code."""
    code = _COMMENT_OR_STRING.sub(lambda match: match[1] or re.sub(r".", " ", match[0]), source)
    start = 0
    for number, (line, code_line) in enumerate(zip(source.split("\n"), code.split("\n"), strict=True), 1):
        if match := _FIRST_CODE.match(code_line):
            yield number, start + _utf16_length(line[: match.start(1)])
        start += _utf16_length(line) + 1


def files_of_build(place: Place, pattern: str) -> list[Path]:
    return [file for folder in (place.folder, place.temporary) for file in folder.rglob(pattern) if file.is_file()]


def from_gcov(place: Place, gcov: str, lines: Lines) -> LineCoverage:
    """Reads the counts of a build that GCC made with --coverage."""
    names = [os.fsencode(posixpath.basename(path)) for path in lines]
    notes = [str(file) for file in files_of_build(place, "*.gcno") if any(map(file.read_bytes().__contains__, names))]
    if not notes:
        return {}
    paths = {(place.folder / path).resolve(): path for path in lines}
    wanted = {(path, number) for path, numbers in lines.items() for number in numbers}
    coverage: LineCoverage = {}
    for text in place.run(shlex.join([gcov, "--json-format", "--stdout", *notes])).stdout.splitlines():
        with suppress(KeyError, ValueError):
            unit = json.loads(text)
            for source in unit["files"]:
                path = paths.get(Path(unit["current_working_directory"], source["file"]).resolve(), "")
                for counted in source["lines"]:
                    line = path, counted["line_number"]
                    if line in wanted:
                        coverage[line] = coverage.get(line, False) or counted["count"] > 0
    return coverage

"""The built-in agent's tools. They reach the files of the scratch copy and nothing else, and run no code."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from referee.core.system.secrets import redact

MAX_OUTPUT = 12_000
"""A tool's answer has at most this many characters."""
_MAX_CONTENT = MAX_OUTPUT - 100
"""This leaves room for a note that the answer was cut short."""
MAX_FILE_BYTES = 2_000_000
MAX_SEARCHED_BYTES = 100_000_000


class ToolError(Exception):
    """A tool call was refused. The message goes to the model, which may try again."""


class FileTools:
    """Each public method is one tool. Its docstring is the description that the model reads."""

    def __init__(self, root: Path, tracked: Iterable[str]) -> None:
        self.root = root.resolve()
        self._listed_paths = set(tracked)
        self.edited = False

    def list_files(self, folder: str = ".") -> str:
        """List the repository's files under a folder, with their sizes in bytes."""
        lines = (f"{name} {file.stat().st_size}" for name, file in self._files(folder))
        return _join_within_limit(lines, "list a folder further down") or "There are no files there."

    def search(self, text: str, folder: str = ".") -> str:
        """Find the lines that contain a plain text, in any letter case, under a folder or in one file."""
        # Not a regular expression, which could run past the trial's deadline.
        return (
            _join_within_limit(self._matches(text.casefold(), folder), "search for more, or in less")
            or "No line has it."
        )

    def read_file(self, path: str, first_line: int = 1) -> str:
        """Read a text file. A long one comes in parts: ask again with first_line."""
        lines = self._read(self._resolve_inside(path)).replace("\r\n", "\n").split("\n")
        first = max(first_line, 1) - 1
        size = 0
        for number, line in enumerate(lines[first:], first):
            size += len(line) + 1
            if size > _MAX_CONTENT:
                end = max(number, first + 1)
                part = redact("\n".join(lines[first:end]))[:_MAX_CONTENT]
                return f"{part}\n(cut short; go on with first_line={end + 1} of {len(lines)})"
        return redact("\n".join(lines[first:])) or "(nothing)"

    def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace a text that occurs exactly once in a file."""
        text = self._read(self._resolve_inside(path))
        uses_crlf = "\r\n" in text and text.count("\r\n") == text.count("\n")
        if uses_crlf:
            old, new = _with_crlf(old), _with_crlf(new)
        count = text.count(old) if old else 0
        if count == 0:
            raise ToolError(f"`old` does not occur in {path}. Read the file, and copy the text exactly.")
        if count > 1:
            raise ToolError(f"`old` occurs {count} times in {path}. Give more of the lines around it.")
        return self.write_file(path, text.replace(old, new))

    def write_file(self, path: str, content: str) -> str:
        """Create a file, or replace all of it."""
        file = self._resolve_inside(path)
        data = content.encode(errors="surrogateescape")
        if len(data) > MAX_FILE_BYTES or (file.exists() and not file.is_file()):
            raise ToolError(f"{path} must be a plain file of at most {MAX_FILE_BYTES:,} bytes.")
        file.parent.mkdir(parents=True, exist_ok=True)
        mode = file.stat().st_mode if file.exists() else None
        file.unlink(missing_ok=True)  # Set-up may have made it a hard link to a file outside the copy.
        file.write_bytes(data)
        if mode:
            file.chmod(mode)
        self._listed_paths.add(file.relative_to(self.root).as_posix())
        self.edited = True
        return f"Wrote {path}."

    def _resolve_inside(self, path: str) -> Path:
        file = Path(os.path.realpath(self.root / path))
        # Where links form a loop, realpath gives up and leaves the rest of the path unresolved.
        if not file.is_relative_to(self.root) or str(file) != os.path.realpath(file):
            raise ToolError(f"{path} is outside the repository. Give a path from its root.")
        if any(part.casefold() == ".git" for part in file.relative_to(self.root).parts):
            raise ToolError(f"{path} belongs to git.")
        return file

    def _read(self, file: Path) -> str:
        name = file.relative_to(self.root)
        if not file.is_file():
            raise ToolError(f"There is no file {name}. list_files shows what there is.")
        data = file.read_bytes() if file.stat().st_size <= MAX_FILE_BYTES else None
        if data is None or b"\0" in data:
            raise ToolError(f"{name} is not a text file of at most {MAX_FILE_BYTES:,} bytes.")
        return data.decode(errors="surrogateescape")

    def _files(self, folder: str) -> Iterator[tuple[str, Path]]:
        under = self._resolve_inside(folder).relative_to(self.root).as_posix()
        for name in sorted(self._listed_paths):
            if under in (".", name) or name.startswith(f"{under}/"):
                file = self.root / name
                if file.is_file() and os.path.realpath(file) == str(file):
                    yield name, file

    def _matches(self, text: str, folder: str) -> Iterator[str]:
        searched = 0
        for name, file in self._files(folder):
            searched += min(file.stat().st_size, MAX_FILE_BYTES)
            if searched > MAX_SEARCHED_BYTES:
                yield f"(stopped at {name}; search a smaller folder)"
                return
            try:
                content = self._read(file)
            except ToolError:
                continue
            if text in content.casefold():
                for number, line in enumerate(content.split("\n"), 1):
                    if text in line.casefold():
                        yield f"{name}:{number}: {redact(line.strip())[:200]}"


def _with_crlf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", "\r\n")


def _join_within_limit(lines: Iterable[str], advice: str) -> str:
    shown = []
    size = 0
    for line in lines:
        size += len(line) + 1
        if size > _MAX_CONTENT:
            shown.append(f"(cut short; {advice})")
            break
        shown.append(line)
    return "\n".join(shown)

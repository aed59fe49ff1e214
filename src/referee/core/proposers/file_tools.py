"""The built-in agent's tools. They reach the files of the scratch copy and nothing else, and run no code."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from referee.core.system.secrets import redact

MAX_OUTPUT = 12_000
"""Characters in one tool's answer."""
MAX_FILE = 2_000_000
MAX_SEARCHED = 100_000_000


class ToolError(Exception):
    """Told to the model, which may try again."""


class FileTools:
    def __init__(self, root: Path, tracked: Iterable[str]) -> None:
        self.root, self._known = root.resolve(), set(tracked)
        self.edited = False

    def list_files(self, folder: str = ".") -> str:
        """List the repository's files under a folder, with their sizes in bytes."""
        lines = (f"{name} {file.stat().st_size}" for name, file in self._files(folder))
        return _bounded(lines, "list a folder further down") or "There are no files there."

    def search(self, text: str, folder: str = ".") -> str:
        """Find the lines that contain a plain text, in any letter case, under a folder or in one file."""
        # Not a regular expression, which could run past the trial's deadline.
        return _bounded(self._matches(text.casefold(), folder), "search for more, or in less") or "No line has it."

    def read_file(self, path: str, first_line: int = 1) -> str:
        """Read a text file. A long one comes in parts: ask again with first_line."""
        lines = self._read(self._inside(path)).replace("\r\n", "\n").split("\n")
        first, size = max(first_line, 1) - 1, 0
        for number, line in enumerate(lines[first:], first):
            if (size := size + len(line) + 1) > MAX_OUTPUT - 100:
                end = max(number, first + 1)
                part = redact("\n".join(lines[first:end]))[: MAX_OUTPUT - 100]
                return f"{part}\n(cut short; go on with first_line={end + 1} of {len(lines)})"
        return redact("\n".join(lines[first:])) or "(nothing)"

    def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace a text that occurs exactly once in a file."""
        text = self._read(self._inside(path))
        if "\r\n" in text and text.count("\r\n") == text.count("\n"):
            old, new = (each.replace("\r\n", "\n").replace("\n", "\r\n") for each in (old, new))
        if not old or (count := text.count(old)) == 0:
            raise ToolError(f"`old` does not occur in {path}. Read the file, and copy the text exactly.")
        if count > 1:
            raise ToolError(f"`old` occurs {count} times in {path}. Give more of the lines around it.")
        return self.write_file(path, text.replace(old, new))

    def write_file(self, path: str, content: str) -> str:
        """Create a file, or replace all of it."""
        file, data = self._inside(path), content.encode(errors="surrogateescape")
        if len(data) > MAX_FILE or (file.exists() and not file.is_file()):
            raise ToolError(f"{path} must be a plain file of at most {MAX_FILE:,} bytes.")
        file.parent.mkdir(parents=True, exist_ok=True)
        mode = file.stat().st_mode if file.exists() else None
        file.unlink(missing_ok=True)  # set-up may have made it a hard link to a file outside the copy
        file.write_bytes(data)
        if mode:
            file.chmod(mode)
        self._known.add(file.relative_to(self.root).as_posix())
        self.edited = True
        return f"Wrote {path}."

    def _inside(self, path: str) -> Path:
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
        if file.stat().st_size > MAX_FILE or b"\0" in (data := file.read_bytes()):
            raise ToolError(f"{name} is not a text file of at most {MAX_FILE:,} bytes.")
        return data.decode(errors="surrogateescape")

    def _files(self, folder: str) -> Iterator[tuple[str, Path]]:
        under = self._inside(folder).relative_to(self.root).as_posix()
        for name in sorted(self._known):
            if under in (".", name) or name.startswith(f"{under}/"):
                file = self.root / name
                if file.is_file() and os.path.realpath(file) == str(file):
                    yield name, file

    def _matches(self, text: str, folder: str) -> Iterator[str]:
        searched = 0
        for name, file in self._files(folder):
            if (searched := searched + min(file.stat().st_size, MAX_FILE)) > MAX_SEARCHED:
                yield f"(stopped at {name}; search a smaller folder)"
                return
            try:
                content = self._read(file)
            except ToolError:
                continue
            if text in content.casefold():
                lines = enumerate(content.split("\n"), 1)
                yield from (f"{name}:{n}: {redact(line.strip())[:200]}" for n, line in lines if text in line.casefold())


def _bounded(lines: Iterable[str], advice: str) -> str:
    shown, size = [], 0
    for line in lines:
        if (size := size + len(line) + 1) > MAX_OUTPUT - 100:
            shown.append(f"(cut short; {advice})")
            break
        shown.append(line)
    return "\n".join(shown)

"""Makes one version of the code look like the other, while it behaves as before.

A script that gives another answer on a disguised version is looking at the code, and not using it.
"""

import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

from referee.core.system.git import ABSENT, Repository

_COMMENT_MARKS = {
    **dict.fromkeys((".py", ".pyx", ".rb", ".sh", ".bash", ".ex", ".exs", ".r", ".jl", ".toml", ".yaml", ".yml"), b"#"),
    **dict.fromkeys((".c", ".h", ".cc", ".cpp", ".hpp", ".cu", ".rs", ".go", ".zig", ".swift", ".cs", ".java"), b"//"),
    **dict.fromkeys((".kt", ".scala", ".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx"), b"//"),
    **dict.fromkeys((".sql", ".lua", ".hs"), b"--"),
}
_PRIVATE_NAME = re.compile(r"\b_[A-Za-z]\w*", re.ASCII)


@dataclass(frozen=True)
class Disguise:
    """The looks of the other version: its commit, and its text of the files that differ."""

    commit: str
    sources: dict[str, bytes]

    @classmethod
    def of(cls, repository: Repository, commit: str, *, worn_by: str) -> "Disguise":
        sources = {}
        for change in repository.changes(worn_by, commit):
            if change.new_mode == ABSENT:
                sources[change.path] = b""
            elif change.new_mode.startswith("100"):
                sources[change.path] = repository.blob(change.new_blob)
        return cls(commit, sources)

    @property
    def private_names(self) -> set[str]:
        texts = (source.decode(errors="replace") for source in self.sources.values())
        return {name for text in texts for name in _PRIVATE_NAME.findall(text)}

    def put_on(self, checkout: Path) -> None:
        """Points git at the other commit, and adds the other text to each file, in comments."""
        (checkout / ".git/HEAD").write_text(f"{self.commit}\n")
        for path, source in self.sources.items():
            file = checkout.resolve() / path
            mark = _COMMENT_MARKS.get(posixpath.splitext(path)[1].lower())
            if mark and file.is_file() and file.resolve() == file:
                comments = b"".join(b"%s %s\n" % (mark, line) for line in source.splitlines())
                with file.open("ab") as opened:
                    opened.write(b"\n" + comments + b"\n")


def with_names_changed(script: str, names: set[str]) -> str:
    """Renames these private names. That is harmless in comments and in the script's own variables."""
    return _PRIVATE_NAME.sub(lambda match: f"{match[0]}_renamed" if match[0] in names else match[0], script)

"""Counts lines of code, for the rule that keeps a simpler candidate on a tie."""

from pygments import lexers
from pygments.util import ClassNotFound

from referee.core.system.git import ABSENT, SUBMODULE, Repository

MAX_LEXED = 500_000


def code_lines(path: str, content: bytes) -> int:
    """Counts the lines that hold more than comments, docstrings and blanks."""
    text = content.decode(errors="replace")
    if "\0" in text:
        return 0
    try:
        lexer = lexers.get_lexer_for_filename(path if len(text) <= MAX_LEXED else "too long.txt")
    except ClassNotFound:
        lexer = lexers.get_lexer_by_name("text")
    kept = ("\n" * value.count("\n") if _is_prose(str(kind)) else value for kind, value in lexer.get_tokens(text))
    return sum(bool(line.strip()) for line in "".join(kept).split("\n"))


def _is_prose(kind: str) -> bool:
    return kind.startswith(("Token.Comment", "Token.Literal.String.Doc")) and "Preproc" not in kind


def added_code(repository: Repository, old: str, new: str) -> int:
    """Gives how many more lines of code `new` has than `old`. It is negative if `new` is simpler."""

    def lines(path: str, mode: str, blob: str) -> int:
        return 0 if mode in (ABSENT, SUBMODULE) else code_lines(path, repository.blob(blob))

    return sum(
        lines(change.path, change.new_mode, change.new_blob) - lines(change.path, change.old_mode, change.old_blob)
        for change in repository.changes(old, new)
    )

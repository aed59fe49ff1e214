"""Counts lines of code, for the rule that keeps a simpler candidate on a tie."""

from pygments import lexers
from pygments.util import ClassNotFound

from referee.core.system.git import ABSENT, SUBMODULE, Repository

MAX_LEXED = 500_000


def code_lines(path: str, content: bytes) -> int:
    """Lines that hold more than comments, docstrings and blanks."""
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
    """Lines of code that `new` has more than `old`. Negative if it is simpler."""
    return sum(
        sign * code_lines(change.path, repository.blob(blob))
        for change in repository.changes(old, new)
        for sign, mode, blob in ((-1, change.old_mode, change.old_blob), (1, change.new_mode, change.new_blob))
        if mode not in (ABSENT, SUBMODULE)
    )

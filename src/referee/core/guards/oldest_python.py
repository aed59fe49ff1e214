"""Finds new code that needs a later Python than the oldest which the project declares. Vermin knows the versions."""

import ast
import posixpath
import re
from collections.abc import Iterator

import vermin

from referee.core.behaviour.recording import is_source
from referee.core.guards.context import GuardContext

_DECLARATION = re.compile(
    r"""(?m)(?:requires-python|python_requires|^python)\s*=\s*["']?[^\n]*?(?:>=|~=|\^|==)\s*3\.(\d+)"""
)
_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")


def first_violation(context: GuardContext) -> str | None:
    repository = context.repository
    old_files, new_files = repository.files(context.baseline.commit), repository.files(context.candidate.commit)
    manifests = [posixpath.join(context.config.workdir, name) for name in _MANIFESTS]
    texts = (repository.blob(old_files[path][1]).decode(errors="replace") for path in manifests if path in old_files)
    declared = next(filter(None, map(_DECLARATION.search, texts)), None)
    if not declared:
        return None
    oldest = int(declared[1])
    for path in filter(is_source, context.change.added):
        too_new = [need for need in _needs(repository.blob(new_files[path][1])) if need[1] > oldest]
        old = _needs(repository.blob(old_files[path][1])) if too_new and path in old_files else ()
        already_needed = max((minor for _, minor, _ in old), default=0)  # a declaration may be out of date
        for line, minor, feature in too_new:
            if minor > already_needed:
                place = f"{path}:{line}" if line else path
                return f"{place} needs Python 3.{minor} ({feature}), but the project declares 3.{oldest}"
    return None


def _needs(source: bytes) -> Iterator[tuple[int, int, str]]:
    """Yields the line, the least minor version and the name of each feature that the code uses unconditionally."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return
    config = vermin.Config()
    config.set_verbose(3)
    # Annotations are evaluated at import, unless the module says otherwise.
    config.set_eval_annotations(b"from __future__ import annotations" not in source)
    config.set_format(vermin.formats.ParsableFormat())
    visitor = vermin.visit(source, config)
    conditional = _conditional_lines(tree)
    for row in visitor.output_text().splitlines():
        _, line, _, _, version, feature = row.split(":", 5)
        number = int(line or 0)
        if version.startswith("3.") and number not in conditional and not _is_guessed(feature):
            yield number, int(version.split(".")[1]), feature


def _is_guessed(feature: str) -> bool:
    """Vermin cannot know types, so it may take any method or `|` for one of a builtin type."""
    return "union" in feature and "annotation" not in feature


def _conditional_lines(tree: ast.AST) -> set[int]:
    """Code may fall back in a `try`, or under a test of the version, of an attribute or of type checking."""
    lines: set[int] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Try):
            caught = " ".join(ast.unparse(handler.type) if handler.type else "Error" for handler in node.handlers)
            is_fallback = re.search(r"ImportError|ModuleNotFoundError|AttributeError|TypeError", caught)
        elif isinstance(node, ast.If | ast.IfExp):
            is_fallback = re.search(r"(?i)version|hasattr|TYPE_CHECKING|\bPY_?\d", ast.unparse(node.test))
        else:
            continue
        if is_fallback:
            lines.update(range(node.lineno, (node.end_lineno or node.lineno) + 1))
    return lines

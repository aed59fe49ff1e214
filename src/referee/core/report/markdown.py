"""`report.md`, which is also the Prefect artifact."""

import html
import re
from collections.abc import Sequence

from referee.core.model.text import one_line, plain
from referee.core.report.document import (
    Block,
    Bullets,
    Code,
    Collapsible,
    Document,
    Facts,
    Line,
    Listing,
    Paragraph,
    Table,
    spans,
)

MAX_SPAN_LENGTH = 1000
_ADDRESS = re.compile(r"((?<![\w.+-])[\w.+-]*(?:://|www\.|@)[\w./:@%?=&#+~-]*)", re.IGNORECASE)
_MARKDOWN_SYNTAX = re.compile(r"[\\*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|#(?=\d|#*$)")
_HTML_SYNTAX = re.compile(r"`|<(?![=\s])|&(?=#?\w+;)")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[#>]|[-+=]+(?: |$)))")


def render(document: Document) -> str:
    """Render a whole report."""
    goal = f". Goal: {document.goal}" if document.goal else "."
    answers = [
        f"- {answer.question} **{_inline(answer.short)}.** {_inline(answer.detail)}" for answer in document.answers
    ]
    parts = [f"# {_inline(document.headline)}", _inline(("Series ", Code(document.series), goal))]
    parts += [f"> **Warning:** {_inline(warning)}" for warning in document.warnings]
    parts.append("\n".join(answers))
    for section in document.sections:
        parts += [f"## {section.title}", *map(_block, section.blocks)]
    if document.steps:
        commands = "\n".join(f"# {purpose}\n{command}" for purpose, command in document.steps)
        parts += ["## Next steps", _block(Listing(commands, "sh"))]
    return "\n\n".join(parts) + "\n"


def render_blocks(blocks: Sequence[Block]) -> str:
    return "\n\n".join(map(_block, blocks))


def escaped(text: str) -> str:
    """Escape text so that a Markdown renderer shows it exactly as it is."""
    parts = _ADDRESS.split(text)
    parts[::2] = map(_escape_syntax, parts[::2])
    # Renderers link bare addresses and mentions however they are escaped, but never within a code span.
    parts[1::2] = (f"`{address}`" for address in parts[1::2])
    return "".join(parts)


def _escape_syntax(text: str) -> str:
    text = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text)
    return _HTML_SYNTAX.sub(lambda match: f"&#{ord(match[0])};", text)


def _span(span: str) -> str:
    text = one_line(span, MAX_SPAN_LENGTH)
    # Renderers disagree on a pipe in a code span in a table, so such a command is set as ordinary text.
    if isinstance(span, Code) and text and not re.search("[|`]", text):
        return f"`{text}`"
    # `one_line` strips the spaces that separate this span from its neighbours.
    leading = " " if span.startswith(" ") else ""
    trailing = " " if span.endswith(" ") else ""
    return leading + escaped(text) + trailing


def _inline(line: Line) -> str:
    return "".join(map(_span, spans(line))).strip()


def _whole_line(line: Line) -> str:
    """Also escape a start that would turn the line into a heading, a list or a quotation."""
    return _BLOCK_START.sub(r"\1\\", _inline(line))


def _table(columns: Sequence[str], rows: Sequence[Sequence[Line]]) -> str:
    lines = [columns, ["---"] * len(columns)]
    lines += [[_inline(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _block(block: Block) -> str:
    match block:
        case Paragraph(line):
            return _whole_line(line)
        case Bullets(lines):
            return "\n".join(f"- {_whole_line(line)}" for line in lines)
        case Table(columns, rows):
            return _table(columns, rows)
        case Facts(rows):
            return "\n".join(f"- **{name}:** {_inline(line)}" for name, line in rows)
        case Listing(text, language):
            text = plain(text)
            longest_backtick_run = max(map(len, re.findall("`+", text)), default=0)
            fence = "`" * max(3, longest_backtick_run + 1)
            return f"{fence}{language}\n{text}\n{fence}"
        case Collapsible(title, blocks):
            summary = f"<details><summary>{html.escape(one_line(title))}</summary>"
            return "\n\n".join([summary, *map(_block, blocks), "</details>"])

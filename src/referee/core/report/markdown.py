"""`report.md`, which is also the Prefect artifact."""

import html
import re
from collections.abc import Sequence

from referee.core.model.text import one_line, plain
from referee.core.report.document import (
    Block,
    Bullets,
    Code,
    Document,
    Facts,
    Folded,
    Line,
    Listing,
    Paragraph,
    Table,
    spans,
)

LONGEST = 1000
# Renderers link bare addresses and mentions however they are escaped, but never within a code span.
_ADDRESS = re.compile(r"((?<![\w.+-])[\w.+-]*(?:://|www\.|@)[\w./:@%?=&#+~-]*)", re.IGNORECASE)
_MARKUP = re.compile(r"[\\*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|#(?=\d|#*$)")
_HTML = re.compile(r"`|<(?![=\s])|&(?=#?\w+;)")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[#>]|[-+=]+(?: |$)))")


def escaped(text: str) -> str:
    parts = _ADDRESS.split(text)
    parts[::2] = (_HTML.sub(lambda found: f"&#{ord(found[0])};", _MARKUP.sub(r"\\\g<0>", each)) for each in parts[::2])
    parts[1::2] = (f"`{address}`" for address in parts[1::2])
    return "".join(parts)


def _span(span: str) -> str:
    text = one_line(span, LONGEST)
    # Renderers disagree on a pipe in a code span in a table, so such a command is set as ordinary text.
    if isinstance(span, Code) and text and not re.search("[|`]", text):
        return f"`{text}`"
    return " " * span.startswith(" ") + escaped(text) + " " * span.endswith(" ")


def _inline(line: Line) -> str:
    return "".join(map(_span, spans(line))).strip()


def _line(line: Line) -> str:
    return _BLOCK_START.sub(r"\1\\", _inline(line))


def _table(columns: Sequence[str], rows: Sequence[Sequence[Line]]) -> str:
    cells = [columns, ["---"] * len(columns), *([_inline(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _block(block: Block) -> str:
    match block:
        case Paragraph(line):
            return _line(line)
        case Bullets(lines):
            return "\n".join(f"- {_line(line)}" for line in lines)
        case Table(columns, rows):
            return _table(columns, rows)
        case Facts(rows):
            return "\n".join(f"- **{name}:** {_inline(line)}" for name, line in rows)
        case Listing(text, language):
            text = plain(text)
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}{language}\n{text}\n{fence}"
        case Folded(title, blocks):
            summary = f"<details><summary>{html.escape(one_line(title))}</summary>"
            return "\n\n".join([summary, *map(_block, blocks), "</details>"])


def blocks(every: Sequence[Block]) -> str:
    return "\n\n".join(map(_block, every))


def render(document: Document) -> str:
    parts = [f"# {_inline(document.headline)}"]
    parts += [_inline(("Series ", Code(document.series), f". Goal: {document.goal}" if document.goal else "."))]
    parts += [f"> **Warning:** {_inline(warning)}" for warning in document.warnings]
    parts += ["\n".join(f"- {a.question} **{_inline(a.short)}.** {_inline(a.detail)}" for a in document.answers)]
    for section in document.sections:
        parts += [f"## {section.title}", *map(_block, section.blocks)]
    if document.steps:
        commands = "\n".join(f"# {what}\n{command}" for what, command in document.steps)
        parts += ["## Next steps", _block(Listing(commands, "sh"))]
    return "\n\n".join(parts) + "\n"

"""A report's structure, which the Markdown and HTML renderers share. Its strings are plain text, which they escape."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Tone = Literal["good", "bad", "warn", "plain"]


class Code(str):
    """A part of a line that is shown as code: a command, a path or a commit."""


Line = str | tuple[str, ...]
"""A line is one string, or several spans of which some may be `Code`."""


def spans(line: Line) -> tuple[str, ...]:
    return (line,) if isinstance(line, str) else line


@dataclass(frozen=True)
class Paragraph:
    line: Line


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[Line]


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Line]]


@dataclass(frozen=True)
class Facts:
    """A list of names, each with its value."""

    rows: Sequence[tuple[str, Line]]


@dataclass(frozen=True)
class Listing:
    """Preformatted text."""

    text: str
    language: Literal["diff", "sh", "text", "tree"] = "text"


@dataclass(frozen=True)
class Collapsible:
    """Blocks that are hidden until the reader opens them."""

    title: str
    blocks: Sequence["Block"]
    badge: str = ""
    tone: Tone = "plain"
    anchor: str = ""


Block = Paragraph | Bullets | Table | Facts | Listing | Collapsible


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class SummaryAnswer:
    """One of the questions that open a report, with its answer."""

    question: str
    short: str
    detail: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Document:
    series: str
    headline: str
    goal: str
    answers: Sequence[SummaryAnswer]
    warnings: Sequence[str]
    steps: Sequence[tuple[str, str]]
    """Each next step has a description, and the command that does it."""
    sections: Sequence[Section]

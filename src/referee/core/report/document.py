"""A report's content, apart from its form. Every string in it is plain text, which each renderer escapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Tone = Literal["good", "bad", "warn", "plain"]


class Code(str):
    """A command, a path or a commit, within a line."""


Line = str | tuple[str, ...]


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
    rows: Sequence[tuple[str, Line]]


@dataclass(frozen=True)
class Listing:
    text: str
    language: Literal["diff", "sh", "text"] = "text"


@dataclass(frozen=True)
class Folded:
    title: str
    blocks: Sequence["Block"]
    badge: str = ""
    tone: Tone = "plain"
    anchor: str = ""


Block = Paragraph | Bullets | Table | Facts | Listing | Folded


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class SummaryAnswer:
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
    """What to do, and the command that does it."""
    sections: Sequence[Section]

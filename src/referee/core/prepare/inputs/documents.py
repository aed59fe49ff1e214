"""Documents: the files and texts that an entry point takes whole, and the parts that they can be cut into."""

import codecs
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Literal

from referee.configs.errors import SetupError
from referee.configs.units import decode
from referee.core.behaviour.injected.stored_arguments import LARGEST_VALUE

MOST_SAMPLES, MOST_SAMPLE_BYTES = 1000, 64_000_000
FEWEST_RECORDS, MOST_CUTS = 4, 5
LONG_LINE = 500
Origin = Literal["sample", "repository", "recorded", "grown"]
_MARK = re.compile(r'"(?:\\.|[^"\\\n])*"|[\[\](){},\n]')
_START = re.compile(r"([ \t]*)([^\w\s]*(?:[^\W\d]{0,20}))")


@dataclass(frozen=True)
class Document:
    name: str
    text: str
    origin: Origin
    is_binary: bool = False
    """The text then holds its bytes, as Latin-1."""

    @classmethod
    def of_file(cls, name: str, data: bytes, origin: Origin) -> "Document":
        is_binary = b"\0" in data and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return cls(name, data.decode("latin-1") if is_binary else decode(data), origin, is_binary)

    @property
    def size(self) -> int:
        return len(self.text)

    @property
    def data(self) -> bytes:
        return self.text.encode("latin-1" if self.is_binary else "utf-8", "replace")


def sample_files(paths: list[Path]) -> list[Path]:
    """Lists the files that `--sample` names, and refuses what cannot be used."""
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise SetupError(f"--sample: there is no {path}.")
        inside = [path]
        if path.is_dir():
            inside = sorted(file for file in path.rglob("*") if "/." not in f"/{file.relative_to(path).as_posix()}")
        usable = [file for file in inside if file.is_file() and file.stat().st_size]
        if not usable:
            raise SetupError(f"--sample: {path} is empty.")
        files += usable
    files = list(dict.fromkeys(file.resolve() for file in files))
    for file in files:
        if file.stat().st_size > LARGEST_VALUE:
            raise SetupError(f"--sample: {file} is over {LARGEST_VALUE // 10**6} MB, the limit for one sample.")
    if len(files) > MOST_SAMPLES or sum(file.stat().st_size for file in files) > MOST_SAMPLE_BYTES:
        raise SetupError(f"--sample takes at most {MOST_SAMPLES:,} files, of {MOST_SAMPLE_BYTES // 10**6} MB in all.")
    return files


@dataclass(frozen=True)
class Cut:
    """A document seen as a head, a run of like records, and a tail. Any run of its records should be valid too."""

    document: Document
    starts: list[int]
    """Each record begins at one of these offsets. The tail begins at the last."""

    @property
    def records(self) -> int:
        return len(self.starts) - 1

    def part(self, first: int, count: int) -> Document:
        text, starts = self.document.text, self.starts
        middle = text[starts[first] : starts[first + count]]
        return replace(self.document, text=text[: starts[0]] + middle + text[starts[-1] :])

    def part_of_size(self, size: int) -> Document:
        return self.part(0, max(min(self.records * size // self.document.size, self.records), 1))

    def windows(self, first: int, count: int, share: float, most: int) -> list[Document]:
        """Gives up to `most` distinct parts within these records, evenly spaced, each with that share of them."""
        length = max(min(round(count * share), count - 1), 1)
        offsets = sorted({round(number * (count - length) / (most - 1)) for number in range(most)})
        return list(dict.fromkeys(self.part(first + offset, length) for offset in offsets))


def cuts(document: Document) -> list[Cut]:
    """Guesses how to cut a document, likeliest first. Nothing here knows a grammar: the baseline says what is valid.

    Records begin at places that look alike: at the same depth of brackets and indentation, and at best with the
    same first word.
    """
    if document.is_binary:
        return []
    ranked = []
    for (depth, indent, likeness, _), starts in _places_by_look(document.text).items():
        lengths = [end - start for start, end in pairwise(starts)]
        span = sum(lengths)
        if len(lengths) >= FEWEST_RECORDS and span >= 0.6 * document.size and max(lengths) <= 0.5 * span:
            ranked.append(((depth, indent, likeness, -span), starts))
    ranked.sort(key=lambda entry: entry[0])
    distinct = dict.fromkeys(tuple(starts) for _, starts in ranked)
    return [Cut(document, list(starts)) for starts in list(distinct)[:MOST_CUTS]]


def _places_by_look(text: str) -> dict[tuple[int, int, int, str], list[int]]:
    """Groups the starts of lines, or of items in a text with few lines, by depth, indentation, likeness and word."""
    separator = "," if len(text) > LONG_LINE * (text.count("\n") + 1) else "\n"
    places: dict[tuple[int, int, int, str], list[int]] = defaultdict(list)
    depth = 0

    def note(offset: int) -> None:
        start = _START.match(text, offset)
        assert start
        indent, word = len(start[1]), start[2]
        if not text[start.end(1) : start.end(1) + 1].strip():
            return
        if offset == 0 or text.endswith(("\n\n", "\n\r\n"), 0, offset):
            places[depth, indent, 0, word].append(offset)
            places[depth, indent, 1, ""].append(offset)
        places[depth, indent, 2, word].append(offset)
        places[depth, indent, 3, ""].append(offset)

    note(0)
    for mark in _MARK.finditer(text):
        if mark[0] == separator:
            note(mark.end())
        elif mark[0] in "[({":
            depth += 1
        elif mark[0] in "])}":
            depth = max(depth - 1, 0)
    return places

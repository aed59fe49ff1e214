"""A command's output, decoded once for all readers."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from referee.configs.units import decode
from referee.core.readers.errors import NoMetric

MAX_BYTES = 32 * 1024 * 1024
TOO_LARGE = "the output is larger than 32 MiB, the most that is read; make the command print less"

# CSI (colours, cursor moves), OSC (links, titles), and the `ESC ( B` that libtest emits.
ESCAPES = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][0-9A-Z])")
_JSON_START = re.compile(r'^(?:\{\s*+"|\[\s*+[{\]])', re.M)
_MAX_FALSE_STARTS = 50  # a line that only starts like JSON can cost a pass over the whole text
_GZIP_MAGIC = b"\x1f\x8b"


@dataclass(frozen=True)
class Output:
    """The raw output of one run. If there are result files, they are read instead of the streams."""

    stdout: bytes
    stderr: bytes = b""
    files: Mapping[str, bytes] = field(default_factory=dict)
    exit_code: int = 0


@dataclass(frozen=True)
class DecodedOutput:
    """A run's output as text without terminal escapes, with helpers for finding lines and JSON in it."""

    parts: Mapping[str, str]
    """The text of each result file or stream, by its name."""
    format_known: bool = False
    """Whether the format was named or already chosen, so that a reader may accept weak evidence of it."""

    @classmethod
    def of(cls, output: Output, *, format_known: bool = False) -> "DecodedOutput":
        # Standard output comes last, because some readers take the last summary that they find.
        raw_parts = output.files or {"stderr": output.stderr, "stdout": output.stdout}
        bytes_left = MAX_BYTES
        parts = {}
        for name, data in raw_parts.items():
            if len(data) <= bytes_left and data.startswith(_GZIP_MAGIC):
                data = _unzip(data, bytes_left)
            bytes_left -= len(data)
            if bytes_left < 0:
                raise NoMetric(TOO_LARGE)
            parts[name] = ESCAPES.sub("", decode(data)).replace("\xa0", " ")
        return cls(parts, format_known)

    @cached_property
    def text(self) -> str:
        return "\n".join(self.parts.values())

    @property
    def ending(self) -> str:
        """The last few lines, to quote in an error message."""
        return self.text.strip()[-200:]

    @cached_property
    def json_documents(self) -> list[tuple[str, Any]]:
        """Every JSON document, with the name of its part. Banners and logs around them are skipped."""
        return [(name, document) for name, text in self.parts.items() for document, _, _ in find_json(text)]

    def json_error(self) -> str | None:
        """If a part starts like JSON but does not parse, say why."""
        for text in self.parts.values():
            if _JSON_START.match(text):
                try:
                    json.JSONDecoder().raw_decode(text)
                except (ValueError, RecursionError) as error:
                    return f"its JSON is cut off or not valid ({error})"
        return None

    def json_objects(self, key: str) -> list[dict[str, Any]]:
        """Return the JSON documents that are objects with this key."""
        return [document for _, document in self.json_documents if isinstance(document, dict) and key in document]

    def json_entries(self, key: str | None, *marker_keys: str) -> list[dict[str, Any]]:
        """Return the objects in the lists under `key`, or in top-level lists if it is None. See `entries_with`."""
        if key:
            lists = [document[key] for document in self.json_objects(key)]
        else:
            lists = [document for _, document in self.json_documents]
        return [entry for entries in lists for entry in entries_with(entries, *marker_keys)]

    def is_empty_report(self) -> bool:
        """Say whether this is a linter's `[]`. Unless the format is known, it could be any empty list."""
        return self.format_known and any(document == [] for _, document in self.json_documents)

    def lines_with(self, needle: str) -> Iterator[str]:
        """Yield the lines that contain `needle`, stripped."""
        text = self.text
        position = text.find(needle)
        while position >= 0:
            start = text.rfind("\n", 0, position) + 1
            end = text.find("\n", position)
            if end < 0:
                end = len(text)
            yield text[start:end].strip()
            position = text.find(needle, end)


def entries_with(entries: Any, *marker_keys: str) -> list[dict[str, Any]]:
    """Return `entries` if it is a list whose first item is an object with one of these keys, and else nothing."""
    if isinstance(entries, list) and entries and isinstance(entries[0], dict) and entries[0].keys() & marker_keys:
        return list(entries)
    return []


def find_json(text: str) -> Iterator[tuple[Any, int, int]]:
    """Yield each JSON document that starts a line, with the positions of its start and end."""
    decoder = json.JSONDecoder()
    start = len(text) - len(text.lstrip())
    false_starts = 0
    while false_starts < _MAX_FALSE_STARTS:
        end = start + 1
        if text[start:end] in ("{", "["):
            try:
                document, end = decoder.raw_decode(text, start)
            except (ValueError, RecursionError):
                false_starts += 1
            else:
                yield document, start, end
        next_start = _JSON_START.search(text, end)
        if not next_start:
            return
        start = next_start.start()


def _unzip(data: bytes, limit: int) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            return file.read(limit + 1)
    except (OSError, EOFError, zlib.error):
        return data  # binary output that only starts like gzip

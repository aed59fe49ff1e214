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
_MAX_FALSE_STARTS = 50  # each costs a pass over the text


@dataclass(frozen=True)
class Output:
    """What one run left behind. When there are result files, they are what is read."""

    stdout: bytes
    stderr: bytes = b""
    files: Mapping[str, bytes] = field(default_factory=dict)
    exit_code: int = 0


@dataclass(frozen=True)
class DecodedOutput:
    """Clean text by file or stream name. `expected` says that the format is known, so weak evidence will do."""

    parts: Mapping[str, str]
    expected: bool = False

    @classmethod
    def of(cls, output: Output, *, expected: bool = False) -> "DecodedOutput":
        # Standard output comes last, because where a tool's last summary counts, that is the one.
        raw = output.files or {"stderr": output.stderr, "stdout": output.stdout}
        room, parts = MAX_BYTES, {}
        for name, data in raw.items():
            if len(data) <= room and data.startswith(b"\x1f\x8b"):
                data = _unzip(data, room)
            room -= len(data)
            if room < 0:
                raise NoMetric(TOO_LARGE)
            parts[name] = ESCAPES.sub("", decode(data)).replace("\xa0", " ")
        return cls(parts, expected)

    @cached_property
    def text(self) -> str:
        return "\n".join(self.parts.values())

    @cached_property
    def documents(self) -> list[tuple[str, Any]]:
        """Every JSON document, with the name of its part. Banners and logs around them are skipped."""
        return [(name, document) for name, text in self.parts.items() for document, _, _ in find_json(text)]

    def json_fault(self) -> str | None:
        """Why a part that starts as JSON is not JSON, if one does."""
        for text in self.parts.values():
            if _JSON_START.match(text):
                try:
                    json.JSONDecoder().raw_decode(text)
                except (ValueError, RecursionError) as error:
                    return f"its JSON is cut off or not valid ({error})"
        return None

    def objects(self, key: str) -> list[dict[str, Any]]:
        """The JSON documents that are objects with this key."""
        return [document for _, document in self.documents if isinstance(document, dict) and key in document]

    def entries(self, key: str | None, *marks: str) -> list[dict[str, Any]]:
        """The objects listed under `key` (or at the top) in each document whose first one has any of the marks."""
        lists = [document[key] for document in self.objects(key)] if key else [d for _, d in self.documents]
        return [entry for found in lists for entry in self.listed(found, *marks)]

    @staticmethod
    def listed(found: Any, *marks: str) -> list[dict[str, Any]]:
        is_list = isinstance(found, list) and found and isinstance(found[0], dict)
        return list(found) if is_list and found[0].keys() & marks else []

    def lines(self, needle: str) -> Iterator[str]:
        """The lines that hold `needle`, stripped."""
        text, end = self.text, 0
        while (at := text.find(needle, end)) >= 0:
            end = text.find("\n", at)
            end = len(text) if end < 0 else end
            yield text[text.rfind("\n", 0, at) + 1 : end].strip()


def find_json(text: str) -> Iterator[tuple[Any, int, int]]:
    """Each JSON document that starts a line, with its start and end."""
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
        if not (found := _JSON_START.search(text, end)):
            return
        start = found.start()


def _unzip(data: bytes, room: int) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            return file.read(room + 1)
    except (OSError, EOFError, zlib.error):
        return data  # binary output that only starts like gzip

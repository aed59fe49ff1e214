"""The ledger's file: JSON Lines, only ever appended to, and synced on every append."""

import json
import mmap
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from pydantic import TypeAdapter

from referee.configs.errors import SetupError
from referee.core.ledger import compact_rows, migration
from referee.core.ledger.records import ADDED_IN_FORMAT_2, FORMAT, Measurements, Record

_RECORD: TypeAdapter[Record] = TypeAdapter(Record)
_MEASUREMENTS = b'{"type": "measurements"'


class Ledger:
    """Reads and appends the records of one series."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._bytes_read = 0
        self._lines_read = 0

    def append(self, *records: Record) -> None:
        """Only the holder of the series' lock may append."""
        lines = "".join(_as_line(record) for record in records).encode()
        try:
            self.path.touch()
            with self.path.open("r+b") as file:
                if any(record.type in ADDED_IN_FORMAT_2 for record in records):
                    file.write(migration.with_current_format(_rewound_first_line(file)))
                # A crash or a full disk may have left half a line at the end.
                file.seek(_end_of_last_line(file))
                file.truncate()
                file.write(lines)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise SetupError(
                f"Cannot write {self.path}: {error.strerror}. Earlier trials are safe; "
                "fix that, then continue with `referee run --resume`."
            ) from None

    def read_new(self) -> Iterator[Record]:
        """Yields the records added since the last call. Measurements stay on disk, so that memory use is flat."""
        with self.path.open("rb") as file:
            file.seek(self._bytes_read)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                record = None if line.startswith(_MEASUREMENTS) else self._parse(line, self._lines_read + 1)
                self._bytes_read += len(line)
                self._lines_read += 1
                if record:
                    yield record

    def measurements(self) -> Iterator[Measurements]:
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if line.startswith(_MEASUREMENTS) and line.endswith(b"\n"):
                    record = self._parse(line, number)
                    assert isinstance(record, Measurements)
                    yield record

    def _parse(self, line: bytes, number: int) -> Record:
        try:
            data = json.loads(line)
            if number == 1 and data["format"] > FORMAT:
                raise SetupError(f"{self.path} was written by a newer Referee (format {data['format']}); upgrade.")
            return _RECORD.validate_python(compact_rows.expand(data))
        except (ValueError, KeyError, TypeError):
            raise SetupError(f"{self.path}, line {number}: not a ledger record. The file is damaged.") from None


def _as_line(record: Record) -> str:
    type_first = {"type": record.type} | json.loads(record.model_dump_json())
    return json.dumps(compact_rows.compact(type_first)) + "\n"


def _rewound_first_line(file: BinaryIO) -> bytes:
    line = file.readline()
    file.seek(0)
    return line


def _end_of_last_line(file: BinaryIO) -> int:
    if file.seek(0, os.SEEK_END) == 0:
        return 0
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.rfind(b"\n") + 1

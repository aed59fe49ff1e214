"""The append-only record of a series: JSON Lines, synced on every append."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from referee.configs.errors import SetupError
from referee.core.ledger.compact_rows import packed, unpacked
from referee.core.ledger.records import FORMAT, Measurements, Record

_RECORD: TypeAdapter[Record] = TypeAdapter(Record)
_MEASUREMENTS = b'{"type": "measurements"'


class Ledger:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = self._lines = 0

    def append(self, *records: Record) -> None:
        """Only the holder of the series' lock appends, and only after it has read what is there."""
        lines = (
            json.dumps(packed({"type": each.type} | json.loads(each.model_dump_json()))) + "\n" for each in records
        )
        try:
            with self.path.open("ab") as file:
                if file.tell() > self._offset:
                    file.truncate(self._offset)  # a line that a crash or a full disk tore
                file.write("".join(lines).encode())
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise SetupError(
                f"Cannot write {self.path}: {error.strerror}. Earlier trials are safe; "
                "mend that, then go on with `referee run --resume`."
            ) from None

    def read_new(self) -> Iterator[Record]:
        """The records since the last call. Measurements are left on disk, so that memory stays flat."""
        with self.path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                record = None if line.startswith(_MEASUREMENTS) else self._parse(line, self._lines + 1)
                self._offset, self._lines = self._offset + len(line), self._lines + 1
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
            return _RECORD.validate_python(unpacked(data))
        except (ValueError, ValidationError, KeyError, TypeError):
            raise SetupError(f"{self.path}, line {number}: not a ledger record. The file is damaged.") from None

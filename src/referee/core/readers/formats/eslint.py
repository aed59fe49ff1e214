"""Reads ESLint's `--format json`."""

from typing import Any

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, count, number

OWN_LINES = r""


def read(output: DecodedOutput) -> Reading | None:
    files = output.json_entries(None, "errorCount") or output.json_entries("results", "errorCount")
    if not files and not output.is_empty_report():  # `--quiet` prints `[]` for a clean project
        return None
    errors = sum(number(file["errorCount"]) for file in files)
    warnings = sum(number(file["warningCount"]) for file in files)
    # Breaking a file's syntax turns all its errors into one, and suppressing a message hides it.
    sanity_counts: dict[str, float] = {
        "unparsed_files": sum(1 for file in files if _failed_to_parse(file)),
        "suppressed": sum(len(file.get("suppressedMessages", ())) for file in files),
    }
    if any(not file["errorCount"] for file in files):  # otherwise it may be `--quiet`, which lists no clean file
        sanity_counts["files_linted"] = len(files)
    values = {"errors": count(errors), "warnings": count(warnings), "problems": count(errors + warnings)}
    return Reading([ReportRow(values=values)], valid_exit_codes={1}, sanity_counts=sanity_counts)


def _failed_to_parse(file: dict[str, Any]) -> bool:
    return bool(file.get("fatalErrorCount")) or any(message.get("fatal") for message in file.get("messages", ()))

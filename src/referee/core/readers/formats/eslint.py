"""ESLint's `--format json`."""

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, count, number

OWN_LINES = r""


def read(source: DecodedOutput) -> Reading | None:
    files = source.entries(None, "errorCount") or source.entries("results", "errorCount")
    # `--quiet` prints `[]` for a clean project, which only the known format tells from any other empty list.
    if not files and not (source.expected and any(document == [] for _, document in source.documents)):
        return None
    errors, warnings = (sum(number(file[key]) for file in files) for key in ("errorCount", "warningCount"))
    # A file that does not parse is one error however many it had, and a suppressed message is none.
    sanity_counts: dict[str, float] = {
        "unparsed_files": sum(
            bool(file.get("fatalErrorCount")) or any(message.get("fatal") for message in file.get("messages", ()))
            for file in files
        ),
        "suppressed": sum(len(file.get("suppressedMessages", ())) for file in files),
    }
    if any(not file["errorCount"] for file in files):  # else it may be `--quiet`, which lists no clean file
        sanity_counts["files_linted"] = len(files)
    values = {"errors": count(errors), "warnings": count(warnings), "problems": count(errors + warnings)}
    return Reading([ReportRow(values=values)], exits={1}, sanity_counts=sanity_counts)

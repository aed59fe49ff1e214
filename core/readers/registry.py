"""The formats, and the one place where a reader is called."""

from collections.abc import Iterator

from referee.core.readers import lone_number, metric_lines, named_text, pytest_summary
from referee.core.readers.errors import NoMetric
from referee.core.readers.reading import Reader, Reading
from referee.core.readers.source import Source

BENCHMARKS: dict[str, Reader] = {}
COUNTERS: dict[str, Reader] = {"pytest": pytest_summary}
# In order of precedence: `cargo bench` also prints a test summary, and so does `pytest --cov`.
TOOLS = BENCHMARKS | COUNTERS
PLAIN: dict[str, Reader] = {"metric": metric_lines, "text": named_text, "number": lone_number}
READERS = TOOLS | PLAIN
FORMATS = (*READERS, "regex", "json")


def read_as(format: str, source: Source) -> Reading | None:
    try:
        return READERS[format].read(source)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        # Readers index into a tool's report as documented; a report of another shape ends up here.
        what = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise NoMetric(f"the output looks like {format}, but is not a whole report: {what[:200]}") from None


def recognise(source: Source) -> Iterator[tuple[str, Reading]]:
    """The reading of each tool that has a report in the output."""
    damaged, found = None, False
    for format in TOOLS:
        try:
            if reading := read_as(format, source):
                found = True
                yield format, reading
        except NoMetric as error:
            damaged = damaged or error
    if damaged and not found:
        raise damaged

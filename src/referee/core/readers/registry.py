"""The formats, and the one place where a reader is called."""

from collections import Counter
from collections.abc import Iterator

from referee.core.readers.errors import NoMetric
from referee.core.readers.formats import (
    benchmarkdotnet,
    benchmarkjs,
    cargo_test,
    catch2,
    coverage,
    criterion,
    eslint,
    exunit,
    gnu_time,
    go_bench,
    go_test,
    google_benchmark,
    hyperfine,
    jest,
    jmh,
    junit,
    k6,
    libtest,
    lone_number,
    metric_lines,
    metric_rows,
    mitata,
    mypy,
    named_text,
    pyperf,
    pytest_benchmark,
    pytest_summary,
    ruff,
    timeit,
    tinybench,
    vitest,
    vitest_test,
    wrk,
)
from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reader, Reading

BENCHMARKS: dict[str, Reader] = {
    "hyperfine": hyperfine,
    "pytest-benchmark": pytest_benchmark,
    "pyperf": pyperf,
    "google-benchmark": google_benchmark,
    "benchmarkdotnet": benchmarkdotnet,
    "jmh": jmh,
    "vitest": vitest,
    "k6": k6,
    "criterion": criterion,
    "libtest": libtest,
    "go": go_bench,
    "catch2": catch2,
    "benchmarkjs": benchmarkjs,
    "wrk": wrk,
    "timeit": timeit,
    "tinybench": tinybench,
    "mitata": mitata,
}
# These often run as a step before the one that is measured, or are themselves what is being timed.
INCIDENTAL: dict[str, Reader] = {
    "go-test": go_test,
    "jest": jest,
    "vitest-test": vitest_test,
    "ruff": ruff,
    "mypy": mypy,
}
COUNTERS: dict[str, Reader] = {
    "eslint": eslint,
    "coverage": coverage,
    "pytest": pytest_summary,
    "exunit": exunit,
    "cargo-test": cargo_test,
    "junit": junit,
    **INCIDENTAL,
}
# In order of precedence: `cargo bench` also prints a test summary, and so does `pytest --cov`.
TOOLS: dict[str, Reader] = {**BENCHMARKS, "gnu-time": gnu_time, **COUNTERS}
PLAIN: dict[str, Reader] = {
    "metric": metric_lines,
    "metric-rows": metric_rows,
    "text": named_text,
    "number": lone_number,
}
READERS = TOOLS | PLAIN
FORMATS = (*READERS, "regex", "json")


def read_as(format: str, source: DecodedOutput) -> Reading | None:
    try:
        reading = READERS[format].read(source)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        # Readers index into a tool's report as documented; a report of another shape ends up here.
        what = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise NoMetric(f"the output looks like {format}, but is not a whole report: {what[:200]}") from None
    if reading:
        reading.gives_way |= format in INCIDENTAL
        _complete(reading)
    return reading


def _complete(reading: Reading) -> None:
    """Number the rows that nothing else tells apart, and count those that failed."""
    times, seen = Counter(row.full_name for row in reading.rows if row.name), Counter[str]()
    for row in reading.rows:
        if not row.values:
            row.problem = row.problem or "it has no figures"
        if times[full := row.full_name] > 1:
            seen[full] += 1
            row.qualifier = f"{row.qualifier} #{seen[full]}".strip()
    if times:
        reading.sanity_counts["failed_rows"] = sum(bool(row.problem) and not row.skipped for row in reading.rows)
        reading.sanity_counts.setdefault("repeats", max(times.values()))


def recognise(source: DecodedOutput) -> Iterator[tuple[str, Reading]]:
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
